"""The ranker on real YARN and HBase."""

import pytest
from habits import habits, learn_quickly
from shops import Shop

from alsobought import Recommender
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.target import HBase

pytestmark = pytest.mark.cluster


def test_hadoop_and_hbase_rank_as_one_machine_does(tmp_path, on_hadoop, monkeypatch):
    learn_quickly(monkeypatch)
    settings = ["model.preset=auto", "model.exclude=none"]
    here = Shop(tmp_path / "here", *settings)
    there = Shop(tmp_path / "there", *settings, *on_hadoop, "hive.enabled=false", "phoenix.enabled=false")
    for shop in (here, there):
        shop.run(shop.log(habits()))
    assert there.live.manifest.model.ranker and there.tables() == here.tables()

    def answers(shop):
        reader = Recommender(shop.settings())
        visits = [["i10", "i11", "i10"], ["i3", "unknown", "i150"], ["unknown"]]
        return [
            *(reader.cart(visit, 120, explain=True)["items"] for visit in visits),
            *(reader.recommend(f"u{user}", explain=True)["items"] for user in range(20)),
        ]

    assert answers(there) == answers(here)
    store = HBase(there.settings())
    store.remove([there.live.id])
    assert not store.gateway.on(rows.GENERATIONS, lambda table: list(table.scan()))
