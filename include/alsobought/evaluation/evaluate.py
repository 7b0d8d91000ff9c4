"""Measure a model on a holdout, beside the classic model and the most popular items."""

import datetime as dt
from typing import Any

import numpy as np

from alsobought.evaluation import metrics
from alsobought.evaluation.holdout import Holdout
from alsobought.evaluation.lab import Lab
from alsobought.evaluation.metrics import AT, Estimate, Hits
from alsobought.evaluation.presets import Values, baseline, same
from alsobought_mr.model.weights import NEUTRAL

MOST_USERS = 5_000


class Evaluation:
    def __init__(self, holdout: Holdout, model: Values, threads: int) -> None:
        self.lab, classic = Lab(holdout, threads), baseline(model)
        self.lists = {"model": self.lab.recommend(model, AT)}
        self.lists["classic"] = (
            self.lists["model"] if same(model, classic) else self.lab.recommend(classic, AT)
        )
        self.lists["popular"] = self.lab.popular(classic, AT)
        self.users_of = self.lab.question(classic).past.histories.popularity(NEUTRAL)["users"]

    def hits(self, lists: np.ndarray) -> Hits:
        return Hits(lists, self.lab.target_user, self.lab.target_item)

    def rows(self) -> list[dict[str, Any]]:
        """Each metric of each model, with its 95% interval."""
        rows = []
        for name, lists in self.lists.items():
            hits = self.hits(lists)
            estimates = {
                "ndcg": Estimate.of(hits.ndcg()),
                "recall": Estimate.of(hits.recall()),
                "hit_rate": Estimate.of(hits.hit_rate()),
                "coverage": metrics.coverage(lists, len(self.users_of)),
                "popularity_bias": metrics.popularity_bias(lists, self.lab.target_item, self.users_of),
            }
            for metric, estimate in estimates.items():
                high = estimate.high if metric == "popularity_bias" else min(estimate.high, 1)
                figures = {"value": estimate.value, "low": max(estimate.low, 0), "high": high}
                rows.append({"model": name, "metric": metric, **{k: round(v, 6) for k, v in figures.items()}})
        return rows

    def holdout(self) -> dict[str, Any]:
        cut = dt.datetime.fromtimestamp(self.lab.holdout.cut / 1e6, dt.UTC)
        return {"cut": cut.isoformat(), "users": self.lab.users, "carts": self.lab.holdout.carts}
