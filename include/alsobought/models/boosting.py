"""Fit a ranker's blend, or grow its trees. Only this needs XGBoost.

Both learn to give each query's chosen candidates a large share of its odds. They return what `Trees.of` reads.
"""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from alsobought_mr.kernels.ranking import DEPTH, NODES
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.ranker import Trees
from alsobought_mr.ranking.sources import Sources
from alsobought_mr.records import arrays

THINNING = 4
"""Training keeps one in so many of the candidates that were not chosen, and that one stands for them all."""
BLENDED = ("votes", "events")
OPTIONAL = ("two_hop_votes", "linear", "embedding_match", "category_lift", "parent_lift")
"""These cost time in every request. One that hardly helps is left out, and so is its source."""
SOURCE_OF = {"two_hop_votes": "two_hop", "linear": "linear"}
LEAST_WEIGHT, FEWEST_SPLITS = 0.2, 12
PENALTY, NEWTON_STEPS = 1, 8
TREES = 40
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
    """Each of FEATURES has a row, and each candidate a column."""
    sizes: np.ndarray
    """The number of each query's candidates."""
    wanted: np.ndarray
    """It is 0 for a candidate that was not chosen."""

    @classmethod
    def drawn(
        cls, features: np.ndarray, *, sizes: np.ndarray, labels: np.ndarray, queries: np.ndarray
    ) -> Self:
        """Take the marked `queries`. Each counts by the root of its labels, so that large baskets do not decide."""
        owner = np.repeat(np.arange(len(sizes)), sizes)
        kept = queries[owner] & ((labels > 0) | (np.arange(len(labels)) % THINNING == 0))
        wanted = labels / np.sqrt(np.maximum(np.bincount(owner, labels), 1))[owner]
        return cls(features[:, kept], np.bincount(owner[kept], minlength=len(sizes))[queries], wanted[kept])

    @classmethod
    def joined(cls, sets: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*sets, strict=True)))

    def rows(self, names: Sequence[str]) -> np.ndarray:
        return self.features[[[*FEATURES].index(name) for name in names]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, arrays.offsets(self.sizes)[:-1], axis=-1)

    def odds(self, model: dict[str, Any]) -> np.ndarray:
        trees = Trees.of(model)
        return trees.odds(self.rows(trees.features)) * np.where(self.wanted > 0, 1, THINNING)

    def expected(self, odds: np.ndarray) -> np.ndarray:
        """Share out what each query wanted by its candidates' odds."""
        return odds * np.repeat(self.sums(self.wanted) / self.sums(odds), self.sizes)


def blend(sets: Sequence[TrainingSet], *, sources: Sources) -> dict[str, Any]:
    """Weigh a few features, by a conditional logit model."""
    examples, names = TrainingSet.joined(sets), [*BLENDED, *OPTIONAL]
    while True:
        weights = _fitted(examples, names)
        if not (weak := {name for name in OPTIONAL if weights.get(name, np.inf) < LEAST_WEIGHT}):
            break
        names = [name for name in names if name not in weak]
    return of_weights(weights, sources=_needed(sources, features=names))


def _needed(sources: Sources, *, features: Collection[str]) -> Sources:
    unused = {source for name, source in SOURCE_OF.items() if name not in features}
    return {name: most for name, most in sources.items() if name not in unused}


def of_weights(weights: dict[str, float], *, sources: Sources) -> dict[str, Any]:
    """Return a blend, which is a model with no trees."""
    return {"sources": sources, "blend": weights, "split": [], "threshold": [], "leaf": []}


def _fitted(examples: TrainingSet, names: list[str]) -> dict[str, float]:
    """This is Newton's method. `einsum` adds in one order on any number of cores, as a matrix product may not."""
    values, prior = examples.rows(names).astype(np.float64), examples.odds(of_weights({}, sources={}))
    values /= 1 + values
    weights, mass = np.zeros(len(names)), examples.sums(examples.wanted)
    for _ in range(NEWTON_STEPS):
        expected = examples.expected(prior * np.exp(np.einsum("f,fc->c", weights, values)))
        means = examples.sums(weighed := values * expected)
        curvature = np.einsum("fc,gc->fg", weighed, values) - np.einsum("fq,gq->fg", means / mass, means)
        slope = np.einsum("fc,c->f", values, examples.wanted - expected) - PENALTY * weights
        step = np.linalg.solve(curvature + PENALTY * np.eye(len(names)), slope)
        weights += step / max(1, np.abs(step).max() / 3)  # A long step could overshoot.
        if np.abs(step).max() < 0.01:
            break
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def grow(sets: Sequence[TrainingSet], earlier: dict[str, Any]) -> dict[str, Any]:
    """Grow trees in place of an earlier blend or earlier trees, without the OPTIONAL features that those hardly use."""
    import xgboost  # It takes a second to load, which only a day that trains should pay.

    examples = TrainingSet.joined(sets)
    splits = Counter(name for tree in earlier["split"] for name in tree)
    unused = {name for name in OPTIONAL if name not in earlier["blend"] and splits[name] < FEWEST_SPLITS}
    names = [name for name in FEATURES if name not in unused]
    start = of_weights({}, sources=_needed(earlier["sources"], features=names))
    prior, wanted = examples.odds(start), examples.wanted

    def slopes(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        expected = examples.expected(prior * np.exp(scores, dtype=np.float64))
        # The true curvature is tiny where a wanted item scores low, which would make the first steps too long.
        return expected - wanted, np.maximum(expected, (expected + wanted) / 2)

    data = xgboost.QuantileDMatrix(examples.rows(names).T, max_bin=OPTIONS["max_bin"], nthread=1)
    rising = tuple(int(FEATURES[name].rising) for name in names)
    booster = xgboost.train(OPTIONS | {"monotone_constraints": rising}, data, TREES, obj=slopes)
    return start | plain(booster, names)


def plain(booster: Any, names: Sequence[str]) -> dict[str, Any]:
    """Write the trees down. A branch that ends early is filled out with copies of its leaf."""
    trees: dict[str, Any] = {"split": [], "threshold": [], "leaf": []}
    for dump in booster.get_dump(dump_format="json"):
        nodes = [json.loads(dump)]
        for at in range(NODES):
            nodes += nodes[at].get("children", [nodes[at]] * 2)
        inner, leaves = nodes[:NODES], nodes[NODES:]
        trees["split"].append([names[int(node.get("split", "f0")[1:])] for node in inner])
        trees["threshold"].append([node.get("split_condition", 0) for node in inner])
        trees["leaf"].append([node["leaf"] for node in leaves])
    return trees
