"""A robot changes nothing in training or evaluation, so each case is compared with the same shop without it."""

import datetime as dt

import pytest
from habits import learn_quickly
from journeys import ITEMS, journeys
from shops import DAY, Shop, noon

from alsobought.core.errors import Refusal

MONDAY = dt.date(2024, 2, 26)


def crawl(clicks, day=DAY):
    """A crawler's clicks in the hour after the shop's last event. No two are the same."""
    return [
        ("crawler", f"i{(n + n // 3600) % ITEMS}", "click", noon(day) + 1 + n % 3600) for n in range(clicks)
    ]


def sample_counters(report):
    return next(stage["counters"] for stage in report["stages"] if stage["name"] == "sample")


@pytest.mark.parametrize(
    ("clicks", "files", "full_sample", "day"),
    [
        (500_000, 1, 500_000, DAY),
        (3000, 20, 6500, DAY),  # The shop alone needs no sampling, and no file shows the robot.
        (3000, 1, 4000, MONDAY),  # The shop is sampled, and the robot is among the days trained on.
    ],
)
def test_a_crawler_changes_neither_the_choice_nor_the_figures(
    tmp_path, monkeypatch, clicks, files, full_sample, day
):
    monkeypatch.setattr("alsobought.evaluation.sample.FEWEST_EVENTS", full_sample)
    learn_quickly(monkeypatch)
    plain, crawled = (Shop(tmp_path / name, "model.preset=auto") for name in ("plain", "crawled"))
    rows = journeys(users=1000, day=MONDAY) + journeys(1, users=20, days=2, prefix="late")
    plain.run(plain.log(rows))
    for file in range(files):
        crawled.log(crawl(clicks, day)[file::files], f"crawl-{file}.csv")
    report = crawled.run(crawled.log(rows).parent)

    assert plain.live.manifest.quality["tuning"]["day"] == str(MONDAY)
    for figures in ("tuning", "holdout", "evaluation"):
        assert crawled.live.manifest.quality[figures] == plain.live.manifest.quality[figures]
    assert crawled.live.manifest.model == plain.live.manifest.model
    assert sample_counters(report)["robot_events"] == clicks


def test_a_crawler_does_not_switch_the_gate_off(shop):
    later = DAY + dt.timedelta(6)
    shop.run(shop.log(journeys()))
    scrambled = journeys(1, day=later, prefix="v", aimless=True)
    with pytest.raises(Refusal, match=r"NDCG@10 is 0\.0"):
        shop.run(shop.log(scrambled + crawl(3000, later), "later.csv"))


def test_a_wholesaler_is_no_robot(shop):
    orders = [
        ("wholesaler", f"i{line}", "buy", noon() - 86_400 * ago + line)
        for ago in range(6)
        for line in range(1000)
    ]
    rows = journeys() + orders
    assert sample_counters(shop.run(shop.log(rows)))["events"] == len(rows)


def test_a_shop_of_robots_alone_still_gets_a_model(shop):
    assert shop.run(shop.log(crawl(3000)), "model.preset=auto")["generation"] == shop.live.id
