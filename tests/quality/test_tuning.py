import datetime as dt
import random
from statistics import fmean

import polars as pl
import pytest
from habits import habits, learn_quickly
from journeys import journeys
from shops import DAY, Shop, noon

from alsobought import Recommender
from alsobought.evaluation import holdout, weighing
from alsobought.evaluation.tune import tuning_days
from alsobought.models.presets import VARIATIONS
from alsobought.settings.model import ModelSettings
from alsobought_mr.events import CLICK

MONDAY = dt.date(2024, 2, 26)


@pytest.fixture
def auto(tmp_path):
    return Shop(tmp_path, "model.preset=auto")


def queries(report):
    return next(stage["counters"]["queries"] for stage in report["stages"] if stage["name"] == "tune")


def test_it_finds_what_classic_misses_and_leaves_set_keys_alone(auto):
    assert queries(auto.run(auto.log(journeys()), "model.shrinkage=7")) == 0
    ndcg = {row["model"]: row for row in auto.live.manifest.quality["evaluation"] if row["metric"] == "ndcg"}
    assert ndcg["model"]["low"] > ndcg["classic"]["high"]
    assert auto.live.manifest.model.shrinkage == 7


def test_without_a_ranker_a_score_is_the_share_of_the_votes_stored_or_not(auto):
    auto.run(auto.log(journeys(users=100)), "model.exclude=none", "model.top_n=3")
    recommender = Recommender(auto.settings())
    for user, stored in list(auto.lists("recommendations").items())[:10]:
        listed = recommender.recommend(user, 200)["items"]
        scores = [item["score"] for item in listed if item["source"] == "cf"]
        assert scores[:3] == pytest.approx([score for _, score in stored], abs=1e-5)
        assert sum(scores) == pytest.approx(1, abs=1e-3)


def test_a_ranker_lasts_the_week_and_its_successor_hardly_changes_idle_customers_lists(
    auto, tmp_path, monkeypatch
):
    learn_quickly(monkeypatch)
    next_monday = MONDAY + dt.timedelta(7)
    rows = habits(users=600, day=MONDAY, days=6)
    late = [(f"late{user}", *rest) for user, *rest in habits(1, users=20, day=next_monday, days=7)]
    log = auto.log(rows + late)
    assert queries(auto.run(log, day=MONDAY)) > 0
    assert queries(auto.run(log, day=DAY, force=True)) == 0

    fresh = Shop(tmp_path / "fresh", "model.preset=auto", "resources.cores=3")
    random.Random(0).shuffle(rows := [row for row in rows + late if row[3] < noon(DAY) + 3600])
    assert queries(fresh.run(fresh.log(rows), day=DAY, force=True)) > 0
    assert fresh.live.manifest.model == auto.live.manifest.model and fresh.tables() == auto.tables()

    assert queries(auto.run(log, day=next_monday - dt.timedelta(1), force=True)) == 0
    before = auto.lists("recommendations")
    assert queries(auto.run(log, day=next_monday, force=True)) > 0
    after = auto.lists("recommendations")
    assert fmean(len(dict(before[user]).keys() & dict(after[user])) for user in before) > 9
    assert 0.5 < fmean(after[user][0][1] / before[user][0][1] for user in before) < 2


def browsing(*, returns):
    """Each user clicks five items of one aisle, a day apart. The sixth is one of those, or another of the aisle."""
    rng, rows = random.Random(0), []
    for user in range(400):
        *items, last = rng.sample(range(user % 8 * 12, user % 8 * 12 + 12), 6)
        for ago, item in enumerate([rng.choice(items) if returns else last, *items]):
            rows.append((f"u{user}", f"i{item}", "click", noon(MONDAY) - 86_400 * ago))
    return rows


def test_without_a_ranker_the_weights_still_follow_the_shop_and_yield_to_settings(auto):
    auto.run(log := auto.log(browsing(returns=False)), "model.ranker=false")
    assert "own-items-last" in auto.live.manifest.quality["tuning"]["weights"]
    assert auto.live.manifest.model.own_vote < 1
    reserved = holdout.lots(pl.Series([f"u{user}" for user in range(400)])) % 4 == 0
    assert auto.live.manifest.quality["holdout"]["users"] == reserved.sum()

    auto.run(log, "model.ranker=false", "model.own_vote=3", force=True)
    assert auto.live.manifest.model.own_vote == 3
    assert "own-items-last" not in auto.live.manifest.quality["tuning"]["weights"]


@pytest.mark.parametrize(
    ("rows", "taken", "refused"),
    [
        (browsing(returns=True), {"own-items-first"}, {"own-items-last"}),
        (journeys(), set(), {"any-order", "lasting-tastes"}),
        (browsing(returns=True)[:600], set(), set(VARIATIONS)),
    ],
)
def test_a_variation_is_taken_only_where_the_events_show_a_gain(rows, taken, refused):
    events = pl.DataFrame(rows, schema=["user", "item", "behaviour", "time"], orient="row")
    events = events.with_columns(pl.lit(CLICK, pl.UInt8).alias("behaviour"), pl.col("time") * 10**6)
    chosen = set(weighing.choose(events, ModelSettings(), threads=1))
    assert taken <= chosen and not refused & chosen


def test_a_sample_is_bounded(auto, monkeypatch):
    monkeypatch.setattr("alsobought.evaluation.sample.FEWEST_EVENTS", 3000)
    report = auto.run(auto.log(journeys(users=2000, day=MONDAY)))
    drawn = next(stage["counters"]["events"] for stage in report["stages"] if stage["name"] == "sample")
    assert drawn == pytest.approx(3000, rel=0.15)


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
