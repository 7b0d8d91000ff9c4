"""Grow the ranker's trees with XGBoost, and write them down plainly. Nothing else needs that library."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from alsobought_mr.kernels.ranking import DEPTH, FEATURES, NODES, TRAITS, VOTES
from alsobought_mr.model.ranker import prior_odds
from alsobought_mr.records import arrays

TREES = 40
RISING = (*TRAITS, "taste")
"""More of these may only raise a score. Trees could otherwise tell single items apart by their traits,
and would learn which of them happened to sell in one week."""
OPTIONS: dict[str, Any] = {
    "monotone_constraints": tuple(int(name in RISING) for name in FEATURES),
    "max_depth": DEPTH,
    "learning_rate": 0.3,
    "reg_lambda": 50,
    "min_child_weight": 5,
    "max_bin": 64,
    "base_score": 0,
    "nthread": 1,  # More threads would add up floats in another order, and so grow other trees.
}


class Practice(NamedTuple):
    features: np.ndarray
    """Each candidate has a row."""
    sizes: np.ndarray
    """The number of each question's candidates."""
    worth: np.ndarray
    """It is 0 for a candidate that was not chosen."""


def grow(practice: Sequence[Practice]) -> dict[str, Any]:
    """Learn to give each question's chosen candidates a large share of its odds.

    A question with many answers counts by the root of their worth, so that large baskets do not decide all.
    """
    import xgboost  # It takes a second to load, which only a day that trains should pay.

    features, sizes, worth = map(np.concatenate, zip(*practice, strict=True))
    prior = prior_odds(features[:, VOTES])
    starts = arrays.offsets(sizes)[:-1]
    wanted = worth / np.repeat(np.sqrt(np.maximum(np.add.reduceat(worth, starts), 1)), sizes)
    weight = np.add.reduceat(wanted, starts)

    def slopes(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        odds = prior * np.exp(scores, dtype=np.float64)
        expected = odds * np.repeat(weight / np.add.reduceat(odds, starts), sizes)
        # The true curvature is tiny where a wanted item scores low, which would make the first steps too long.
        return expected - wanted, np.maximum(expected, (expected + wanted) / 2)

    data = xgboost.QuantileDMatrix(features, max_bin=OPTIONS["max_bin"], nthread=1)
    booster = xgboost.train(OPTIONS, data, TREES, obj=slopes)
    return plain(booster)


def plain(booster: Any) -> dict[str, Any]:
    """Return what `Trees.of` reads. A branch that ends early is filled out with copies of its leaf."""
    trees: dict[str, Any] = {"feature": [], "threshold": [], "leaf": []}
    for dump in booster.get_dump(dump_format="json"):
        nodes = [json.loads(dump)]
        for at in range(NODES):
            nodes += nodes[at].get("children", [nodes[at]] * 2)
        inner, leaves = nodes[:NODES], nodes[NODES:]
        trees["feature"].append([FEATURES[int(node.get("split", "f0")[1:])] for node in inner])
        trees["threshold"].append([node.get("split_condition", 0) for node in inner])
        trees["leaf"].append([node["leaf"] for node in leaves])
    return trees
