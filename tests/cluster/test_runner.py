"""The stages on real HDFS and YARN."""

import datetime as dt
import os
import signal
import subprocess
import sys
import time

import polars as pl
import psutil
import pytest
from shops import DAY, Shop, clicks, limit_task_memory, random_rows

from alsobought.backends import Job, records_in, storage_for
from alsobought.backends.hadoop import client
from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.yarn import Stuck, Yarn
from alsobought.backends.jobs import Order
from alsobought.core.errors import Problem
from alsobought.pipeline.forget import forget
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import INTAKE, run_all
from alsobought.tools.doctor import machine
from alsobought_mr.model.overlaps import Region
from alsobought_mr.records import blocks, seqfile

pytestmark = pytest.mark.cluster


@pytest.fixture
def remote(tmp_path, on_hadoop):
    return Shop(tmp_path / "remote", *on_hadoop, "hive.enabled=false", "hbase.enabled=false")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def task_of(cluster, script):
    """The Python process of a task that this cluster's NodeManager started."""
    for process in psutil.Process(cluster.pid("nodemanager")).children(recursive=True):
        try:
            if f"alsobought_mr.{script}" in process.cmdline():
                return process
        except psutil.Error:
            continue
    return None


def test_hadoop_gives_the_local_tables_from_logs_in_hdfs(shop, remote, monkeypatch):
    settings = [
        "model.algorithm=user",
        "model.max_users_per_item=20",
        "model.similarity=bm25",
        "resources.shards=5",
    ]
    shop.log(random_rows(1, count=4000, users=300, days=3) + clicks("x1:A,B"), "a.csv")
    logs = shop.log(clicks("x2:A,B"), "b.csv").parent
    shop.run(logs, *settings[:3])
    hdfs = storage_for(remote.settings())
    for file in logs.iterdir():
        hdfs.copy(file, f"incoming/{file.name}")

    limit_task_memory(monkeypatch, 8000, stage="baskets")
    report = run_all(remote.settings(*settings), [hdfs.url("incoming")])
    assert remote.tables() == shop.tables()
    pairs = remote.table("neighbours").select("item_id", "neighbour_id", "cooccurrence").rows()
    assert [pair for pair in pairs if pair[0] == "A"] == [("A", "B", 2)]
    jobs = {stage["name"]: stage["counters"] for stage in report["stages"] if "job_id" in stage}
    assert {"clean", "histories", "similarity", "user-similarity", "user-recommend"} <= set(jobs)
    # The baskets take 4 bytes an interaction, so they go in four parts to each of two groups of users.
    assert 3000 < jobs["histories"]["interactions"] <= 4000
    assert jobs["baskets"]["hadoop.reduce_input_groups"] == 4 * 2
    assert jobs["similarity"]["hadoop.launched_reduce_tasks"] >= 2
    assert not hdfs.walk("runs")
    upload = report["stages"][0]["counters"]
    assert upload["driver_bytes"] == sum(file.stat().st_size for file in logs.iterdir()) + upload["bytes"]

    assert forget(remote.settings(), ["x1"])["events"] == 2
    events = records_in(hdfs, (entry.path for entry in hdfs.walk("events")))
    assert {"x1", "x2"} & {user for _, block in events for user in blocks.unpack(block)["user"]} == {"x2"}


def test_a_failed_task_shows_its_python_error(remote):
    run = Run.start(
        remote.settings("hadoop.properties.mapreduce.map.maxattempts=2"),
        logs=[str(remote.log(clicks("u:A")))],
    )
    run.do(INTAKE[0])
    job = Job("sample", "sample", run.storage.walk(run.scratch("upload")), run.scratch("out"), run.work)
    with pytest.raises(Problem, match=r"(?s)Traceback.*alsobought_mr/sample\.py.*Error"):
        run.runner.run(job)
    run.discard()


def test_stopping_a_run_kills_its_job(remote):
    process = subprocess.Popen(remote.command("run", remote.log(clicks("u1:A,B"))))
    job = wait_for(lambda: "".join(file.read_text() for file in remote.home.glob("runs/*/job")))
    yarn = Run(remote.settings(), next(remote.home.glob("runs/*")).name).runner.yarn
    application = "application" + job.removeprefix("job")
    wait_for(lambda: application in str(yarn.ask("apps?states=ACCEPTED,RUNNING")))
    process.terminate()
    assert process.wait(60)
    assert yarn.ask(f"apps/{application}/state")["state"] == "KILLED"


def test_a_killed_container_and_a_restarted_nodemanager_change_nothing(shop, remote, cluster):
    for each in (shop, remote):
        each.always.append("model.preset=auto")  # so that weights, too, are tried on Hadoop
    first = shop.log(random_rows(1), "1.csv")
    second = shop.log(random_rows(2, count=3000, day=DAY + dt.timedelta(1)), "2.csv")
    remote.run(first, "backend=local")
    before = remote.tables()
    shop.run(second.parent)

    process = subprocess.Popen(remote.command("run", second.parent), stderr=subprocess.PIPE, text=True)
    wait_for(lambda: task_of(cluster, "histories")).parent().kill()
    wait_for(lambda: task_of(cluster, "similarity"))
    os.kill(cluster.pid("nodemanager"), signal.SIGKILL)
    assert remote.tables() == before
    time.sleep(1)
    cluster.up()
    said = process.communicate(timeout=400)[1]
    assert "histories: attempt_" in said
    if process.returncode:
        assert remote.tables() == before
        remote.run(second.parent)
    assert remote.tables() == shop.tables()


def test_a_task_that_dies_after_its_upload_leaves_only_the_files_of_its_retry(remote, tmp_path):
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\n{sys.executable} "$@" && [ "${{mapreduce_task_attempt_id#*_r_*_}}" != 0 ]\n'
    )
    python.chmod(0o755)
    run = Run.start(remote.settings("hadoop.driver_limit=0", f"hadoop.python={python}"))
    events = pl.DataFrame({"user": "u", "item": ["A", "A", "B"], "behaviour": 0, "time": 1})
    seqfile.append(run.work / "input", (b"events", blocks.pack(events.cast({"behaviour": pl.UInt8}), "lz4")))
    run.storage.put(run.work / "input", "input")
    order = Order(files=run.storage.walk("input"), details={"kinds": ["events"], "ends": []})
    [([region], folder)], outcome = run.jobs.over_files("separate", [order], returns=list[Region])
    [made] = run.storage.walk(folder)
    assert outcome.counters["hadoop.failed_reduce_tasks"] == 1
    assert made.path.endswith(f"/{region.extract.name}.seq") and region.extract.events == 2
    run.discard()


def test_a_job_whose_tasks_fit_on_no_node_fails_and_is_killed(remote, monkeypatch):
    monkeypatch.setattr(client, "STUCK_SECONDS", 0)
    settings = remote.settings("hadoop.container_memory=7.5GiB")
    with pytest.raises(Stuck, match="need 7680 MiB, but beside its master's 1024 MiB") as caught:
        machine.python(settings)
    assert Yarn(Site(settings)).has_ended(str(caught.value).split()[0])
