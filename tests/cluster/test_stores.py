"""Real HBase: the stores' contract, and what only a store across the network can suffer."""

import datetime as dt
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
from airflows import eventually
from pages import Page
from serving_kit import Publisher, StoreContract, ids, serving
from shops import DAY, Shop, random_rows

from alsobought import Recommender
from alsobought.backends import storage_for
from alsobought.backends.hadoop.failure import JobFailed
from alsobought.backends.hadoop.runner import HadoopRunner
from alsobought.core.errors import Problem
from alsobought.generations.generation import Generation
from alsobought.pipeline.intake import plan
from alsobought.publishing.switching import rollback
from alsobought.stores.customers import Customers
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.target import HBase

pytestmark = pytest.mark.cluster

DYING_LOAD = """
import os, signal, sys
from alsobought.pipeline.run import Run
from alsobought_mr.hbase import writing
from alsobought.pipeline.publishing import STAGING
from alsobought.settings import load

def put_then_die(table, rows, put=writing._put):
    put(table, rows[: len(rows) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

writing._put = put_then_die
Run(load(sys.argv[1], None, sys.argv[3:]), sys.argv[2]).do(STAGING[-1])
"""


@pytest.fixture
def publisher(tmp_path, on_hadoop):
    return Publisher(
        Shop(tmp_path, *on_hadoop, "hive.enabled=false", "phoenix.enabled=false", "hbase.timeout=20")
    )


class TestHBase(StoreContract):
    pass


def stored(publisher, table=rows.ITEMS):
    """The (id, generation) of every row."""
    keys = HBase(publisher.settings).gateway.on(table, lambda opened: [key for key, _ in opened.scan()])
    return {tuple(key.decode().split("\0")) for key in keys}


def test_a_killed_load_is_never_served_and_is_completed_or_cleared(publisher):
    shop, old = publisher.shop, publisher.publish("u1:A,B")
    abandoned, retried = (publisher.build(random_rows(1, day=DAY + dt.timedelta(1)), 1) for _ in range(2))
    for run in (abandoned, retried):
        publisher.do(run, "parquet")
        died = subprocess.run([sys.executable, "-c", DYING_LOAD, shop.home, run.id, *shop.always])
        assert died.returncode == -signal.SIGKILL
    reader = Recommender(publisher.settings)
    assert len({generation for _, generation in stored(publisher)}) == 3
    assert (reader.generation, ids(reader.similar("A"))) == (old, ["B"])

    litter = abandoned.result(plan).generation
    abandoned.discard()
    new = publisher.do(retried)
    assert reader.generation == new
    assert stored(publisher) == {("A", old), ("B", old), *((item, new) for item in shop.lists("neighbours"))}
    assert not retried.storage.walk(f"generations/{litter}")


def test_the_driver_runs_a_job_that_the_nodes_cannot_but_not_one_that_was_killed(publisher, caplog):
    publisher.publish("u1:A,B")
    run = publisher.build("u1:C,D; u2:C", 1, "hadoop.driver_limit=0")
    assert Generation(run.draft).manifest.in_hdfs
    publisher.do(run, "parquet")
    in_threads = run.runner
    run.settings = publisher.shop.settings(
        "retention.generation_hours=0",
        "hadoop.driver_limit=0",
        "hadoop.python=python2.9",
        "hadoop.properties.mapreduce.map.maxattempts=2",
    )
    run.runner = HadoopRunner(run.settings)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(JobFailed, match="KILLED"):
        patch.setattr(run.runner, "run", partial(run.runner.run, on_submitted=run.runner.yarn.kill))
        publisher.do(run, "hbase")
    assert {item for item, _ in stored(publisher)} == {"A", "B"}

    publisher.do(run, "hbase")
    assert caplog.text.count("This machine runs the job instead") == 1
    run.runner = in_threads
    new = publisher.do(run)
    assert stored(publisher) == {("C", new), ("D", new)}
    assert stored(publisher, rows.USERS) == {("u1", new), ("u2", new)}

    assert Customers(run.settings).generations() == {new}
    publisher.do(publisher.build("u1:E,F", 2, "retention.generation_hours=0"))
    assert not Customers(run.settings).generations()


def test_a_stored_generation_of_format_3_opens_whole(publisher):
    """Its run read `u1:A,B; u2:A,B; u3:A,C; u4:A; gone:A,C` and `v0:B` to `v999:B`. Then `gone` was forgotten."""
    shop = publisher.shop
    shop.always.append("hadoop.root=/f1bdfd8")  # Its ledger names this folder.
    hdfs = storage_for(shop.settings())
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/in-hdfs-format-3.tar.gz", shop.folder)
    for file in filter(Path.is_file, (shop.folder / "hdfs").rglob("*")):
        hdfs.copy(file, str(file.relative_to(shop.folder / "hdfs")))
    reader = Recommender(shop.settings("api.store=embedded"))
    assert ids(reader.similar("A"), "cf") == ["C"]
    assert shop.cli("export", "popular").returncode == 0
    assert shop.live.manifest.in_hdfs, "Nothing has needed the customers yet."

    sample = shop.live.folder
    assert [reader.history(f"v{number}") for number in range(1000)] == [["B"]] * 1000
    assert (ids(reader.recommend("u4"), "cf"), reader.history("gone")) == (["C"], [])
    assert not shop.live.manifest.in_hdfs and sample.exists(), "Others may still be reading the sample."
    assert len(shop.events()) == 1007


def test_verification_and_a_half_done_switch(publisher, monkeypatch):
    old, run = publisher.publish("u1:A,B"), publisher.build("u1:A,C", 1)
    new, reader = publisher.do(run, "parquet", "hbase"), Recommender(publisher.settings)
    HBase(publisher.settings).gateway.on(rows.ITEMS, lambda table: table.delete(rows.key("A", new)))
    with pytest.raises(Problem, match="as written"):
        publisher.do(run, "publish")
    assert publisher.shop.live.id == old

    def fail(self, live, days):
        raise Problem("The gateway went away.")

    for attempt, live in [
        (lambda: publisher.do(run), new),
        (lambda: rollback(publisher.settings), old),
    ]:
        with monkeypatch.context() as patch, pytest.raises(Problem, match="went away"):
            patch.setattr(HBase, "switch", fail)
            attempt()
        assert reader.generation != live
        attempt()
        assert reader.generation == publisher.shop.live.id == live


def test_variants_and_pages_are_the_same_from_hbase(publisher):
    shop = publisher.shop
    (file := shop.folder / "c.csv").write_text(
        "sku,parent_id,stock\nS,shirt,1\nM,shirt,0\nL,shirt,1\nbelt,,1\ncap,,1\n"
    )
    shop.always += ["model.preset=auto", f"catalogue.path={file}"]
    shop.run("ann:M,belt; bob:L,belt; cy:M,L,belt; dee:belt,cap; eve:belt,cap; fay:belt", "backend=local")
    hbase = HBase(shop.settings())
    hbase.stage(shop.live)
    hbase.switch(shop.live, days=())
    remote, embedded = (Recommender(shop.settings(*more)) for more in ([], ["api.store=embedded"]))
    assert remote.store.remote and sorted(ids(remote.similar("belt"))) == ["L", "cap"]
    slots = [{"item_id": "M"}, {"items": ["cap"]}, {"placement": "for-you"}, {"placement": "buy-again"}]
    for user in ("ann", "fay", None):
        assert remote.page(slots, user=user, distinct=False) == embedded.page(
            slots, user=user, distinct=False
        )


def test_another_home_serves_from_hbase_and_cannot_put_an_older_day_there(publisher, tmp_path):
    live = publisher.publish("u1:A,B; u2:A", 1)
    other = Shop(tmp_path / "other", *publisher.shop.always)
    reader = Recommender(other.settings())
    assert ids(reader.recommend("u2"), "cf") == ["B"]
    assert not other.home.exists()
    Publisher(other).publish("u1:A,C", 0)
    assert (reader.generation, ids(reader.recommend("u2"), "cf")) == (live, ["B"])
    page = Page.of(other.settings(), kind="user", q="u2")
    assert page.served == ["B"] and f"The API serves generation {live}" in page.text


def test_the_api_outlives_a_restart_of_hbase(publisher, cluster):
    publisher.publish("u1:A,B; u2:A")
    path, idle = "/api/users/u2/recommend", Recommender(publisher.settings)
    expected = idle.recommend("u2")
    with serving(publisher.shop) as client:
        assert client.get(path).json() == expected
        assert Page.of(publisher.settings, kind="user", q="u2").served == ids(expected)
        daemons = [psutil.Process(cluster.pid(name)) for name in ("thrift", "hbase")]
        try:
            for daemon in daemons:
                daemon.terminate()
            psutil.wait_procs(daemons, 60)
            assert [client.get(each).status_code for each in (path, "/health")] == [503, 503]
            assert "alsobought_store_up 0.0" in client.get("/metrics").text
            page = Page.of(publisher.settings, kind="user", q="u2")
            assert "Lists cannot be shown" in page.text and publisher.shop.live.id in page.text
        finally:
            cluster.up(["hbase"])
        assert eventually(lambda: client.get(path).is_success)
        assert client.get(path).json() == expected
    assert idle.recommend("u2") == expected, "its socket was closed while it was idle"
