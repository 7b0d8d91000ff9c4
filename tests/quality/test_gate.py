import datetime as dt

import pytest
from journeys import journeys
from serving_kit import Publisher
from shops import DAY, noon

from alsobought.core.errors import Refusal
from alsobought.pipeline.judging import evaluate

LATER = DAY + dt.timedelta(6)


def test_logs_that_ruin_the_model_are_stopped_unless_forced(shop):
    first = shop.run(shop.log(journeys()))
    scrambled = shop.log(journeys(1, day=LATER, prefix="v", aimless=True), "later.csv")
    with pytest.raises(Refusal, match=r"NDCG@10 is 0\.0.* live generation had 0\.[1-9].*--force"):
        shop.run(scrambled)
    assert shop.live.id == first["generation"]
    shop.run(scrambled, force=True)
    assert shop.live.day == LATER and "force" in shop.live.manifest.quality["gate"]


def test_ordinary_new_days_pass(shop):
    shop.run(shop.log(journeys()))
    shop.run(shop.log(journeys(1, day=LATER, prefix="v"), "later.csv"))
    assert shop.live.manifest.quality["gate"].startswith("Passed")


def test_settings_that_ruin_the_model_are_stopped_unless_the_check_is_off(shop):
    log, poor = shop.log(journeys()), ("model.min_similarity=0.6", "quality.min_coverage_share=0")
    shop.run(log)
    with pytest.raises(Refusal, match="where the live model now has"):
        shop.run(log, *poor)
    assert shop.run(log, *poor, "quality.min_ndcg_share=0")["generation"] == shop.live.id


def test_a_collapse_of_coverage_is_stopped(shop):
    shop.run(shop.log(journeys()))
    loners = [(f"v{n}", f"own{n}", "click", noon(LATER)) for n in range(12_000)]
    with pytest.raises(Refusal, match="coverage collapsed: the share of users with recommendations fell"):
        shop.run(shop.log(loners, "later.csv"))


def test_ordinary_changes_of_model_pass(shop):
    log = shop.log(journeys())
    for change in ("preset=auto", "preset=classic", "similarity=jaccard", "algorithm=user", "top_n=1"):
        assert shop.run(log, f"model.{change}")["generation"] == shop.live.id


def test_an_earlier_day_is_not_judged(shop):
    shop.run(shop.log(journeys(day=LATER)))
    report = shop.run(shop.log(journeys(1, prefix="v", aimless=True), "earlier.csv"))
    assert (report["day"], shop.live.day) == (str(DAY), LATER)


def test_a_sealed_generation_can_be_judged_again(shop):
    """Someone may clear that task in Airflow while a later one is being retried."""
    run = Publisher(shop).build("u1:A,B; u2:A")
    first = run.result(evaluate).quality["coverage"]
    assert run.do(evaluate).quality["coverage"] == first
    assert first == {"users_with_list": 0.5, "items_with_list": 1, "items_recommended": 1}
