"""The quality gate finds the reasons why a new generation is clearly worse than the live one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alsobought.evaluation.evaluate import Evaluation
from alsobought.evaluation.metrics import AT, Estimate
from alsobought.generations.manifest import Figure, Manifest, Quality
from alsobought.generations.tables import RECOMMENDED
from alsobought.models.presets import rank_alike
from alsobought.settings.model import QualitySettings
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists

FEWEST_USERS = 100
FEWEST_ITEMS = 20
"""With fewer held-out users, or fewer items in the live generation's lists, a fall may well be chance."""
COVERAGE = {
    "users_with_list": "the share of users with recommendations",
    "items_with_list": "the share of items with neighbours",
    "items_recommended": "the number of items that are recommended to anyone",
}


def coverage(tables: Path, *, users: float, lists: float) -> dict[str, int | float]:
    """Measure the tables themselves, and not a sample. So many of the `users` got `lists`."""
    items = np.count_nonzero(arrays.load(tables / "items")["users"])
    return {
        "users_with_list": round(lists / users, 6),
        "items_with_list": round(float(np.count_nonzero(Lists.open(tables / "neighbours").size) / items), 6),
        "items_recommended": int(np.count_nonzero(arrays.load(tables / RECOMMENDED)["lists"])),
    }


@dataclass(frozen=True, kw_only=True)
class Gate:
    limits: QualitySettings
    live: Manifest
    parameters: Parameters
    quality: Quality
    evaluation: Evaluation | None

    def faults(self) -> list[str]:
        return [*self._lost_coverage(), *self._lost_accuracy()]

    def _lost_coverage(self) -> Iterator[str]:
        share, now = self.limits.min_coverage_share, self.quality["coverage"]
        before = self.live.quality.get("coverage", {})
        # Stricter rules of evidence rightly leave fewer items and users with a list.
        evidence = {
            (each.min_shared_users, each.min_voter_users) for each in (self.parameters, self.live.model)
        }
        if before.get("items_recommended", 0) < FEWEST_ITEMS or len(evidence) > 1:
            return
        unchanged = (
            rank_alike(self.parameters, self.live.model) and self.parameters.ranker == self.live.model.ranker
        )
        for key, what in COVERAGE.items():
            # Another model may rightly keep to fewer items. Its accuracy judges that.
            comparable = key != "items_recommended" or unchanged
            if comparable and now[key] < share * before[key]:
                yield (
                    f"coverage collapsed: {what} fell from {before[key]:,g} to {now[key]:,g}, "
                    f"below quality.min_coverage_share={share}"
                )

    def _lost_accuracy(self) -> Iterator[str]:
        share, evaluation = self.limits.min_ndcg_share, self.evaluation
        if not evaluation or evaluation.backtest.users < FEWEST_USERS:
            return
        now, limit = _ndcg(self.quality), f"clearly below quality.min_ndcg_share={share} of it"

        # The logs are poor if the same settings do far worse than they did.
        holdout_then = self.live.quality.get("holdout", {})
        if (
            self.live.quality.get("settings") == self.quality["settings"]
            and holdout_then.get("users", 0) >= FEWEST_USERS
            and holdout_then["carts"] == self.quality["holdout"]["carts"]
            and now["high"] < share * (before := _ndcg(self.live.quality))["low"]
        ):
            yield f"NDCG@10 is {now['value']:.4f} where the live generation had {before['value']:.4f}, {limit}"

        # The settings are poor if they do far worse than the live ones. Going back to classic is always allowed.
        ours, classic = (evaluation.ndcg(evaluation.lists[name]) for name in ("model", "classic"))
        if Estimate.of(ours - share * classic).high < 0 and not rank_alike(self.parameters, self.live.model):
            theirs = evaluation.ndcg(evaluation.backtest.recommend(self.live.model, AT))
            if Estimate.of(ours - share * theirs).high < 0:
                yield f"NDCG@10 is {ours.mean():.4f} where the live model now has {theirs.mean():.4f}, {limit}"


def _ndcg(quality: Quality) -> Figure:
    return next(row for row in quality["evaluation"] if (row["model"], row["metric"]) == ("model", "ndcg"))
