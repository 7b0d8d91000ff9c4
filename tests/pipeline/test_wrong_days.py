"""A day that is plainly wrong is named with its cause, and never goes live."""

import random

import pytest
from deliveries import assert_stored, day, events, take_in
from shops import noon

from alsobought.core.errors import RefusedLogs


def swapped(rows):
    return [(item, user, *rest) for user, item, *rest in rows]


def test_a_day_with_swapped_columns_is_set_aside_unless_forced(shop):
    live = shop.run(shop.log(events(0), "a.csv"))["generation"]
    with pytest.raises(
        RefusedLogs, match=f"b.csv seems to have its user and item columns swapped on {day(1)}"
    ):
        shop.run(log := shop.log(swapped(events(1)), "b.csv"))
    assert shop.live.id == live
    assert_stored(shop, events(0))
    assert shop.run(log, force=True)["generation"] == shop.live.id


def test_a_swapped_day_is_found_in_a_backlog_and_in_a_growing_log(shop):
    for number in range(4):
        shop.log(swapped(events(2)) if number == 2 else events(number), f"{number}.csv")
    with pytest.raises(RefusedLogs) as caught:
        take_in(shop)
    assert [name[-5:] for name in caught.value.reasons] == ["2.csv"]
    with pytest.raises(RefusedLogs, match=f"swapped on {day(4)}"):
        take_in(shop, shop.log(events(3) + swapped(events(4)), "3.csv"))


@pytest.mark.parametrize(("users", "items"), [(30, 30), (20, 3000), (3000, 20)])
def test_users_and_items_may_share_their_numbers(shop, users, items):
    rng, written = random.Random(users), []
    for number in range(6):
        rows = [
            (str(rng.randint(1, users)), str(rng.randint(1, items)), "buy", noon(day(number)) + n)
            for n in range(40)
        ]
        take_in(shop, shop.log(rows, f"{number}.csv"))
        written += rows
    assert_stored(shop, written)


@pytest.mark.parametrize("count", [1, 3])
def test_a_log_that_is_dated_a_year_late_is_named_and_the_day_stays_the_shops(shop, count, caplog):
    shop.run(shop.log(events(0) + events(1), "a.csv"))
    assert shop.run(shop.log(events(366, count), "till.csv"))["day"] == str(day(1))
    assert f"{count} stray events, dated as late as {day(366)} in {shop.folder}/logs/till.csv" in caplog.text
    assert shop.run(shop.log(events(2), "b.csv").parent)["generation"] == shop.live.id


def test_a_stray_day_that_went_live_does_not_hold_later_nights_back(shop):
    shop.run(shop.log(events(0) + events(366, 20)), day=day(366))
    assert shop.run(shop.log(events(1), "next.csv"))["generation"] == shop.live.id
