"""`doctor` passes on what works, and names the remedy for what has been broken on purpose."""

import json
import socket
import subprocess
import sys
import threading

import pytest

from alsobought.backends.hadoop.yarn import room_beside_master
from alsobought.core.errors import Problem
from alsobought.settings import load
from alsobought.tools import doctor
from alsobought.tools.doctor import hadoop, jobs, machine, stores


def cli(home, *settings):
    command = [sys.executable, "-m", "alsobought", "doctor", "--json", "--home", home]
    done = subprocess.run([*command, *(f"--set={each}" for each in settings)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, {each["check"]: each for each in json.loads(done.stdout)["checks"]}


def states(findings):
    return {name: finding["state"] for name, finding in findings.items()}


@pytest.fixture
def closed_port():
    """Ours, so no other program can be behind it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_the_local_back_end_is_asked_nothing_about_hadoop(tmp_path):
    code, findings = cli(tmp_path)
    assert (code, states(findings)) == (0, {"home": "ok", "generation": "ok", "python": "ok"})
    assert not list(tmp_path.glob("runs/*"))


def test_one_cause_is_one_failure(tmp_path):
    code, findings = cli(tmp_path, "backend=hadoop")
    assert code == 1
    assert [name for name, state in states(findings).items() if state == "failed"] == ["cluster"]
    assert "alsobought cluster up" in findings["cluster"]["detail"]
    assert findings["python"]["state"] == "skipped"


def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    home, *others = doctor.examine(load(tmp_path / "file"))
    assert home.state == "failed"
    assert "Give --home" in home.detail
    assert {finding.state for finding in others} == {"skipped"}


def test_a_damaged_generation(shop):
    shop.run("u1:A,B; u2:A,B")
    settings = load(shop.home)
    assert "is live and whole" in machine.generation(settings)
    max(shop.home.glob("generations/*/*/**/*.*"), key=lambda file: file.stat().st_size).write_bytes(b"")
    with pytest.raises(Problem, match="rollback"):
        machine.generation(settings)


def test_a_check_that_hangs_fails(tmp_path, monkeypatch):
    never = threading.Event()
    monkeypatch.setattr(
        doctor, "checks_for", lambda _: [doctor.Check("x", lambda _: never.wait(), seconds=0.01)]
    )
    (finding,) = doctor.examine(load(tmp_path))
    never.set()
    assert (finding.state, finding.detail[:9]) == ("failed", "No answer")


def test_a_site_without_a_client(tmp_path, monkeypatch, closed_port):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Problem, match="No Hadoop client"):
        hadoop.java(load(tmp_path, None, [f"hadoop.webhdfs=http://127.0.0.1:{closed_port}"]))


@pytest.mark.parametrize(
    ("nodes", "room"), [([8192], 7168), ([512], 0), ([4096, 4096], 4096), ([4096, 512], 3072)]
)
def test_a_task_must_fit_beside_the_master(nodes, room):
    assert room_beside_master(nodes, master=1024) == room


def test_a_phoenix_that_takes_a_call_and_never_answers_is_given_up(tmp_path, monkeypatch):
    pytest.importorskip("phoenixdb")
    monkeypatch.setattr(stores.query_server, "SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as stuck:
        settings = load(tmp_path, None, [f"phoenix.url=http://127.0.0.1:{stuck.getsockname()[1]}"])
        with pytest.raises(Problem, match=r"did not answer in 0\.1 s.*phoenix\.enabled=false"):
            stores.phoenix(settings)


@pytest.mark.cluster
def test_a_healthy_cluster_passes_every_check(tmp_path, on_hadoop):
    code, findings = cli(tmp_path, *on_hadoop)
    expected = "home generation cluster java streaming hdfs yarn python kill hive hbase phoenix"
    assert states(findings) == dict.fromkeys(expected.split(), "ok"), findings
    assert code == 0


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("check", "fault", "remedy"),
    [
        (hadoop.hdfs, "hadoop.user=stranger", "hdfs dfs -chown stranger"),
        (hadoop.yarn, "hadoop.container_memory=8GiB", "hadoop.container_memory=7168MiB"),
        (jobs.python, "hadoop.python=python2.9", r"(?s)python2\.9: not found.*hadoop\.environment"),
        (hadoop.hdfs, "hadoop.webhdfs=http://127.0.0.1:{port}", r"Check the hadoop\.\* settings"),
        (stores.hive, "hive.host=127.0.0.1 hive.port={port}", "hive.enabled=false"),
        (stores.hbase, "hbase.host=127.0.0.1 hbase.port={port}", r"hbase\.\* settings"),
        (stores.phoenix, "phoenix.url=http://127.0.0.1:{port}", "phoenix.enabled=false"),
    ],
)
def test_each_fault_has_its_remedy(tmp_path, on_hadoop, closed_port, check, fault, remedy):
    settings = load(tmp_path, None, [*on_hadoop, *fault.format(port=closed_port).split()])
    with pytest.raises(Problem, match=remedy):
        check(settings)
