"""Grow the ranker's trees with XGBoost, and write them down plainly. Nothing else needs that library."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from alsobought_mr.kernels.ranking import DEPTH, NODES
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.ranker import prior_odds
from alsobought_mr.records import arrays

TREES = 40
LINEAR_SHARE = 0.5
OPTIONS: dict[str, Any] = {
    "max_depth": DEPTH,
    "learning_rate": 0.3,
    "reg_lambda": 50,
    "min_child_weight": 5,
    "max_bin": 64,
    "base_score": 0,
    "nthread": 1,  # More threads would add up floats in another order, and so grow other trees.
}


class TrainingSet(NamedTuple):
    features: np.ndarray
    """Each candidate has a row, with all FEATURES."""
    sizes: np.ndarray
    """The number of each query's candidates."""
    labels: np.ndarray
    """It is 0 for a candidate that was not chosen."""


def grow(sets: Sequence[TrainingSet], *, sources: list[str]) -> dict[str, Any]:
    """Learn to give each query's chosen candidates a large share of its odds.

    A query with many answers counts by the root of their labels, so that large baskets do not decide all.
    """
    import xgboost  # It takes a second to load, which only a day that trains should pay.

    features, sizes, labels = map(np.concatenate, zip(*sets, strict=True))
    starts = arrays.offsets(sizes)[:-1]
    wanted = labels / np.repeat(np.sqrt(np.maximum(np.add.reduceat(labels, starts), 1)), sizes)
    weight = np.add.reduceat(wanted, starts)

    votes, linear = (features[:, [*FEATURES].index(name)] for name in ("votes", "linear"))

    def likelihood(share: float) -> float:
        odds = prior_odds(votes, linear, linear_share=share).astype(np.float64)
        return (wanted * np.log(odds / np.repeat(np.add.reduceat(odds, starts), sizes))).sum()

    # Where the linear model adds nothing to the votes, the trees do without it, and no request pays for it.
    share = max((0, LINEAR_SHARE), key=likelihood)
    if not share:
        sources, linear[:] = [name for name in sources if name != "linear"], 0
    prior = prior_odds(votes, linear, linear_share=share)

    def slopes(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        odds = prior * np.exp(scores, dtype=np.float64)
        expected = odds * np.repeat(weight / np.add.reduceat(odds, starts), sizes)
        # The true curvature is tiny where a wanted item scores low, which would make the first steps too long.
        return expected - wanted, np.maximum(expected, (expected + wanted) / 2)

    data = xgboost.QuantileDMatrix(features, max_bin=OPTIONS["max_bin"], nthread=1)
    rising = tuple(int(each.rising) for each in FEATURES.values())
    booster = xgboost.train(OPTIONS | {"monotone_constraints": rising}, data, TREES, obj=slopes)
    return plain(booster, sources=sources) | {"linear_share": share}


def no_trees(*, sources: list[str]) -> dict[str, Any]:
    """Return a model that goes by the prior odds alone."""
    empty: dict[str, Any] = {name: [] for name in ("features", "split", "threshold", "leaf")}
    return {"sources": sources, "linear_share": LINEAR_SHARE, **empty}


def plain(booster: Any, *, sources: list[str]) -> dict[str, Any]:
    """Return what `Trees.of` reads. A branch that ends early is filled out with copies of its leaf."""
    trees: dict[str, Any] = {"split": [], "threshold": [], "leaf": []}
    for dump in booster.get_dump(dump_format="json"):
        nodes = [json.loads(dump)]
        for at in range(NODES):
            nodes += nodes[at].get("children", [nodes[at]] * 2)
        inner, leaves = nodes[:NODES], nodes[NODES:]
        trees["split"].append([[*FEATURES][int(node.get("split", "f0")[1:])] for node in inner])
        trees["threshold"].append([node.get("split_condition", 0) for node in inner])
        trees["leaf"].append([node["leaf"] for node in leaves])
    return {"sources": sources, "features": sorted(set().union(*trees["split"])), **trees}
