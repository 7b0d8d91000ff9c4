"""Find the weights that best predict a holdout, by moving one at a time along a ladder of values."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import DEPTH, Estimate
from alsobought_mr.model.parameters import BEHAVIOUR_WEIGHTS, Parameters
from alsobought_mr.model.weights import DAY

LEAST_GAIN = 0.3
"""In standard errors. A move must gain this much, so that a small holdout does not lead the search astray."""
MOST_TRIALS = 160

LADDERS: dict[str, Sequence[float]] = {
    "own_vote": (0, 0.01, 0.1, 1, 10, 100),
    "popularity_boost": (-0.2, 0, 0.15, 0.3, 0.4, 0.5, 0.7),
    "half_life_days": (0, 1, 0.4, 0.15, 0.06, 0.02),
    "voter_decay": (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3),
    "length_penalty": (0, 0.25, 0.5, 0.75, 1),
    "trend_boost": (0, 0.5, 1, 1.5, 2),
    "distance_decay": (0, 0.25, 0.5, 0.75, 1, 1.5),
    "backward_weight": (0.05, 0.1, 0.2, 0.3, 0.5, 1),
    "shrinkage": (0, 0.5, 1, 2, 5, 20),
    "vote_power": (0.5, 0.65, 0.8, 1, 1.3),
    "voter_boost": (-0.25, 0, 0.125, 0.25, 0.375, 0.5),
    "other_visit_weight": (0.05, 0.2, 0.5, 1, 2, 4),
    **dict.fromkeys(BEHAVIOUR_WEIGHTS[:3], (0.1, 0.25, 0.5, 0.75, 1)),
}
"""The weightiest come first, in case the budget runs out. Half-lives are in units of the events' usual age."""
COSTLY: dict[str, Sequence[float]] = {"max_items_per_user": (50, 200), "neighbours": (100, 200)}
"""These make every later run slower, so they come last, and only for shops that need no sampling."""
TREND_AGE = 0.25


class Search:
    """`budget` is in the backtest's units of work, so the result does not depend on the machine's speed."""

    def __init__(
        self, backtest: Backtest, *, start: Parameters, pinned: Collection[str], budget: int
    ) -> None:
        self.backtest, self.pinned, self.budget = backtest, pinned, budget
        self.age = float(np.median(backtest.split.cut - backtest.split.past["time"].to_numpy())) / DAY
        timed: dict[str, Any] = {"half_life_days": 0, "trend_days": _rounded(self.age * TREND_AGE)}
        self.best = replace(start, **{key: value for key, value in timed.items() if key not in pinned})
        self.scores, self.tried = self._objective(self.best), [self.best]

    def run(self, small: bool) -> Parameters:
        ladders = {key: ladder for key, ladder in LADDERS.items() if _matters(self.backtest, key)}
        ladders["half_life_days"] = [_rounded(self.age * each) for each in LADDERS["half_life_days"]]
        before = None
        while self.best != before:
            before = self.best
            for key, ladder in ladders.items():
                if self.backtest.work < self.budget and len(self.tried) < MOST_TRIALS:
                    self._climb(key, ladder)
        for key, ladder in COSTLY.items() if small else ():
            self._climb(key, ladder)
        return self.best

    def _climb(self, key: str, ladder: Sequence[float]) -> None:
        for step in () if key in self.pinned else (1, -1):
            while 0 <= (rung := ladder.index(getattr(self.best, key)) + step) < len(ladder):
                if not self._improves(Parameters.of({**vars(self.best), key: ladder[rung]})):
                    break

    def _improves(self, parameters: Parameters) -> bool:
        if parameters in self.tried:
            return False
        self.tried.append(parameters)
        scores = self._objective(parameters)
        gain = Estimate.of(scores - self.scores)
        if better := gain.value > LEAST_GAIN * gain.error:
            self.best, self.scores = parameters, scores
        return better

    def _objective(self, parameters: Parameters) -> np.ndarray:
        return self.backtest.hits(self.backtest.recommend(parameters, DEPTH)).objective()


def _matters(backtest: Backtest, key: str) -> bool:
    """A behaviour's weight has no effect where no event has that behaviour, or every one does."""
    if key == "own_vote":  # It matters only if some of the targets are items that their users already have.
        return not backtest.holdout.targets.join(
            backtest.holdout.known, on=["user", "item"], how="semi"
        ).is_empty()
    return (
        key not in BEHAVIOUR_WEIGHTS
        or (backtest.split.past["behaviour"] == BEHAVIOUR_WEIGHTS.index(key)).n_unique() == 2
    )


def _rounded(days: float) -> float:
    return float(f"{days:.2g}")
