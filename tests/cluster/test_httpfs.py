"""HttpFS speaks WebHDFS's protocol, but it cannot rename a file over another."""

import getpass
import itertools
import os
import random
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
import requests
from airflows import eventually
from shops import DAY, Shop

from alsobought.backends import records_in, storage_for
from alsobought.cluster.install import find_jdk, install
from alsobought.ingest import arrival
from alsobought.ingest.ledger import Ledger
from alsobought.pipeline.forget import forget
from alsobought_mr.records import blocks

pytestmark = pytest.mark.cluster


def xml(properties):
    return "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties.items())


@pytest.fixture(scope="module")
def httpfs(cluster, tmp_path_factory):
    """The address of a real HttpFS server in front of the session's HDFS."""
    folder, user = tmp_path_factory.mktemp("httpfs"), getpass.getuser()
    core = cluster.folder / "conf/hadoop/core-site.xml"
    original = core.read_text()
    proxy = xml({f"hadoop.proxyuser.{user}.hosts": "127.0.0.1", f"hadoop.proxyuser.{user}.users": user})
    core.write_text(original.replace("</configuration>", f"{proxy}</configuration>"))
    admin = cluster.hadoop_command("org.apache.hadoop.hdfs.tools.DFSAdmin")
    subprocess.run([*admin, "-refreshSuperUserGroupsConfiguration"], check=True)
    core.write_text(original)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = xml({"httpfs.http.hostname": "localhost", "httpfs.http.port": port})
    (folder / "httpfs-site.xml").write_text(f"<configuration>{own}</configuration>")
    (folder / "core-site.xml").write_text(original)
    (folder / "httpfs-signature.secret").write_text("for tests")
    jars = install("httpfs", find_jdk(), recipes=Path(__file__).parents[1] / "site")
    command = cluster.hadoop_command("org.apache.hadoop.fs.http.server.HttpFSServerWebServer")
    flags = [f"-Dhttpfs.{name}.dir={folder}" for name in ("home", "config", "log", "temp")]
    flags.append("--add-opens=java.base/java.lang=ALL-UNNAMED")
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command,
            env=os.environ | {"HADOOP_OPTS": " ".join(flags), "HADOOP_CLASSPATH": f"{folder}:{jars}/lib/*"},
            stdout=output,
            stderr=output,
        )
    try:
        eventually(lambda: server.poll() is not None or "Started ServerConnector" in log.read_text())
        assert server.poll() is None, log.read_text()
        yield f"http://localhost:{port}"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def remote(tmp_path, on_hadoop, httpfs):
    others = ["hive.enabled=false", "hbase.enabled=false"]
    return Shop(tmp_path / "remote", *on_hadoop, *others, f"hadoop.webhdfs={httpfs}")


def copy_events(source, settings):
    """Give a home on Hadoop the events of a local one, which saves running a job."""
    disk, hdfs = storage_for(source), storage_for(settings)
    local = Ledger(source, disk)
    parts, file = local.parts(), Ledger(settings, hdfs).file
    shutil.copy(local.file, file)
    with closing(sqlite3.connect(file)) as ledger, ledger:
        ledger.execute("UPDATE storage SET root = ?", [hdfs.root])
    for part in parts:
        hdfs.copy(Path(disk.root, part.path), part.path)
    return parts


def users_in(hdfs, paths):
    return sorted(user for _, block in records_in(hdfs, paths) for user in blocks.unpack(block)["user"])


class Crash(BaseException):
    pass


def crash_after(patch, changes):
    """End the program once it has sent this many requests that change HDFS."""
    sent, send = itertools.count(), requests.Session.send

    def counted(session, request, **options):
        if request.method != "GET" and next(sent) >= changes:
            raise Crash
        return send(session, request, **options)

    patch.setattr(requests.Session, "send", counted)


def test_forget_removes_the_person_and_no_crash_loses_anyone_else(shop, remote, monkeypatch):
    shop.run("ada:A,B; bob:A,B,C")
    for changes in itertools.count():
        home = Shop(remote.home.parent / str(changes), *remote.always)
        settings = home.settings(f"hadoop.root={remote.settings().hadoop.root}/{changes}")
        [part] = copy_events(shop.settings(), settings)
        with monkeypatch.context() as patch:
            crash_after(patch, changes)
            try:
                removed = forget(settings, ["ada"])
            except Crash:
                removed = None
        hdfs = storage_for(settings)
        assert users_in(hdfs, [part.path]).count("bob") == 3

        assert (removed or forget(settings, ["ada"]))["events"] == 2
        assert users_in(hdfs, (entry.path for entry in hdfs.walk(""))) == ["bob"] * 3
        if removed:
            break
    assert changes > 5


def test_a_deleted_file_does_not_come_back_from_a_crash(remote, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("content")
    for changes in range(10):
        hdfs = storage_for(remote.settings())
        hdfs.copy(tmp_path / "file", "folder/file")
        with monkeypatch.context() as patch, suppress(Crash):
            crash_after(patch, changes)
            hdfs.copy(tmp_path / "file", "folder/file")
        storage_for(remote.settings()).delete("folder/file")
        assert not storage_for(remote.settings()).walk("")


@pytest.mark.parametrize("through", ["HttpFS", "the NameNode"])
def test_a_log_that_is_still_open_is_not_complete(remote, cluster, through):
    address = [] if through == "HttpFS" else ["hadoop.webhdfs="]
    hdfs = storage_for(remote.settings(*address))
    settings = remote.settings(*address, f"airflow.logs={hdfs.url('in')}", "airflow.settle_seconds=0")
    log = f"in/dt={DAY}/log.csv"
    shell = cluster.hadoop_command("org.apache.hadoop.fs.FsShell")
    with subprocess.Popen([*shell, "-appendToFile", "-", hdfs.url(log)], stdin=subprocess.PIPE) as writer:
        eventually(lambda: hdfs.walk(log) and hdfs.being_written(log), pause=0.2)
        assert "still being written" in arrival.survey(settings, DAY).waiting_for
        writer.communicate(b"u1,A,click,1709294400\n")
    assert arrival.survey(settings, DAY) == arrival.Arrival(logs=[hdfs.url(log)])


@pytest.mark.parametrize("through", ["HttpFS", "the NameNode"])
def test_a_download_that_breaks_off_goes_on_from_the_same_place(remote, tmp_path, through):
    hdfs = storage_for(remote.settings(*([] if through == "HttpFS" else ["hadoop.webhdfs="])))
    for content in (b"", random.Random(1).randbytes(30_000_000)):
        (tmp_path / "file").write_bytes(content)
        hdfs.put(tmp_path / "file", "a b+c%20=#?/#LATEST")
        with hdfs.open("a b+c%20=#?/#LATEST") as stream:
            first, response = stream.read(1000), stream.raw.stream
            if content:
                response.shutdown()
            assert first + stream.read() == content
            assert (stream.raw.stream is not response) == bool(content)
