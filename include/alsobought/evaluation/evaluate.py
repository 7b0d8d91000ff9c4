"""Measure a model on a holdout, beside the classic model and the most popular items."""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl

from alsobought.evaluation import holdout, metrics
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.learning import Past
from alsobought.evaluation.metrics import AT, Estimate
from alsobought.generations.manifest import Figure
from alsobought.models.presets import baseline, rank_alike
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.ranker import USERS, Trees

MOST_USERS = 5_000


class Evaluation:
    def __init__(self, backtest: Backtest, parameters: Parameters, trees: dict[str, Any]) -> None:
        self.backtest, classic = backtest, baseline(parameters)
        ours = backtest.recommend(parameters, AT)
        self.lists = {
            "model": ours,
            "classic": ours if rank_alike(parameters, classic) else backtest.recommend(classic, AT),
            "popular": backtest.popular(classic, AT),
        }
        if USERS in trees and not backtest.holdout.carts:
            past = Past(backtest.holdout.past, parameters, threads=backtest.threads)
            ranked = past.top_tens(USERS, backtest.holdout.known, Trees.of(trees[USERS]))
            self.lists = {"model": ranked, "unranked": self.lists.pop("model"), **self.lists}
        self.users_of = backtest.training_set(classic).past.users

    @classmethod
    def of(
        cls, events: pl.DataFrame, parameters: Parameters, *, tuned: bool, trees: dict[str, Any], threads: int
    ) -> "Evaluation | None":
        """A `tuned` model, or one with a ranker's `trees`, is asked only about users that it did not learn from."""
        whole = holdout.split(events, parameters)
        judges = whole and whole.among(holdout.RESERVED if tuned or trees else True, MOST_USERS)
        return cls(Backtest(judges, threads=threads), parameters, trees) if judges and judges.users else None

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
        cut = dt.datetime.fromtimestamp(self.backtest.holdout.cut / 1e6, dt.UTC)
        return {"cut": cut.isoformat(), "users": self.backtest.users, "carts": self.backtest.holdout.carts}
