"""The ranker, the placements and borrowing on real YARN, Hive and HBase, which tasks fill."""

import io

import polars as pl
import pytest
from habits import habits, learn_quickly
from polars.testing import assert_frame_equal
from serving_kit import hive_rows
from shops import Shop

from alsobought import Recommender
from alsobought.generations.tables import published
from alsobought.pipeline.jobs import jobs_for
from alsobought.pipeline.publishing import seal
from alsobought.pipeline.steps import STEPS, started
from alsobought.serving.recommender import FOR_AN_ITEM
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.target import HBase
from alsobought_mr.hbase.writing import Writer

pytestmark = pytest.mark.cluster


def test_hadoop_and_hbase_rank_as_one_machine_does(tmp_path, on_hadoop, monkeypatch):
    learn_quickly(monkeypatch)
    settings = ["model.preset=auto", "model.exclude=none", f"catalogue.path={tmp_path / 'c.csv'}"]
    (tmp_path / "c.csv").write_text(
        "id,name\n" + "".join(f"i{n},Kind{n // 4}\n" for n in range(1000)) + "new,Kind1\n"
    )
    here = Shop(tmp_path / "here", *settings)
    there = Shop(tmp_path / "there", *settings, *on_hadoop, "phoenix.enabled=false")
    here.run(here.log(habits()))
    monkeypatch.delattr(Writer, "_send")  # This process cannot load or expire HBase, so tasks must.
    all_in_tasks, results = there.settings("hadoop.driver_limit=0"), {}
    with started(there.settings(), logs=[str(there.log(habits()))]) as run:
        for step in STEPS:
            if step.applies(run.settings):
                results[step.name] = run.do(step)
            if step is seal:
                run.settings = all_in_tasks
    assert there.live.manifest.model.ranker and there.tables() == here.tables()

    def answers(shop):
        reader = Recommender(shop.settings())
        visits = [["i10", "i11", "i10"], ["i3", "unknown", "i150"], ["unknown"]]
        return [
            *(reader.cart(visit, 120, explain=True)["items"] for visit in visits),
            *(reader.recommend(f"u{user}", explain=True)["items"] for user in range(20)),
            *(
                reader.similar(item, placement=name)["items"]
                for item in ("i3", "new")
                for name in FOR_AN_ITEM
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
        assert files[0].path.endswith("part-00000.parquet") == (not table.entry), "tasks write the lists"
        found = pl.concat(pl.read_parquet(io.BytesIO(run.storage.open(each.path).read())) for each in files)
        assert_frame_equal(found, expected, check_row_order=False)

    with started(all_in_tasks) as run:
        store = HBase(all_in_tasks, jobs_for(run, there.live))
        removed = store.remove([there.live.id])["hbase_rows_removed"]
    assert removed == results["hbase"].counters[rows.ITEMS] + results["hbase"].counters[rows.USERS]
    for name in (rows.ITEMS, rows.USERS, rows.GENERATIONS):
        assert not store.gateway.on(name, lambda table: list(table.scan()))
