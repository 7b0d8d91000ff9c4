import json
import os
import random
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from journeys import journeys
from shops import DAY, noon, random_rows

from alsobought.evaluation import holdout, metrics
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.split import splits
from alsobought.models import presets
from alsobought.settings.model import ModelSettings

RANX = """
import json, sys, ranx
wanted, listed = json.load(sys.stdin)
found = ranx.evaluate(ranx.Qrels(wanted), ranx.Run(listed), ["ndcg@10", "recall@10", "hit_rate@10"], threads=1)
print(json.dumps(list(found.values())))
"""


def events_of(rows):
    return pl.DataFrame(rows, schema=["user", "item", "behaviour", "time"], orient="row").with_columns(
        pl.col("behaviour").cast(pl.Enum(["click", "fav", "cart", "buy"])).to_physical(),
        pl.col("time") * 10**6,
    )


def figure(shop, model, metric):
    rows = shop.live.manifest.quality["evaluation"]
    return next(row for row in rows if (row["model"], row["metric"]) == (model, metric))


def test_metrics_agree_with_ranx(tmp_path):
    rng = random.Random(0)
    wanted = [rng.sample(range(40), rng.randint(1, 15)) for _ in range(60)]
    listed = [rng.sample(range(40), rng.randint(1, 10)) for _ in wanted]
    hits = metrics.Hits(
        np.array([row + [-1] * (10 - len(row)) for row in listed]),
        np.repeat(np.arange(len(wanted)), list(map(len, wanted))),
        np.concatenate(wanted),
    )
    given = [
        {f"u{user}": {f"i{item}": 1 for item in row} for user, row in enumerate(wanted)},
        {
            f"u{user}": {f"i{item}": 10.0 - at for at, item in enumerate(row)}
            for user, row in enumerate(listed)
        },
    ]
    # Compiling ranx takes a minute, and importing it makes folders in the home.
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)}
    theirs = subprocess.check_output(
        [sys.executable, "-c", RANX], input=json.dumps(given), text=True, env=env
    )
    assert [hits.ndcg().mean(), hits.recall().mean(), hits.hit_rate().mean()] == pytest.approx(
        json.loads(theirs)
    )


def test_coverage_and_popularity_bias_by_hand():
    lists = np.array([[0, 1], [0, -1], [-1, -1]])
    assert metrics.coverage(lists, 5).value == 2 / 5
    bias = metrics.popularity_bias(lists, np.array([1, 2]), users_of=np.array([9, 3, 1, 1, 1]))
    assert bias.value == pytest.approx((6 + 9) / 2 / 2)


def test_intervals_hold_the_true_mean_nineteen_times_in_twenty():
    estimates = map(metrics.Estimate.of, np.random.default_rng(0).random((2000, 400)) < 0.2)
    assert np.mean([each.low < 0.2 < each.high for each in estimates]) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    "model",
    [
        {"preset": "classic"},
        {"preset": "classic", "similarity": "llr", "exclude": "bought", "sample_share": 0.8},
        {"preset": "classic", "algorithm": "user", "max_users_per_item": 9, "sample_share": 0.6},
        {"half_life_days": 1, "trend_boost": 0.5, "max_items_per_user": 6, "neighbours": 25},
    ],
)
def test_evaluation_sees_the_lists_that_a_run_on_the_past_would_publish(shop, model):
    rows, settings = random_rows(1, count=900, days=5), ModelSettings(**model)
    values = presets.resolve(settings, presets.FIXED if settings.preset == "auto" else presets.CLASSIC)
    split = next(splits(events_of(rows), threads=3))
    asked = holdout.of_users(split, values).among(True, 1000)
    past = [row for row in rows if row[3] * 10**6 < split.cut]
    shop.run(shop.log(past), *(f"model.{key}={value}" for key, value in {"preset": "auto", **model}.items()))
    backtest, published = Backtest(split, asked), shop.lists("recommendations")
    assert backtest.users > 20
    for user, row in zip(
        asked.targets["user"].unique(maintain_order=True), backtest.recommend(values, 10), strict=True
    ):
        assert backtest.item_id.gather(row[row >= 0]).to_list() == [
            item for item, _ in published.get(user, [])
        ]


@pytest.mark.parametrize("preset", ["classic", "auto"])
def test_held_out_events_do_not_leak_into_training(shop, preset):
    """Only the held-out day ties each club's item to its prize, so only a model that saw that day can hit."""
    rows = []
    for club in range(30):
        rows.append((f"loner{club}", f"prize{club}", "buy", noon() - 86_400))
        for member in (f"u{club}-{number}" for number in range(10)):
            rows += [(member, f"{kind}{club}", "buy", noon() - 86_400) for kind in ("hat", "scarf")]
            rows.append((member, f"prize{club}", "buy", noon()))
    shop.run(shop.log(rows), f"model.preset={preset}")
    assert shop.live.manifest.quality["holdout"]["users"] > 50
    assert [figure(shop, model, "hit_rate")["value"] for model in ("model", "classic", "popular")] == [
        0,
        0,
        0,
    ]
    assert "prize0" in dict(shop.lists("neighbours")["hat0"])


def test_users_who_never_return_are_judged_on_the_rest_of_their_basket(shop):
    rows = [
        (f"b{n}", f"{kind}{n % 20}", "buy", noon() + n) for n in range(400) for kind in ("pasta", "sauce")
    ]
    shop.run(shop.log(rows))
    assert shop.live.manifest.quality["holdout"]["carts"]
    assert figure(shop, "model", "ndcg")["value"] == 1 > figure(shop, "popular", "ndcg")["high"]


def test_the_command_shows_the_live_figures_and_tries_other_settings_without_publishing(shop):
    report = shop.run(shop.log(journeys()))
    counters = next(stage["counters"] for stage in report["stages"] if stage["name"] == "evaluate")
    shown = shop.cli("evaluate").stdout
    assert report["generation"] in shown and f"{counters['model_ndcg']:.4f} (" in shown
    tried = json.loads(shop.cli("evaluate", "--json", "--set", "model.backward_weight=0").stdout)
    assert (tried["generation"], tried["day"]) == (None, str(DAY))
    assert tried["evaluation"][0]["low"] > counters["model_ndcg_high"]
    assert shop.live.id == report["generation"]
