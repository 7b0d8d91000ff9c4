"""A night that starts from the last one's histories gives what reading the whole window gives."""

import datetime as dt
import random
import shutil

import pytest
from shops import DAY, Shop, noon, random_rows
from textbook import assert_classic

from alsobought.ingest import inventory
from alsobought.pipeline.forget import forget
from alsobought.pipeline.steps import run_all
from alsobought_mr.records.streaming import Task

WINDOW = 6
SETTINGS = (f"model.window_days={WINDOW}", "model.max_items_per_user=8", "quality.min_volume_share=0")


def day(number):
    return DAY + dt.timedelta(number)


def rows_of(number):
    return random_rows(number, count=150, day=day(number))


def night(shop, number, *overrides):
    """Return the number of events that were carried over."""
    report = run_all(shop.settings(*overrides), [str(shop.folder / "logs")], day=day(number), force=True)
    return shop.counters(report, "histories").get("carried", 0)


def everything(shop):
    return {table.name: shop.table(table.name).rows() for table in shop.live.tables}


def assert_like_a_rebuild(shop, number, *overrides):
    again = Shop(shop.folder / "again", *shop.always[1:])
    shutil.rmtree(again.folder, ignore_errors=True)
    shutil.copytree(shop.home, again.home, ignore=shutil.ignore_patterns("carried*"))
    report = run_all(again.settings(*overrides), day=day(number), force=True)
    assert "carried" not in shop.counters(report, "histories")
    assert everything(shop) == everything(again)


@pytest.fixture
def shop(tmp_path):
    """A shop whose window is full, on the night before day 0."""
    shop = Shop(tmp_path, *SETTINGS)
    for number in range(-WINDOW, 0):
        shop.log(rows_of(number), f"{number}.csv")
    assert night(shop, -1) == 0
    shop.log(rows_of(0), "0.csv")
    return shop


@pytest.mark.parametrize("model", ["model.algorithm=item", "model.algorithm=user"])
def test_the_oldest_day_leaves_and_the_newest_is_added(shop, model):
    assert night(shop, 0, model) == sum(len(set(rows_of(number))) for number in range(1 - WINDOW, 0))
    window = [row for number in range(1 - WINDOW, 1) for row in rows_of(number)]
    assert_classic(shop, window, *SETTINGS, model)


def test_orders_visits_repeats_and_late_events_over_a_change_of_the_clocks(tmp_path):
    """New York's clocks went forward on day 9. Some users and items come on one day only."""
    placements = "model.placements=['bought-together', 'also-viewed', 'buy-again', 'trending']"
    shop = Shop(tmp_path, *SETTINGS, placements, "model.click_weight=0.5", "input.timezone=America/New_York")
    rng, carried = random.Random(0), []
    for number in range(3, 13):
        rows = [("user", "item", "behaviour", "time", "order_id")]
        for _ in range(200):
            user, item = (
                rng.choice([f"{name}{rng.randrange(25)}"] * 9 + [f"{name}-{number}"]) for name in "ui"
            )
            behaviour = rng.choice(["click", "click", "cart", "buy"])
            time = noon(day(number)) + 1800 * rng.randrange(-14, 32) - 86_400 * (rng.random() < 0.05)
            rows.append((user, item, behaviour, time, f"{user}-{rng.randrange(3)}" * (behaviour == "buy")))
        shop.log(rows, f"{number}.csv")
        if number > 8:
            carried.append(night(shop, number))
    assert all(carried[1:])
    assert_like_a_rebuild(shop, 12)


def test_a_corrected_or_withdrawn_day_is_not_carried_over(shop):
    shop.log(
        [(user, "mended" if at == 70 else item, *rest) for at, (user, item, *rest) in enumerate(rows_of(-3))],
        "-3.csv",
    )
    assert night(shop, 0) == sum(len(set(rows_of(number))) for number in (-5, -4, -2, -1))
    assert_like_a_rebuild(shop, 0)
    inventory.withdraw(shop.settings(), [str(shop.folder / "logs" / "-2.csv")])
    assert night(shop, 0)
    assert_like_a_rebuild(shop, 0)


def cut_short(shop, monkeypatch):
    file = next((shop.home / "carried").iterdir())
    file.write_bytes(file.read_bytes()[:-1])


FAULTS = {
    "a cut file": cut_short,
    "a lost folder": lambda shop, _: shutil.rmtree(shop.home / "carried"),
    "a damaged index": lambda shop, _: (shop.home / "carried-local.json").write_text("{"),
    "other shards": lambda shop, _: shop.always.append("resources.shards=3"),
    "another hash": lambda _, patch: patch.setattr(
        Task, "shards_of", lambda task, ids: ids.hash(1) % task.shards
    ),
    "a forgotten user": lambda shop, _: forget(shop.settings(), ["u1"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_window_is_read_whole_if_the_histories_do_not_fit(shop, monkeypatch, fault):
    FAULTS[fault](shop, monkeypatch)
    assert night(shop, 0) == 0
    assert_classic(shop, [row for row in shop.events() if row[3] > noon(day(-WINDOW)) + 43_200], *SETTINGS)


def test_nobody_stays_in_them_who_is_forgotten(shop):
    def files_with_the_user():
        return [file for file in shop.home.glob("carried/*") if b"ada-4711" in file.read_bytes()]

    shop.log([("ada-4711", "i1", "buy", noon())], "ada.csv")
    night(shop, 0)
    assert files_with_the_user()
    forget(shop.settings(), ["ada-4711"])
    assert not files_with_the_user()
