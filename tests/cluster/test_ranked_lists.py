"""The default preset on real YARN, Hive and HBase, as for a large shop: tasks read the logs and fill the stores."""

import gzip
import io

import polars as pl
import pytest
from habits import habits, learn_quickly
from polars.testing import assert_frame_equal
from serving_kit import hive_rows
from shops import Shop

from alsobought import Recommender
from alsobought.backends import records_in, storage_for
from alsobought.backends.local.runner import InStorage, LocalRunner
from alsobought.core.errors import Problem
from alsobought.generations.tables import published
from alsobought.pipeline.forget import forget
from alsobought.pipeline.steps import STEPS, started
from alsobought.serving.query import PLACEMENTS_FOR
from alsobought.stores.customers import Customers
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.target import HBase
from alsobought_mr.hbase.writing import Writer
from alsobought_mr.records import keyed

pytestmark = pytest.mark.cluster

ON_THE_DRIVER = {"sample", "tune", "histories", "baskets", "similarity", "popularity", "borrow"}
"""test_facts.py runs these as jobs."""


def test_hadoop_and_hbase_rank_as_one_machine_does(tmp_path, on_hadoop, monkeypatch):
    learn_quickly(monkeypatch)
    settings = ["model.preset=auto", "model.exclude=none", f"catalogue.path={tmp_path / 'c.csv'}"]
    (tmp_path / "c.csv").write_text(
        "id,name\n" + "".join(f"i{n},Kind{n // 4}\n" for n in range(1000)) + "new,Kind1\n"
    )
    here = Shop(tmp_path / "here", *settings)
    there = Shop(tmp_path / "there", *settings, *on_hadoop, "phoenix.enabled=false")
    rows_of_logs = habits()
    logs = {"dt=1/a [1] é%.csv.gz": rows_of_logs[:12_000], "dt=2/b.csv": [*rows_of_logs[11_000:], ("cut",)]}
    all_in_tasks, results = there.settings("hadoop.driver_limit=0"), {}
    hdfs = storage_for(all_in_tasks)
    for name, some in logs.items():
        log = here.log(some, name)
        log.write_bytes(gzip.compress(log.read_bytes()) if name.endswith(".gz") else log.read_bytes())
        hdfs.copy(log, f"logs/{name}")
    report = here.run(here.folder / "logs")
    with monkeypatch.context() as patch, started(all_in_tasks, logs=[hdfs.url("logs")]) as run:
        patch.delattr(Writer, "_send")  # This process cannot load HBase or make files, so tasks must.
        patch.delattr(InStorage, "keep")
        yarn, driver = run.runner, LocalRunner(run.settings.resources, run.storage)
        for step in STEPS:
            if step.applies(run.settings):
                small = step.name in ON_THE_DRIVER
                run.settings, run.runner = (there.settings(), driver) if small else (all_in_tasks, yarn)
                results[step.name] = run.do(step)
    assert here.counters(report, "clean").items() <= results["clean"].counters.items()
    assert sorted(there.events()) == sorted(here.events())
    assert hive_rows(all_in_tasks, "SELECT count(*) FROM events") == [(len(here.events()),)]
    assert there.live.manifest.model.ranker and there.live.manifest.in_hdfs
    assert there.live.manifest.quality["coverage"] == here.live.manifest.quality["coverage"]

    def answers(shop):
        reader = Recommender(shop.settings())
        visits = [["i10", "i11", "i10"], ["i3", "unknown", "i150"], ["unknown"]]
        return [
            *(reader.cart(visit, 120, explain=True)["items"] for visit in visits),
            *(reader.recommend(f"u{user}", explain=True)["items"] for user in range(20)),
            *(
                reader.similar(item, placement=name)["items"]
                for item in ("i3", "new")
                for name in PLACEMENTS_FOR["item"]
            ),
            *(reader.recommend(f"u{user}", placement="buy-again")["items"] for user in range(20)),
            reader.cart(["i3"], 30, user="u1", candidates=["i10", "i11", "new"])["items"],
            reader.popular(placement="trending")["items"],
        ]

    assert answers(there) == answers(here)
    for table in published():
        expected = here.table(table.name)
        assert results["parquet"].counters[table.name] == len(expected)
        assert hive_rows(there.settings(), f"SELECT count(*) FROM {table.name.replace('-', '_')}") == [
            (len(expected),)
        ]
        files = run.storage.walk(f"generations/{there.live.id}/{table.name}")
        found = pl.concat(pl.read_parquet(io.BytesIO(run.storage.open(each.path).read())) for each in files)
        assert_frame_equal(found, expected, check_row_order=False)

    assert there.cli("export", "similar").stdout == here.cli("export", "similar").stdout
    with pytest.raises(Problem, match="are in HDFS"):
        there.table("recommendations")
    at_home = set(there.live.at_home().dictionary("customers").ids)
    gone = [min(at_home), min({user for user, *_ in rows_of_logs} - at_home)]
    for shop in (here, there):
        assert forget(shop.settings(), gone)["generations"] == 1
    kept = records_in(hdfs, (each.path for each in Customers(all_in_tasks).files(there.live.id)))
    assert {user for _, block in kept for user in keyed.unpack(block)[0]}.isdisjoint(gone)
    embedded = Recommender(there.settings("api.store=embedded"))  # This fetches the customers.
    assert embedded.recommend("u899")["items"] == Recommender(here.settings()).recommend("u899")["items"]
    assert not there.live.manifest.in_hdfs and there.tables() == here.tables()

    monkeypatch.delattr(Writer, "_send")
    with started(all_in_tasks) as run:
        store = HBase(all_in_tasks, run.jobs)
        removed = store.remove([there.live.id])["hbase_rows_removed"]
    loaded = results["hbase"].counters
    assert removed == loaded[rows.ITEMS] + loaded[rows.USERS] - len(gone)
    for name in (rows.ITEMS, rows.USERS, rows.GENERATIONS):
        assert not store.gateway.on(name, lambda table: list(table.scan()))
