"""The journal under pressure, and what a run makes of it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from shops import noon, random_rows

from alsobought import Recommender
from alsobought.core import days
from alsobought.core.errors import Refusal
from alsobought.core.home import Home, Lock
from alsobought.feedback.admission import Admission
from alsobought.feedback.journal import Event, Journal, JournalFull, Shown
from alsobought.feedback.results import Results
from alsobought.ingest.forgotten import Forgotten
from alsobought.pipeline.attribution import attribute
from alsobought.pipeline.forget import forget
from alsobought.pipeline.person import person
from alsobought.pipeline.steps import STEPS, run_all
from alsobought.serving.query import Query
from alsobought.serving.recording import assign

TO_RESULTS = STEPS[: STEPS.index(attribute) + 1]
NOON = noon() * 10**6


def click(user="", visitor="", item="A", time=NOON + 1, request=""):
    return Event(user, visitor, item, "click", time, "", None, None, request)


def shown(user="", visitor="", request="r"):
    return Shown(user, visitor, request, NOON, "page", "", "", "A")


def earned(shop, log="u:B"):
    shop.run(log, steps=TO_RESULTS)
    return Results.of(Home(shop.home)).placements["page"]


def test_a_request_with_both_ids_joins_the_visitor_to_the_customer(shop):
    journal = Journal(Home(shop.home))
    journal.add_lists(lambda: [shown("ann", "v1")], dropped=0)
    assert earned(shop).clicks == 0
    journal.add_events(lambda: [click(visitor="v1")])
    assert earned(shop).clicks == 1
    assert len(person(shop.settings(), "ann")["events"]) == 1
    assert forget(shop.settings(), ["ann"])["events"] == 1


def test_a_forgotten_customer_takes_along_the_signed_out_events_of_the_same_batch(shop):
    Forgotten(shop.home).add(["ann"])
    assert Admission(Home(shop.home))([click(visitor="v1"), click("ann", "v1"), click("bob")]) == [
        click("bob")
    ]


def test_a_placeholder_for_a_customer_leaves_the_list_to_the_visitor(shop):
    answer = {"items": [{"item_id": "A"}]}
    recorded = assign(Query(item_id="B", user="undefined", visitor="v1"), shop.settings()).shown(answer)
    assert (recorded.user, recorded.visitor) == ("", "v1")


def test_a_late_click_keeps_its_request_when_a_log_has_it_too(shop):
    journal, late = Journal(Home(shop.home)), noon() + 3600
    journal.add_lists(lambda: [shown("ann")], dropped=0)
    journal.add_events(lambda: [click("ann", time=late * 10**6, request="r")])
    assert earned(shop, shop.log([("ann", "A", "click", late)])).clicks == 1


def test_a_run_that_died_before_it_settled_the_journal_counts_nothing_twice(shop, monkeypatch):
    journal = Journal(Home(shop.home))
    journal.add_lists(lambda: [shown("ann"), shown(request="s")], dropped=0)
    journal.add_events(lambda: [Event("ann", "", "A", "buy", NOON + 1, "1", 2, 5, "")])
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "settle", lambda *_, **__: None)
        earned(shop)
    journal.add_events(lambda: [click("bob")])
    journal.add_lists(lambda: [shown(request="t")] * 2, dropped=0)  # So a batch from HBase may come twice.
    found = earned(shop)
    assert (found.lists, found.clicks, found.revenue) == (3, 1, 10)


def test_events_that_a_run_rejects_do_not_stop_it(shop):
    journal = Journal(Home(shop.home))
    journal.add_lists(lambda: [shown("ann")], dropped=0)
    journal.add_events(lambda: [click("ann"), *(click(f"u{n}", time=2**62 // 1000) for n in range(50))])
    assert earned(shop).clicks == 1


def test_a_log_from_a_clock_that_is_ahead_does_not_hide_new_events(shop):
    ahead = int(time.time()) + 3600
    shop.run(shop.log([(user, item, "click", ahead) for user in ("u1", "u2") for item in "AB"]))
    Journal(Home(shop.home)).add_events(lambda: [click(visitor="v1")])
    [first, *_] = Recommender(shop.settings()).cart(visitor="v1")["items"]
    assert (first["item_id"], first["source"]) == ("B", "cf")


def test_lists_leave_room_for_events_and_a_run_makes_a_full_journal_take_more(shop):
    journal = Journal(Home(shop.home), limit=2**17)
    dropped = sum(journal.add_lists(lambda: [shown("x" * 200)] * 20, dropped=0) for _ in range(30))
    assert dropped == journal.counter("dropped") == 600 - len(journal.waiting("lists")) > 0

    def fill(name):
        with pytest.raises(JournalFull):
            for n in range(100):
                journal.add_events(lambda n=n: [click(f"{name}{n}-{each}") for each in range(100)])
        waiting = journal.waiting("events")
        assert len(journal.rows("events", waiting)) == len(waiting) == 100 * n
        journal.settle(events=waiting, lists=journal.waiting("lists"), keep_since=0)
        return n

    assert 0 < fill("a") < fill("b") <= fill("c") + 1


def test_a_writer_gives_up_behind_one_that_is_stuck(shop, monkeypatch):
    monkeypatch.setattr("alsobought.feedback.journal.WAIT_SECONDS", 0)
    journal = Journal(home := Home(shop.home))
    journal.add_events(lambda: [click("ann")])
    with ThreadPoolExecutor(1) as other, home.locked(Lock.JOURNAL), pytest.raises(JournalFull):
        other.submit(journal.add_events, lambda: [click("bob")]).result()
    journal.add_events(lambda: [click("cy")])
    assert [row[0] for row in journal.rows("events", journal.waiting("events"))] == ["ann", "cy"]


def test_lists_are_served_beside_a_damaged_journal(shop):
    shop.run("u1:A,B; u2:A")
    Home(shop.home).journal.write_bytes(b"damaged" * 1000)
    assert Recommender(shop.settings()).recommend("u2")["items"][0]["item_id"] == "B"
    with pytest.raises(JournalFull, match=r"journal\.db"):
        Journal(Home(shop.home)).add_events(lambda: [click("ann")])


@pytest.mark.parametrize("ran_during_the_day", [False, True])
def test_todays_events_do_not_let_a_cut_log_of_yesterday_through(shop, ran_during_the_day):
    yesterday, journal = days.yesterday("UTC"), Journal(Home(shop.home))
    shop.run(shop.log(random_rows(1, day=yesterday - days.ONE_DAY), "good.csv"))
    if ran_during_the_day:
        journal.add_events(lambda: [click("ann", time=noon(yesterday) * 10**6)])
        run_all(shop.settings(), force=True)
        created = days.start_of(yesterday, "UTC")
        shop.live.manifest.model_copy(update={"created": created}).write(shop.live.path / "manifest.json")
    journal.add_events(lambda: [click("ann", time=time.time_ns() // 1000)])
    for logs in ([str(shop.log(random_rows(2, count=20, day=yesterday), "cut.csv"))], []):
        with pytest.raises(Refusal, match=f"volume collapsed: {yesterday} has 2"):
            run_all(shop.settings(), logs)
    assert shop.run(shop.log(random_rows(2, day=yesterday), "whole.csv"))["generation"] == shop.live.id
