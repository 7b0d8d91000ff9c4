"""Real Hive and Phoenix over what a run publishes."""

import datetime as dt
import json

import pytest
from serving_kit import Publisher, hive_rows, ids, phoenix_list
from shops import DAY, Shop, clicks, noon

import alsobought_hql
from alsobought import Recommender
from alsobought.pipeline.forget import forget
from alsobought.publishing.switching import rollback
from alsobought.stores.hive_session import session

pytestmark = pytest.mark.cluster

NEXT = DAY + dt.timedelta(1)


def test_views_and_phoenix_follow_switches_and_a_day_is_stored_once(tmp_path, on_hadoop):
    publisher = Publisher(Shop(tmp_path, *on_hadoop, "hbase.timeout=20"))
    settings = publisher.settings

    def live():
        [(generation, _)] = hive_rows(settings, "SELECT * FROM live_generation")
        in_hive = [row[2] for row in hive_rows(settings, "SELECT * FROM neighbours") if row[0] == "中 '文"]
        assert in_hive == [id for id, _ in phoenix_list(settings, "中 '文")]
        return generation, in_hive

    def days(table, column):
        return sorted(set(hive_rows(settings, f"SELECT `day`, {column} FROM {table}")))

    first = publisher.publish("u1:中 '文,B; u2:中 '文", 1)
    run = publisher.build("u1:中 '文,C; u2:中 '文", 1)
    publisher.do(run, "parquet", "hive", "hbase")
    assert live() == (first, ["B"])
    again = publisher.do(run)
    run.discard()
    publisher.publish("u1:中 '文,A", 0)
    assert live() == (again, ["C"])
    stored = [(str(DAY), "A"), (str(DAY), "中 '文"), (str(NEXT), "C"), (str(NEXT), "中 '文")]
    assert days("events", "item_id") == days("popularity_by_day", "item_id") == stored
    assert len(hive_rows(settings, "SELECT * FROM events")) == 5
    rollback(settings)
    assert live() == (first, ["B"])

    keep_little = ("retention.generation_hours=0", "retention.event_days=1")
    newest = publisher.publish("u1:中 '文,D", 2, *keep_little)
    assert live() == (newest, ["D"])
    for table in ("events", "neighbours_by_day"):
        assert hive_rows(settings, f"SHOW PARTITIONS {table}") == [(f"day={DAY + dt.timedelta(2)}",)]
    assert {
        entry.path.split("/generations/")[1].split("/")[0] for entry in run.storage.walk("generations")
    } == {newest}


def test_reports_and_forgetting(tmp_path, on_hadoop):
    shop = Shop(tmp_path, *on_hadoop, "phoenix.enabled=false", "hbase.timeout=20")
    publisher, settings = Publisher(shop), shop.settings()
    rows = [*clicks("u1:A,B; u2:A,B; u3:A,C; u4:A; u5:D"), ("u1", "A", "buy", noon() + 1)]
    old = publisher.publish(rows)
    run = publisher.build(rows)
    publisher.do(run)
    assert next(each for each in run.reports() if each.name == "hive").counters["events_written"] == 0
    run.discard()

    with session(settings) as warehouse:
        found = {name: warehouse.run(f"reports/{name}.hql", limit=2) for name in alsobought_hql.reports()}
    assert found["coverage"] == [(4, 3, 2, 0.5, 4)]
    assert found["most-recommended"] == [("C", 3, pytest.approx(4 / 3), 1), ("B", 2, 1, 2)]
    assert [row[:3] for row in found["strongest-pairs"]] == [("A", "B", 2), ("A", "C", 1)]
    assert json.loads(shop.cli("hive-report", "daily-funnel", "--json").stdout)["rows"] == [
        {"day": str(DAY), "users": 5, "clicks": 8, "favs": 0, "carts": 0, "buys": 1}
    ]
    assert ("u1", "A", "buy", dt.datetime(2024, 3, 1, 12, 0, 1), str(DAY)) in hive_rows(
        settings, "SELECT user_id, item_id, behaviour, event_time, `day` FROM events"
    )

    readers = [Recommender(settings), Recommender(settings, generation=old)]
    assert [ids(reader.recommend("u4"), "cf") for reader in readers] == [["B", "C"]] * 2
    forget(settings, ["u4"])
    assert [reader.history("u4") for reader in readers] == [[], []]
    assert {row[0] for row in hive_rows(settings, "SELECT * FROM events")} == {"u1", "u2", "u3", "u5"}
    for _ in ("live", "earlier"):
        assert {row[0] for row in hive_rows(settings, "SELECT * FROM recommendations")} == {"u1", "u2", "u3"}
        rollback(settings, old)
