"""Several API hosts that share real HBase and no file."""

import time

import pytest
from serving_kit import Publisher, eventually, ids, serving
from shops import Shop, noon

from alsobought import Recommender
from alsobought.core.home import Home
from alsobought.feedback.journal import Event, Journal
from alsobought.pipeline.forget import forget
from alsobought.pipeline.intake import collect
from alsobought.pipeline.person import person
from alsobought.pipeline.steps import started
from alsobought.serving.query import Query

pytestmark = pytest.mark.cluster


def click(user="", visitor="", item="soap", second=0):
    return Event(user, visitor, item, "click", (noon() + second) * 10**6, "", None, None, "")


def test_events_count_on_every_host_and_reach_the_run_person_and_forget(tmp_path, on_hadoop, monkeypatch):
    options = [*on_hadoop, "hive.enabled=false", "phoenix.enabled=false", "hbase.timeout=30"]
    shop, first, second = (Shop(tmp_path / name, *options) for name in ("shop", "first", "second"))
    Publisher(shop).publish("u1:tea,milk; u2:tea,milk; u3:soap,towel")
    other = Recommender(second.settings())
    assert ids(other.cart(visitor="v1"), "cf") == []

    with serving(first, "--set=api.record=true") as client:
        sent = [{"visitor": "v1", "item_id": "soap"}, {"user": "ann", "visitor": "v1", "item_id": "tea"}]
        batch = {"events": [each | {"behaviour": "click", "time": int(time.time())} for each in sent]}
        assert [client.post("/api/events", json=batch).status_code for _ in range(2)] == [200, 200]
        eventually(lambda: ids(other.cart(visitor="v1"), "cf") == ["towel"])
        answer = client.get("/api/users/ann/recommend?visitor=v1").json()
        assert set(ids(answer, "cf")) == {"milk", "towel"}
    assert not list(first.home.glob("journal.db*"))

    # All the people of a shared call cost one more read, and a robot's row is cut.
    for start in range(0, 300, 100):
        other.journal.add_events(lambda n=start: [click("robot", second=n + each) for each in range(100)])
    tables, get = [], other.store.get
    monkeypatch.setattr(other.store, "get", lambda table, *rest: tables.append(table) or get(table, *rest))
    queries = [Query(user=user) for user in ("ann", "robot", "u1")]
    prepared = other.prepared(queries)
    assert [ids(prepared.answer(each), "cf") for each in queries] == [["milk"], ["towel"], []]
    assert tables.count("collected") == 1
    assert len(get("collected", [b"robot\0"])[0]) == 100

    with started(shop.settings()) as run:
        counters = run.do(collect).counters
    assert (counters["kept"], counters["lists"]) == (302, 1)
    other.journal.add_events(lambda: [click("ann", "v2", item="towel")])
    found = person(shop.settings(), "ann")
    assert (len(found["events"]), [each["request"] for each in found["shown"]]) == (3, [answer["request"]])

    other.journal.add_events(lambda: [click(visitor="v3"), click("ann", "v3")])
    assert forget(shop.settings(), ["ann"])["events"] == 5
    assert ids(other.cart(user="ann", visitor="v1"), "cf") == ids(other.cart(visitor="v3"), "cf") == []
    other.journal.add_events(lambda: [click("ann", second=9)])
    assert person(shop.settings(), "ann")["events"] == []
    assert not Journal(Home(shop.home)).waiting("events")
    left = other.store.gateway.on("collected", lambda table: [key for key, _ in table.scan()])
    assert left == [b"robot\0"]
    families = other.store.gateway.on("collected", lambda table: table.families())
    assert families[b"recent"]["time_to_live"] == 3 * 86_400
