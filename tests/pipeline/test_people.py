"""A visitor who signs in is one person: in the model, the privacy floor, `forget` and `person`."""

import json
import sqlite3

import pytest
from deliveries import ORDERS, day, standing, take_in
from shops import noon, random_rows

from alsobought import Recommender
from alsobought.core.errors import Problem
from alsobought.ingest import inventory, persons
from alsobought.pipeline.forget import forget
from alsobought.pipeline.person import person
from alsobought.pipeline.steps import run_all

HEADER = ("user_id", "visitor_id", "item_id", "event", "time")
OTHERS = [(user, "", *rest) for user, *rest in random_rows(1, count=200)]
BROWSING = [("", "cookie-7", item, "click", noon()) for item in ("urn", "lid")]
BUYING = [("ann", "cookie-7", item, "buy", noon() + 60) for item in ("urn", "lid")]


def everything_stored(shop):
    ledger = persons.ledgers(shop.settings())["local"]
    rows = "".join(each.write_csv() for each in persons.rows_of(ledger, ledger.kept_parts()))
    files = (file for file in shop.home.rglob("*") if file.is_file())
    return rows.encode() + b"".join(file.read_bytes() for file in files)


def test_one_person_does_not_pass_the_privacy_floor_as_two(shop):
    shop.run(
        shop.log([HEADER, *OTHERS, *BROWSING, ("", "cookie-7", "i1", "click", noon()), *BUYING]),
        "model.preset=auto",
    )
    recommender = Recommender(shop.settings())
    assert "cf" not in {each["source"] for each in recommender.similar("urn")["items"]}
    assert sorted(recommender.history("ann")) == ["i1", "lid", "urn"]
    assert recommender.history("visitor~cookie-7") == []


def test_a_later_sign_in_joins_a_log_of_visitors_alone_until_it_is_withdrawn(shop):
    shop.log([HEADER[1:], *(row[1:] for row in BROWSING)], "views.csv")
    shop.run(shop.log([HEADER, *OTHERS]).parent)
    shop.run(sign_ins := shop.log([HEADER, ("ann", "cookie-7", "", "login", noon())], "sign-ins.csv"))
    assert sorted(Recommender(shop.settings()).history("ann")) == ["lid", "urn"]
    inventory.withdraw(shop.settings(), [str(sign_ins)])
    run_all(shop.settings())
    assert [len(Recommender(shop.settings()).history(user)) for user in ("ann", "cookie-7")] == [0, 2]


def test_a_shared_browser_is_joined_to_nobody_but_is_forgotten_with_either(shop):
    shared = [(user, "cookie-7", item, "buy", noon()) for user, item in [("ann", "i1"), ("bob", "i2")]]
    shop.run(shop.log([HEADER, *OTHERS, *BROWSING, *shared]))
    assert Recommender(shop.settings()).history("ann") == ["i1"]
    found = person(shop.settings(), "ann")
    assert (found["visitors"], found["shared_visitors"], len(found["events"])) == (
        [],
        ["visitor~cookie-7"],
        1,
    )
    assert forget(shop.settings(), ["ann"])["events"] == 3
    assert b"cookie-7" not in everything_stored(shop)
    assert len(person(shop.settings(), "bob")["events"]) == 1


@pytest.mark.parametrize("sign_in", ["before", "after"])
def test_forget_reaches_signed_out_events_for_good(shop, sign_in):
    shop.run(shop.log([HEADER, *OTHERS, *BROWSING, *BUYING * (sign_in == "before")]))
    forget(shop.settings(), ["ann"])
    take_in(
        shop, shop.log([HEADER, *BUYING, *BROWSING, ("", "cookie-7", "i3", "click", noon())], "again.csv")
    )
    take_in(shop, shop.log([HEADER, ("", "cookie-7", "i4", "click", noon())], "more.csv"))
    assert {user for user, *_ in shop.events()} == {user for user, *_ in OTHERS}


def test_forget_reaches_a_session_that_was_seen_beside_a_visitor(shop):
    rows = [(*BROWSING[0][:1], "", *BROWSING[0][2:], "s1"), (*BUYING[0], "s1"), (*OTHERS[0], "s2")]
    take_in(shop, shop.log([(*HEADER, "session_id"), *rows]))
    forget(shop.settings(), ["ann"])
    assert [user for user, *_ in shop.events()] == [OTHERS[0][0]]


def test_forget_reaches_the_lists_under_a_visitors_plain_id(shop):
    shop.log([HEADER[1:], *(row[1:] for row in BROWSING)], "views.csv")
    shop.run(shop.log([HEADER, *OTHERS]).parent)
    take_in(shop, shop.log([HEADER, *BUYING], "sign-ins.csv"))
    forget(shop.settings(), ["ann"])
    assert b"cookie-7" not in everything_stored(shop)


def test_the_rows_of_a_customers_order_that_name_nobody_are_theirs_too(shop):
    strangers = [(7, "", item, day(1), 1, "") for item in ("tea", "oil")]
    unnamed = [(order, "", item, day(0), 1, "") for order in (7, "A-4711") for item in ("urn", "lid")]
    shop.run(shop.log([ORDERS, *unnamed, *strangers], "first.csv"))
    take_in(shop, shop.log([ORDERS, *((order, "ann", *rest) for order, _, *rest in unnamed)]))
    assert len(person(shop.settings(), "ann")["events"]) == 8
    assert forget(shop.settings(), ["ann"])["events"] == 8
    assert b"A-4711" not in everything_stored(shop)
    take_in(shop, shop.log([ORDERS, *unnamed], "again.csv"))
    assert standing(shop) == [("order~7", "oil", 1), ("order~7", "tea", 1)]


def test_person_shows_all_that_is_stored(shop):
    header, bought = (
        (*HEADER, "order_id", "quantity", "price"),
        ("ann", "cookie-7", "i1", "buy", noon() + 60, 5, 2, "$3.50"),
    )
    shop.run(shop.log([header, *OTHERS, BROWSING[0], bought, ("ann", "", "i2", "buy", "noonish")]))
    found = json.loads(shop.cli("person", "ann", "--json").stdout)
    assert [
        (each["item_id"], each["time"], each["order"], each["quantity"], each["price"])
        for each in found["events"]
    ] == [
        ("urn", "2024-03-01T12:00:00+00:00", None, None, None),
        ("i1", "2024-03-01T12:01:00+00:00", "5", 2, 3.5),
    ]
    assert (found["visitors"], len(found["rejected_rows"])) == (["visitor~cookie-7"], 1)
    assert found["lists"]["recommendations"] == [item for item, _ in shop.lists("recommendations")["ann"]]
    assert "cookie-7" in shop.cli("person", "ann").stdout


@pytest.mark.parametrize(
    "row",
    [("u1", "i1", "bu\x07ada-4711", noon()), ("u8", "i1", "click", "17092ada-4711", "i2", "click", noon())],
)
def test_a_garbled_row_does_not_keep_or_bring_back_a_forgotten_id(shop, row):
    shop.run(shop.log([*random_rows(1), row]))
    forget(shop.settings(), ["ada-4711"])
    assert b"ada-4711" not in everything_stored(shop)
    shop.run(shop.log([*random_rows(1), row, *random_rows(2), ("u9", "i1", "click", "noonish")]))
    assert b"ada-4711" not in everything_stored(shop)
    assert b"noonish" in everything_stored(shop)


def test_forget_reaches_a_former_sql_table_or_says_that_it_cannot(shop):
    first, second = (f"sql.target_url=sqlite:///{shop.folder}/{name}.db" for name in ("first", "second"))
    log = shop.log(random_rows(1))
    for table in ("mail", "newer"):
        shop.run(log, first, f"sql.targets.for-you={table}")
    forget(shop.settings(first, "sql.targets.for-you=newer"), ["u1"])
    users = {
        user for (user,) in sqlite3.connect(shop.folder / "first.db").execute("SELECT user_id FROM mail")
    }
    assert "u2" in users and "u1" not in users
    shop.run(log, second, "sql.targets.for-you=newer")
    with pytest.raises(Problem, match=r"was written to .*first\.db"):
        forget(shop.settings(second), ["u2"])
