"""One period's queries with their candidates, from which a ranker learns and by which it is judged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from alsobought.evaluation import holdout
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import DEPTH, Hits, padded
from alsobought.evaluation.split import Split
from alsobought.models.boosting import TrainingSet
from alsobought_mr.events import BUY
from alsobought_mr.kernels.ranking import best_first
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.ranker import BUY_AGAIN, Trees
from alsobought_mr.ranking.sources import Sources, all_sources
from alsobought_mr.records import arrays

FEWEST_QUERIES = 200
"""A period counts only if so many of its queries can be learned from."""
OTHER_LABEL = 0.25
"""A click, a favourite or a cart is worth this share of a purchase."""


@dataclass(frozen=True, kw_only=True)
class Examples:
    """A query keeps its candidates only if one of them was chosen, since no order of the others scores."""

    sources: Sources
    lots: np.ndarray
    """Each target's person."""
    targets: tuple[np.ndarray, np.ndarray]
    sizes: np.ndarray
    number: np.ndarray
    features: np.ndarray
    """Each of FEATURES has a row."""
    training: TrainingSet
    """It leaves out the people who are reserved."""
    unranked: Hits

    @classmethod
    def of(cls, kind: str, split: Split, parameters: Parameters) -> Self | None:
        asked = holdout.of_kind(kind, split, parameters).among(True, holdout.MOST_QUERIES)
        if asked.users < FEWEST_QUERIES:
            return None
        backtest, fit = Backtest(split, asked), split.fit(parameters)
        sources = {} if kind == BUY_AGAIN else all_sources()
        targets = backtest.target_user, fit.number[backtest.target_item]
        order = np.argsort(wanted := targets[0] * len(fit.number) + targets[1])
        wanted, label = wanted[order], np.where(asked.targets["behaviour"] == BUY, 1, OTHER_LABEL)[order]

        parts, first = [], 0
        for found in backtest.candidates(parameters, sources=sources, features=FEATURES):
            size = np.diff(found.bounds)
            owner = np.repeat(np.arange(len(size)), size)
            offered = (first + owner) * len(fit.number) + found.number
            nearest = wanted.searchsorted(offered).clip(max=len(wanted) - 1)
            labels = label[nearest] * (wanted[nearest] == offered)
            scores = np.bincount(owner, labels, len(size)) > 0
            rows, first = scores[owner], first + len(size)
            features = found.features([*FEATURES]).compress(rows, axis=1)
            parts.append((size * scores, found.number[rows], labels[rows], features))
        sizes, number, labels, features = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))

        reserved = asked.targets.unique("user", maintain_order=True).select(holdout.RESERVED).to_series()
        is_taught = ~reserved.to_numpy() & (sizes > 0)
        if is_taught.sum() < FEWEST_QUERIES:
            return None
        return cls(
            sources=sources,
            lots=asked.targets["lot"].to_numpy(),
            targets=targets,
            sizes=sizes,
            number=number,
            features=features,
            training=TrainingSet.drawn(features, sizes=sizes, labels=labels, queries=is_taught),
            unranked=backtest.hits(backtest.recommend(parameters, DEPTH)),
        )

    def hits(self, model: dict[str, Any]) -> Hits:
        trees = Trees.of(model)
        odds = trees.odds(self.features[[[*FEATURES].index(name) for name in trees.features]])
        size, number, *_ = best_first(
            arrays.offsets(self.sizes), self.number, np.ones(len(odds), bool), odds, DEPTH
        )
        return Hits(padded(number, sizes=size, length=DEPTH), *self.targets)
