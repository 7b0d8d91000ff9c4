"""The contract that every publishing target must meet, tried with a personal table that the product lacks."""

import json

import numpy as np
import pytest

from alsobought.generations import tables
from alsobought.pipeline.forget import forget
from alsobought.publishing.switching import rollback
from alsobought.publishing.targets import targets_for
from alsobought_mr.records.tables import Dictionary, ListsWriter

WISHES = tables.Table(name="wish-list", key=tables.CUSTOMER, entry=tables.ITEM, columns={"longing": "FLOAT"})


def wish_for_the_best_seller(folder):
    """Write the toy table as a stage's collector would."""
    count = len(Dictionary(folder / "customers"))
    writer = ListsWriter(folder / WISHES.name)
    entries = {"number": np.zeros(count, np.int32), "longing": np.full(count, 0.5, np.float32)}
    writer.add(np.arange(count), np.ones(count), entries)
    writer.close(count)


class TargetContract:
    """Subclasses give the fixtures `publisher` and `shown`, which returns each target's live rows of WISHES."""

    @pytest.fixture(autouse=True)
    def toy_table(self, monkeypatch):
        monkeypatch.setitem(tables.TABLES, WISHES.name, WISHES)

    def generations_held(self, publisher):
        return {id for each in targets_for(publisher.settings).values() for id in each.generations()}

    def test_a_new_table_is_staged_switched_rolled_back_forgotten_and_removed(self, publisher, shown):
        def assert_shown(*users, item):
            found = shown()
            assert found.keys() == targets_for(publisher.settings).keys() - {"customers"}
            assert found == {target: [(user, item, 0.5) for user in users] for target in found}

        first = publisher.do(publisher.build("u1:A,B; u2:A", 0, add_tables=wish_for_the_best_seller))
        exported = next(publisher.shop.live.batches(WISHES)).write_ndjson().splitlines()
        assert json.loads(exported[0]) == {"user_id": "u1", "rank": 1, "item_id": "A", "longing": 0.5}

        run = publisher.build("u1:C,D; u2:C; u3:C", 1, add_tables=wish_for_the_best_seller)
        publisher.do(run, "parquet", "hive", "hbase")
        assert_shown("u1", "u2", item="A")
        second = publisher.do(run)
        assert_shown("u1", "u2", "u3", item="C")
        assert second in self.generations_held(publisher)

        for each in publisher.runs:
            each.discard()
        forget(publisher.settings, ["u2"])
        assert_shown("u1", "u3", item="C")
        assert rollback(publisher.settings).id == first
        assert_shown("u1", item="A")

        publisher.do(
            publisher.build("u4:E,F", 2, "retention.generation_hours=0", add_tables=wish_for_the_best_seller)
        )
        assert_shown("u4", item="E")
        assert not {first, second} & self.generations_held(publisher)
