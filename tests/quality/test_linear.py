"""The linear model and the features from the catalogue, against answers that are worked out another way."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from alsobought.evaluation import holdout, learning
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.split import Split
from alsobought.models import linear
from alsobought.models.presets import FIXED, resolve
from alsobought.settings.model import ModelSettings
from alsobought_mr.events import BUY
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.weights import DAY
from alsobought_mr.ranking.linear import lists_of
from alsobought_mr.ranking.ranker import USERS

PARAMETERS = replace(resolve(ModelSettings(), FIXED), now=100 * DAY)


def frame(rows):
    events = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    return events.select("user", "item", behaviour=pl.lit(BUY, pl.UInt8), time=pl.col("time") * DAY)


def fitted(rows):
    return linear.fit(Histories.of(frame(rows), cap=2), PARAMETERS)


def baskets(users=200, items=12):
    rng = random.Random(0)
    return [(f"u{user}", f"i{item}", 100) for user in range(users) for item in rng.sample(range(items), 4)]


def test_the_order_of_the_users_changes_no_weight():
    rng = random.Random(0)
    rows = [(user, item, rng.randrange(70, 101)) for user, item, _ in baskets(users=8_000, items=100)]
    rows += [(f"u{user}", f"i{user % 3}", 99) for user in range(8_000)]
    assert fitted(rows) == fitted(rng.sample(rows, len(rows)))


def test_its_weights_are_those_of_a_ridge_regression_of_each_item_on_the_others():
    model = fitted(rows := baskets())
    ids, had = model["ids"], {row[:2] for row in rows}
    matrix = np.array([[(f"u{user}", item) in had for item in ids] for user in range(200)], float)
    penalty, expected = linear.PENALTY * matrix.sum(0).mean(), np.zeros((12, 12))
    for item in range(12):
        others = np.delete(matrix, item, axis=1)
        solved = np.linalg.solve(others.T @ others + penalty * np.eye(11), others.T @ matrix[:, item])
        expected[:, item] = np.insert(solved, item, 0)
    found = lists_of(model, numbers=np.arange(12, dtype=np.int32), items=12).votes.reshape(12, 12)
    assert found == pytest.approx(expected / expected.max(), abs=1e-3)


def test_an_items_regulars_make_it_no_trend():
    def weights(rows):
        model = fitted(rows)
        votes = lists_of(model, numbers=np.arange(12, dtype=np.int32), items=12).votes.reshape(12, 12)
        return dict(zip(model["ids"], votes.sum(0), strict=True))

    buyers = [row for row in baskets() if row[1] == "i0"]
    plain, repeated = weights(baskets()), weights(baskets() + [(*row[:2], 99) for row in buyers[::2]])
    share = len(buyers[1::2]) / len(buyers)
    assert repeated["i0"] / repeated["i1"] == pytest.approx(share**0.5 * plain["i0"] / plain["i1"], rel=0.01)


def test_it_knows_nothing_of_an_item_with_few_users_or_of_the_order_of_lines():
    rows = baskets()
    rare = [(f"u{user}", "rare", 100) for user in range(linear.FEWEST_USERS - 1)]
    assert fitted(rare + rows[::-1]) == fitted(rows)
    assert fitted(rare)["ids"] == []


def test_a_categorys_lift_is_its_share_of_the_history_over_its_share_of_the_shop():
    had = {"ann": ["tea", "mate", "cola", "soap"], "bob": ["soap", "tea"], "cat": ["soap", "coffee"]}
    rows = [(user, item, 1) for user, items in had.items() for item in items] + [("ann", "coffee", 2)]
    categories = {
        "tea": "Drinks > Hot",
        "mate": "Drinks > Hot",
        "coffee": "Drinks > Hot",
        "cola": "Drinks > Cold",
    }
    products = pl.DataFrame({"id": categories.keys(), "category": categories.values()})
    parents = products.select("id", parent=pl.lit(None, pl.String))
    catalogue = SimpleNamespace(frame=lambda: products, parents=lambda: parents)
    split = Split(frame(rows), cut=2 * DAY, threads=1, catalogue=catalogue)
    parameters = replace(PARAMETERS, exclude="none")
    backtest = Backtest(split, holdout.of_kind(USERS, split, parameters).among(True, 1))
    [found] = backtest.candidates(parameters, sources={}, features=[])
    names = backtest.item_id.gather(split.fit(parameters).position[found.number])
    lifts = dict(zip(names, found.features(["category_lift", "parent_lift"]).T, strict=True))
    assert lifts["cola"] == pytest.approx([(1 / 4) / (1 / 8), (3 / 4) / (5 / 8)], rel=0.03)
    assert lifts["soap"] == pytest.approx([(1 / 4) / (3 / 8)] * 2, rel=0.03)


def test_the_blend_serves_tastes_that_lie_past_the_cap(monkeypatch):
    """Each day a user buys an item of their own aisle, and then one at random, which alone is within the cap."""
    rng = random.Random(0)
    rows = [
        (f"u{user}", item, day + later)
        for user in range(300)
        for day in range(0, 20, 2)
        for later, item in enumerate([f"i{user % 5}-{rng.randrange(20)}", f"any{rng.randrange(60)}"])
    ]
    monkeypatch.setattr(learning, "MOST_PERIODS", 1)
    monkeypatch.setattr("alsobought.evaluation.examples.FEWEST_QUERIES", 100)
    learned = learning.learn(frame(rows), replace(PARAMETERS, max_items_per_user=1), threads=1)[USERS]
    assert learned.trees["leaf"] == []
    assert learned.ranked > 0.06  # Ten items at random score about half of that.
