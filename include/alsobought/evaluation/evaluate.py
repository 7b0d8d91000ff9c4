"""Measure a model on a holdout, beside the classic model and the most popular items."""

import datetime as dt
from typing import Any, Self

import numpy as np

from alsobought.evaluation import holdout, metrics
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import AT, Estimate
from alsobought.evaluation.split import Split
from alsobought.generations.manifest import Figure
from alsobought.models.presets import baseline, rank_alike
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.ranker import USERS, Trees

MOST_USERS = 5_000


class Evaluation:
    def __init__(self, backtest: Backtest, parameters: Parameters, trees: dict[str, Any]) -> None:
        self.backtest, classic, self.lists = backtest, baseline(parameters), {}
        if USERS in trees and not backtest.holdout.carts:
            self.lists["model"] = backtest.recommend(parameters, AT, Trees.of(trees[USERS]))
        unranked = self.lists["unranked" if self.lists else "model"] = backtest.recommend(parameters, AT)
        self.lists["classic"] = (
            unranked if rank_alike(parameters, classic) else backtest.recommend(classic, AT)
        )
        self.lists["popular"] = backtest.popular(classic, AT)
        self.users_of = backtest.split.fit(classic).users

    @classmethod
    def of(
        cls, split: Split, parameters: Parameters, *, trees: dict[str, Any], is_varied: bool
    ) -> Self | None:
        """Measure a model with a ranker's `trees`, or with chosen weights, only on users that it did not learn from."""
        unseen = holdout.RESERVED if trees or is_varied else True
        judges = holdout.of_users(split, parameters).among(unseen, MOST_USERS)
        return cls(Backtest(split, judges), parameters, trees) if judges.users else None

    def ndcg(self, lists: np.ndarray) -> np.ndarray:
        return self.backtest.hits(lists).ndcg()

    def figures(self) -> list[Figure]:
        figures = []
        for model, lists in self.lists.items():
            hits = self.backtest.hits(lists)
            estimates = {
                "ndcg": Estimate.of(hits.ndcg()),
                "recall": Estimate.of(hits.recall()),
                "hit_rate": Estimate.of(hits.hit_rate()),
                "coverage": metrics.coverage(lists, len(self.users_of)),
                "popularity_bias": metrics.popularity_bias(lists, self.backtest.target_item, self.users_of),
            }
            for metric, estimate in estimates.items():
                high = estimate.high if metric == "popularity_bias" else min(estimate.high, 1)
                value, low, high = (round(each, 6) for each in (estimate.value, max(estimate.low, 0), high))
                figures.append(Figure(model=model, metric=metric, value=value, low=low, high=high))
        return figures

    def holdout(self) -> dict[str, Any]:
        cut = dt.datetime.fromtimestamp(self.backtest.split.cut / 1e6, dt.UTC)
        return {"cut": cut.isoformat(), "users": self.backtest.users, "carts": self.backtest.holdout.carts}
