"""Requests that share calls to a store. The home's own store is marked as remote, so that they take that path."""

import asyncio
import threading

import pytest
from habits import habits
from shops import Shop

from alsobought import Recommender
from alsobought.core.errors import Refusal
from alsobought.serving.dispatch import BATCH, MOST_WAITING, Dispatcher
from alsobought.serving.query import Query
from alsobought.stores.reading import Unavailable


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"), 'model.placements=["bought-together", "buy-again"]')
    shop.run(shop.log(habits()))
    return shop


@pytest.fixture
def dispatcher(built):
    recommender = Recommender(built.settings())
    recommender.store.remote = True
    return Dispatcher(recommender)


def similar(dispatcher, item, placement=None):
    return ask(dispatcher, item_id=item, placement=placement or "")


def ask(dispatcher, **asked):
    return dispatcher.ask(lambda r: r.answer(Query(**asked)), queries=[Query(**asked)])


def together(*requests):
    async def gather():
        return await asyncio.wait_for(asyncio.gather(*requests, return_exceptions=True), 60)

    return asyncio.run(gather())


def test_each_request_of_a_crowd_gets_its_own_answer_from_a_shared_call(built, dispatcher, monkeypatch):
    reader, calls, prepared = Recommender(built.settings()), [], Recommender.prepared
    monkeypatch.setattr(
        Recommender, "prepared", lambda self, wanted: calls.append(wanted) or prepared(self, wanted)
    )
    items = [*list(built.lists("bought-together"))[:BATCH], "unknown"]
    asked = [(item, placement) for item in items for placement in (None, "bought-together")]
    *answers, wrong, unknown, personal, cart = together(
        *(similar(dispatcher, *each) for each in asked),
        *(similar(dispatcher, items[0], placement) for placement in ("for-you", "nowhere")),
        ask(dispatcher, user="u1"),
        ask(dispatcher, items=items[:2]),
    )
    assert answers == [reader.similar(item, placement=placement) for item, placement in asked]
    assert answers[0] != answers[1]
    assert isinstance(wrong, Refusal) and isinstance(unknown, Refusal)
    assert (personal, cart) == (reader.recommend("u1"), reader.cart(items[:2]))
    assert len(calls) < len(asked) / 4


def test_a_request_overtakes_a_stuck_call_although_the_crowd_has_gone(dispatcher):
    released = threading.Event()

    async def story():
        await asyncio.gather(*(similar(dispatcher, "a") for _ in range(20)))
        stuck = asyncio.create_task(dispatcher.ask(lambda r: released.wait(60)))
        while not dispatcher.calls:
            await asyncio.sleep(0)
        answer = await similar(dispatcher, "b")
        released.set()
        return len(answer["items"]), await stuck

    assert together(story()) == [(10, True)]


def test_a_failed_call_fails_its_requests_and_no_later_ones(dispatcher, monkeypatch):
    def fail(generation):
        raise Unavailable("It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(dispatcher.recommender.store, "snapshot", fail)
        failures = together(*(similar(dispatcher, "a") for _ in range(5)))
    assert list(map(str, failures)) == ["It is down."] * 5
    assert len(together(similar(dispatcher, "a"))[0]["items"]) == 10


def test_requests_that_would_wait_too_long_are_shed(dispatcher):
    released = threading.Event()

    async def story():
        waiting = []
        while len(dispatcher.waiting) < MOST_WAITING:
            waiting.append(asyncio.create_task(dispatcher.ask(lambda r: released.wait(60))))
            await asyncio.sleep(0)
        with pytest.raises(Unavailable):
            await ask(dispatcher, items=["a"])
        released.set()
        return all(await asyncio.gather(*waiting)), await dispatcher.ask(lambda r: r.generation)

    assert together(story()) == [(True, dispatcher.recommender.generation)]


def test_rows_that_are_out_of_reach_fail_only_their_own_requests(dispatcher, monkeypatch):
    snapshot = dispatcher.recommender.store.snapshot()
    read = snapshot.item_lists

    def partly(table, ids):
        if "away" in ids:
            raise Unavailable("Its region is away.")
        return read(table, ids)

    monkeypatch.setattr(snapshot, "item_lists", partly)
    answers = together(*(similar(dispatcher, item) for item in ["i1", "away", "i2"] * 3))
    assert [isinstance(each, Unavailable) for each in answers] == [False, True, False] * 3
