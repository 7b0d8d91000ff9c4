"""Rows with no customer count under another id, which no customer can have."""

import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alsobought_mr.parsing.guests import RESERVED, spellings

T = 1623456789
HEADER = "user_id,anonymous_id,session_id,order_id,item,time\n"


def users(taken):
    return [user for user, *_ in sorted(taken.events, key=lambda event: event[1])]


def log(*rows):
    return HEADER + "".join(f"{row},item{number:02},{T}\n" for number, row in enumerate(rows))


def test_the_most_lasting_id_stands_in(take):
    rows = log("7,7,7,7", ",7,7,7", ",,7,7", "NULL,,,7.0", ",1.2E+18,,8", ",,,")
    taken = take(rows)
    assert users(taken) == ["7", "visitor~7", "session~7", "order~7", "order~8"]
    assert taken.counters["anonymous"] == 1
    assert all(quote(user, safe="") == user for user in users(taken))
    assert users(take(rows, visitor="none")) == ["7"]


@pytest.mark.parametrize("guest", ["0", "0.0", "-1", "Guest", "anonymous"])
def test_guests_under_one_id_are_told_apart(take, guest):
    assert users(take(log(f"{guest},,,1", f"{guest},,,2", f"{guest},,,0"))) == ["order~1", "order~2"]


def test_zero_is_a_customer_where_nothing_speaks_of_guests(take):
    assert users(take(f"0,A,buy,{T}\n1,B,buy,{T}\nguest,C,buy,{T}\n")) == ["0", "1"]


@pytest.mark.parametrize("column", ["visitor_id", "session_id"])
def test_a_logs_only_user_column_is_spelled_plainly(take, column):
    assert users(take(f"{column},item,time\nv1,A,{T}\n")) == ["v1"]


def test_orders_alone_never_pass_for_customers(take):
    assert users(take(f"order_id,item,time\n7,A,{T}\n")) == ["order~7"]


def test_a_customer_on_an_orders_first_line_has_its_other_lines_too(take):
    rows = ["1,ann", "1,", "2,", "2,", ",bob", ",", "3,cy", "3,NULL"]
    lines = "".join(f"{row},item{number},{T}\n" for number, row in enumerate(rows))
    taken = take(f"order_id,customer_id,item,time\n{lines}3,,item9,{T + 86400}\n")
    assert users(taken) == ["ann", "ann", "order~2", "order~2", "bob", "cy", "cy", "order~3"]


def test_an_id_that_customers_share_is_no_visitor(take):
    rows = "".join(f"{user},web,A,{T}\n" for user in ("u1", "u2", "u3", ""))
    assert take("user_id,client_id,item,time\n" + rows).counters["anonymous"] == 1


def test_a_line_of_totals_is_no_guest(take):
    assert take(log("7,,,1") + ",,,Total,,\n").counters["anonymous"] == 1


def test_a_guests_id_stays_within_the_limit(take):
    assert users(take(log(f",{'v' * 250},,1"))) == ["order~1"]


IDS = st.lists(st.sampled_from(["order~", "visitor~", "customer~", "~", "7"]), min_size=1, max_size=3).map(
    "".join
)


@settings(max_examples=15)
@given(st.sets(st.tuples(st.integers(0, 3), IDS), min_size=2, max_size=12))
def test_different_people_never_share_an_id_and_each_can_be_forgotten(take, people):
    people = sorted(people)
    stored = users(take(log(*("," * kind + id + "," * (3 - kind) for kind, id in people))))
    assert len(set(stored)) == len(people)
    assert [(spellings(user), re.sub(RESERVED, "", user)) for user in stored] == [
        ([user], id) for user, (_, id) in zip(stored, people, strict=True)
    ]
