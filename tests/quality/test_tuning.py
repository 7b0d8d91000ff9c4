import datetime as dt
import random

import pytest
from journeys import journeys
from shops import DAY, Shop

from alsobought.evaluation.tune import tuning_days

MONDAY = dt.date(2024, 2, 26)


@pytest.fixture
def auto(tmp_path):
    return Shop(tmp_path, "model.preset=auto")


def trials(report):
    return next(stage["counters"]["trials"] for stage in report["stages"] if stage["name"] == "tune")


def tuning(shop):
    return shop.live.manifest.quality["tuning"]


def test_it_finds_what_classic_misses_and_leaves_set_keys_alone(auto):
    auto.run(auto.log(journeys()), "model.shrinkage=7")
    ndcg = {row["model"]: row for row in auto.live.manifest.quality["evaluation"] if row["metric"] == "ndcg"}
    assert tuning(auto)["choice"] == "tuned" and "held-out users" in tuning(auto)["reason"]
    assert ndcg["model"]["low"] > ndcg["classic"]["high"]
    assert auto.live.manifest.model.shrinkage == 7


def test_it_stays_classic_where_there_is_nothing_to_gain(auto, tmp_path):
    classic, rows = Shop(tmp_path / "classic"), journeys(aimless=True)
    for shop in (auto, classic):
        shop.run(shop.log(rows), "model.exclude=seen", "model.min_shared_users=1", "model.min_voter_users=1")
    assert tuning(auto)["choice"] == "classic"
    assert classic.tables().items() <= auto.tables().items()


def test_too_little_data_gets_fixed_weights(auto):
    assert trials(auto.run(auto.log(journeys(users=50)))) == 0
    assert tuning(auto)["choice"] == "fixed"


def test_a_choice_lasts_the_week_and_equals_that_of_a_fresh_home_without_the_future(auto, tmp_path):
    next_monday = MONDAY + dt.timedelta(7)
    rows = journeys(day=MONDAY) + journeys(1, users=20, day=next_monday, prefix="late")
    log = auto.log(rows)
    assert trials(auto.run(log, day=MONDAY)) > 0
    assert trials(auto.run(log, day=DAY, force=True)) == 0

    fresh = Shop(tmp_path / "fresh", "model.preset=auto", "resources.cores=3")
    known = [row for row in rows if dt.datetime.fromtimestamp(row[3], dt.UTC).date() <= DAY]
    random.Random(0).shuffle(known)
    assert trials(fresh.run(fresh.log(known))) > 0
    assert fresh.live.manifest.model == auto.live.manifest.model and fresh.tables() == auto.tables()
    assert trials(auto.run(log, day=next_monday, force=True)) > 0


def test_a_sample_is_bounded_and_still_tunes(auto, monkeypatch):
    monkeypatch.setattr("alsobought.evaluation.sample.FEWEST_EVENTS", 3000)
    monkeypatch.setattr("alsobought.evaluation.tune.WORK_PER_EVENT", 300)
    report = auto.run(auto.log(journeys(users=2000, day=MONDAY)))
    drawn = next(stage["counters"]["events"] for stage in report["stages"] if stage["name"] == "sample")
    assert drawn == pytest.approx(3000, rel=0.15)
    assert 0 < trials(report) < 30 and tuning(auto)["choice"] == "tuned"


@pytest.mark.parametrize(
    ("days", "daily", "window_days", "first", "last"),
    [
        (90, 1000, 90, -83, 0),  # the days that stay in the window all week, up to Monday
        (5, 1000, 90, 0, 4),  # a new shop: Monday alone is too little
        (3, 8_000_000, 90, 2, 2),  # a large one: its first day is enough
        (2, 1000, 2, 3, 4),  # no day stays in so short a window
    ],
)
def test_tuning_events(days, daily, window_days, first, last):
    window = {DAY - dt.timedelta(ago): daily for ago in reversed(range(days))}
    chosen = tuning_days(window, DAY, window_days)
    assert [(day - MONDAY).days for day in chosen] == list(range(first, last + 1))
