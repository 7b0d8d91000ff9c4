"""Choose the weights of `auto`: try each variation once on the newest tenth of a sample, and keep it if it gains."""

import polars as pl

from alsobought.evaluation import holdout
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import DEPTH, Hits, gain
from alsobought.evaluation.split import splits
from alsobought.models.presets import VARIATIONS, resolve, varied
from alsobought.settings.model import ModelSettings
from alsobought_mr.ranking.ranker import USERS, VISITS

FEWEST_EVENTS = 2_000
"""The newest tenth of fewer could not pose enough queries."""
MOST_QUERIES = 10_000


def choose(events: pl.DataFrame, settings: ModelSettings, *, threads: int) -> list[str]:
    """Return the variations' names. Returning users judge them or, where too few return, visits in progress."""
    if not (split := next(splits(events, threads=threads), None)):
        return []
    kinds = (holdout.of_kind(kind, split, resolve(settings, varied([]))) for kind in (USERS, VISITS))
    drawn = (each.among(~holdout.RESERVED, MOST_QUERIES) for each in kinds)
    if not (asked := next((each for each in drawn if each.users >= holdout.ENOUGH_USERS), None)):
        return []
    backtest = Backtest(split, asked)

    def hits(names: list[str]) -> Hits:
        return backtest.hits(backtest.recommend(resolve(settings, varied(names)), DEPTH))

    chosen, best = list[str](), hits([])
    for name in VARIATIONS:
        tried = hits([*chosen, name])
        if gain([tried], [best], groups=[asked.targets["lot"].to_numpy()]).is_real:
            chosen, best = [*chosen, name], tried
    return chosen
