"""The ranker, the placements and borrowing on real YARN, Hive and HBase."""

import pytest
from habits import habits, learn_quickly
from serving_kit import hive_rows
from shops import Shop

from alsobought import Recommender
from alsobought.serving.recommender import FOR_AN_ITEM
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.target import HBase

pytestmark = pytest.mark.cluster


def test_hadoop_and_hbase_rank_as_one_machine_does(tmp_path, on_hadoop, monkeypatch):
    learn_quickly(monkeypatch)
    settings = ["model.preset=auto", "model.exclude=none", f"catalogue.path={tmp_path / 'c.csv'}"]
    (tmp_path / "c.csv").write_text(
        "id,name\n" + "".join(f"i{n},Kind{n // 4}\n" for n in range(1000)) + "new,Kind1\n"
    )
    here = Shop(tmp_path / "here", *settings)
    there = Shop(tmp_path / "there", *settings, *on_hadoop, "phoenix.enabled=false")
    for shop in (here, there):
        shop.run(shop.log(habits()))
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
    for name in ("bought-together", "also-viewed", "buy-again", "trending"):
        counted = hive_rows(there.settings(), f"SELECT count(*) FROM {name.replace('-', '_')}")
        assert counted == [(len(here.table(name)),)]
    store = HBase(there.settings())
    store.remove([there.live.id])
    assert not store.gateway.on(rows.GENERATIONS, lambda table: list(table.scan()))
