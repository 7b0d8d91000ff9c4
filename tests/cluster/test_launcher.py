"""The launcher: its refusals without Java, then the real daemons."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen
from xml.etree import ElementTree

import psutil
import pytest

from alsobought.backends.hadoop.site import Site
from alsobought.cluster import LocalCluster, install, preflight, processes
from alsobought.cluster.daemons import DAEMONS, daemons_of, ports_of
from alsobought.cluster.launcher import Launcher
from alsobought.core.errors import Problem
from alsobought.settings import load
from alsobought.tools.homes import open_home


def cli(*arguments, **environment):
    command = [sys.executable, "-m", "alsobought", "cluster", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture
def earlier_cluster(tmp_path):
    """A home with all that 0.3.0 recorded of its cluster."""
    (tmp_path / "cluster").mkdir()
    record = {"port_offset": 100, "parts": ["hadoop", "hbase", "hive", "phoenix"], "jdk": "/", "bundles": {}}
    (tmp_path / "cluster/cluster.json").write_text(json.dumps(record))
    return tmp_path


@pytest.mark.parametrize("home", [".", "sharing"])
def test_an_earlier_versions_cluster_does_not_give_way_to_this_machines_site(
    earlier_cluster, monkeypatch, home
):
    (earlier_cluster / "core-site.xml").write_text(
        "<configuration><property><name>fs.defaultFS</name><value>hdfs://other</value></property></configuration>"
    )
    monkeypatch.setenv("HADOOP_CONF_DIR", str(earlier_cluster))
    shared = [f"cluster.home={earlier_cluster}"] * (home == "sharing")
    with pytest.raises(Problem, match="alsobought cluster up"):
        Site(open_home(earlier_cluster / home, None, shared))


def test_a_clusters_addresses_apply_whole_until_another_server_is_named(earlier_cluster):
    def addresses(*overrides):
        settings = open_home(earlier_cluster, None, overrides)
        return settings.hadoop.home, settings.hive.port, settings.hbase.host, settings.phoenix.url

    local = earlier_cluster / "cluster", 10100, "127.0.0.1", "http://127.0.0.1:8865"
    assert addresses() == addresses("hive.host=", "hive.port=1", "hadoop.root=/shop") == local
    assert addresses("hadoop.webhdfs=http://a", "hive.host=b", "hbase.host=c") == (None, 10000, "c", "")
    shutil.rmtree(earlier_cluster / "cluster")
    assert addresses() == (None, 10000, "", "")


def test_a_later_file_of_defaults_names_its_servers_whole(earlier_cluster):
    open_home(earlier_cluster, None, ())
    site = earlier_cluster / "settings.d/site.toml"
    site.write_text('hadoop.webhdfs = "http://a"\nhive.host = "b"\nhbase.host = "c"\n')
    site.with_name("._site.toml").write_bytes(b"\0\5\x16\7\xff")
    found = load(earlier_cluster, None, ["hbase.port=1"])
    assert (found.hadoop.home, found.hive.port, found.hbase.port, found.phoenix.url) == (None, 10000, 1, "")
    for fault in ("model.topn = 3", 'model.top_n = "many"'):
        site.write_text(fault)
        with pytest.raises(Problem, match=r"model\.top_?n in .*settings\.d/site\.toml"):
            load(earlier_cluster)


def test_the_remedy_for_a_damaged_record_works_in_its_order(earlier_cluster):
    (record := earlier_cluster / "cluster/cluster.json").write_text("{")
    with pytest.raises(Problem, match="Delete that file, then run `alsobought cluster down`"):
        open_home(earlier_cluster, None, ())
    record.unlink()
    LocalCluster(open_home(earlier_cluster, None, ())).down()


def test_missing_java_is_one_line_with_a_remedy(tmp_path):
    done = cli("up", "--home", tmp_path, PATH=str(tmp_path), JAVA_HOME="", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 1
    assert re.fullmatch(r"alsobought: .*none on the PATH\. Install a JDK 17.*\n", done.stderr)


@pytest.mark.parametrize(
    ("version", "message"), [("1.8", "is Java 1.8"), ("21", "is Java 21"), ("17", "without the compiler")]
)
def test_an_unfit_java_is_named(tmp_path, monkeypatch, version, message):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text(
        f"#!/bin/sh\necho '  java.home = {tmp_path}\n  java.specification.version = {version}' >&2"
    )
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(Problem, match=message):
        install.find_jdk()


def test_a_failed_download_is_not_taken_for_an_installation(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    false = shutil.which("false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Problem, match="apt install maven"):
        install.install("hadoop", tmp_path)
    (tmp_path / "mvn").symlink_to(false)
    for _ in range(2):
        with pytest.raises(Problem, match="Check the network"):
            install.install("hadoop", tmp_path)


@pytest.mark.parametrize("name", ["my shop", "a,b", "a:b", "$x", "a&b", "it's", "100%"])
def test_a_home_that_hadoop_would_misread_is_refused(tmp_path, name):
    with pytest.raises(Problem, match=r"Set cluster\.home"):
        LocalCluster(load(tmp_path / name)).up()
    assert not any(tmp_path.iterdir())


def test_parts_bring_what_they_need():
    assert [daemon.name for daemon in daemons_of(["phoenix"])] == ["hbase", "thrift", "phoenix"]
    assert {daemon.part for daemon in daemons_of(["hive"])} == {"hive", "hadoop"}
    with pytest.raises(Problem, match="no part 'spark'"):
        daemons_of(["spark"])


def test_a_taken_port_is_named_with_another_offset():
    offset = preflight.free_offset()
    with socket.create_server(("127.0.0.1", 9870 + offset)), pytest.raises(Problem) as caught:
        preflight.check_ports(DAEMONS, offset)
    assert f"port {9870 + offset} (namenode)" in str(caught.value)
    assert int(re.search(r"port_offset=(\d+)", str(caught.value))[1]) != offset


def test_a_full_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "MIN_FREE_BYTES", shutil.disk_usage(tmp_path).total + 1)
    with pytest.raises(Problem, match="Make room"):
        preflight.check_disk(tmp_path)


def test_the_offset_moves_every_port_in_the_configuration(tmp_path):
    bundles = {name: Path("/jars") for name in ("loopback", "hadoop", "hive", "hbase")}
    Launcher(tmp_path, 300, Path("/jdk"), bundles).configure()
    configured = set()
    for path in tmp_path.glob("conf/*/*.xml"):
        for entry in ElementTree.parse(path).iter("property"):
            pattern = r"^(\d{4,5})$" if entry.findtext("name").lower().endswith("port") else r":(\d{4,5})$"
            configured.update(map(int, re.findall(pattern, entry.findtext("value"))))
    standard = [port for daemon in DAEMONS for port in daemon.ports.values()]
    assert sorted(configured) == sorted(port + 300 for port in standard)


def test_a_damaged_hdfs_is_never_formatted(tmp_path):
    image = tmp_path / "data/hadoop/dfs/name/current/fsimage_1"
    image.parent.mkdir(parents=True)
    image.touch()
    with pytest.raises(Problem, match="HDFS is damaged"):
        Launcher(tmp_path, 0, Path("/jdk"), {}).start(DAEMONS[:1])
    assert image.exists()


def test_a_home_without_a_cluster_is_left_alone(tmp_path):
    home = tmp_path / "home"
    assert cli("down", "--home", home).returncode == 0
    done = cli("status", "--json", "--home", home)
    assert (done.returncode, json.loads(done.stdout)) == (1, {"daemons": []})
    assert not home.exists()


def test_down_ends_its_own_containers_even_stubborn_ones_and_no_others(tmp_path):
    def container(home):
        environment = os.environ | {"LOCAL_DIRS": f"{home}/cluster/data/hadoop/nm-local-dir"}
        script = "trap '' TERM; echo; exec sleep 60"
        process = subprocess.Popen(["sh", "-c", script], env=environment, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    (tmp_path / "a/cluster").mkdir(parents=True)
    with container(tmp_path / "a") as ours, container(tmp_path / "ab") as other:
        LocalCluster(load(tmp_path / "a")).down()
        states = ours.poll(), other.poll()
        other.kill()
    assert states == (-9, None)


def fetch(url):
    with urlopen(url, timeout=60) as answer:
        return answer.read().decode()


def start_job(cluster, folder, mapper, *properties):
    """A real Streaming job over two lines of text."""
    import hdfs

    client = hdfs.InsecureClient(cluster.webhdfs, user=getpass.getuser())
    client.write(f"{folder}/in/lines", b"b\t2\na\t1\n")
    command = cluster.hadoop_command("org.apache.hadoop.streaming.HadoopStreaming")
    command += [f"-D{each}" for each in ("mapreduce.job.maps=1", *properties)]
    command += ["-input", f"{folder}/in", "-output", f"{folder}/out", "-mapper", mapper, "-reducer", "cat"]
    return client, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.fixture
def folder():
    return f"/tests/{uuid.uuid4().hex}"


@pytest.mark.cluster
def test_nothing_listens_beyond_loopback_while_a_job_runs(cluster, folder):
    client, job = start_job(cluster, folder, "cat")
    of_daemons, of_containers = set(), set()
    while job.poll() is None:
        daemons = {process.pid for process in processes.daemons(cluster.folder).values()}
        containers = {process.pid for process in processes.containers(cluster.folder)}
        for each in psutil.net_connections("inet"):
            if each.status == "LISTEN" or (each.type == socket.SOCK_DGRAM and not each.raddr):
                if each.pid in daemons:
                    of_daemons.add(each.laddr)
                elif each.pid in containers or each.pid == job.pid:
                    of_containers.add(each.laddr)
        time.sleep(0.5)
    assert job.returncode == 0, job.communicate()[0]
    with client.read(f"{folder}/out/part-00000") as result:
        assert result.read() == b"a\t1\nb\t2\n"
    assert {port for _, port in of_daemons} >= {cluster.port(name) for name in ports_of(DAEMONS, 0)}
    assert of_containers, "the job's master was never seen"
    assert {ip for ip, _ in of_daemons | of_containers} <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.cluster
def test_a_failed_tasks_stderr_outlives_its_job(cluster, folder):
    _, job = start_job(cluster, folder, "ls /no-such-folder", "mapreduce.map.maxattempts=1")
    number = re.search(r"job_(\d+_\d+)", job.communicate()[0])[1]
    assert job.returncode != 0
    task = f"{cluster.history}/ws/v1/history/mapreduce/jobs/job_{number}/tasks/task_{number}_m_000000"
    (attempt,) = json.loads(fetch(f"{task}/attempts"))["taskAttempts"]["taskAttempt"]
    logs = f"http://{attempt['nodeHttpAddress']}/ws/v1/node/containerlogs/{attempt['assignedContainerId']}"
    assert "/no-such-folder" in fetch(f"{logs}/stderr")


@pytest.mark.cluster
@pytest.mark.parametrize("who", ["", "&user.name=somebody"])
def test_hdfs_and_its_disk_are_private(cluster, who):
    with pytest.raises(HTTPError, match="403"):
        fetch(f"{cluster.webhdfs}/webhdfs/v1/?op=LISTSTATUS{who}")
    assert cluster.folder.stat().st_mode & 0o077 == 0


@pytest.mark.cluster
def test_up_again_changes_nothing_and_needs_no_settings(cluster):
    before = json.loads(cli("status", "--json", "--home", cluster.home).stdout)["daemons"]
    assert cli("up", "--home", cluster.home).returncode == 0
    assert [(entry["pid"], entry["state"]) for entry in before] == [
        (cluster.pid(daemon.name), "running") for daemon in DAEMONS
    ]
    moved = cli("up", "--home", cluster.home, "--set", "cluster.port_offset=11999")
    assert moved.returncode == 1
    assert "cluster down" in moved.stderr


@pytest.mark.cluster
def test_a_second_cluster_survives_a_crash_and_stops_cleanly(cluster, tmp_path):
    import happybase

    offset = preflight.free_offset()
    second = type(cluster)(load(tmp_path, None, [f"cluster.port_offset={offset}"]))
    try:
        second.up(["hbase"])
        written = load(tmp_path, None, ["backend=hadoop"])
        assert (written.has_hbase, written.has_hive, written.hbase.port) == (True, False, 9090 + offset)
        connection = happybase.Connection(*second.hbase, timeout=120_000)
        connection.create_table("kept", {"cf": {}})
        connection.table("kept").put(b"row", {b"cf:a": b"1"})

        gateway, crashed = second.pid("thrift"), psutil.Process(second.pid("hbase"))
        crashed.kill()
        crashed.wait()
        assert [entry.state for entry in second.status()] == ["stopped", "running"]
        LocalCluster(load(tmp_path)).up(["hbase"])
        assert second.pid("thrift") == gateway
        connection = happybase.Connection(*second.hbase, timeout=120_000)
        assert connection.table("kept").row(b"row") == {b"cf:a": b"1"}
    finally:
        second.down()
    assert {entry.state for entry in second.status()} == {"stopped"}
    preflight.check_ports(DAEMONS, offset)
    assert {entry.state for entry in cluster.status()} == {"running"}
