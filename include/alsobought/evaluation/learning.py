"""Train the ranker on the newest tenths of a sample, and keep it for the kinds of query on which it really gains."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from alsobought.catalogue.products import Catalogue
from alsobought.evaluation import holdout
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import DEPTH, Estimate
from alsobought.evaluation.split import Split, splits
from alsobought.models.boosting import TrainingSet, grow, no_trees
from alsobought_mr.events import BUY
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, VISITS, Trees
from alsobought_mr.ranking.sources import SOURCES
from alsobought_mr.records import arrays

FEWEST_EVENTS, FEWEST_QUERIES = 50_000, 200
"""With less than this there is too little to learn from, and nothing is tried."""
MOST_CANDIDATES = 500_000
"""Trees are grown on at most so many from each period, which bounds the time and the memory."""
MOST_PERIODS = 4
"""A shop with few queries also learns from older periods, up to so many."""
ERRORS = 1.65
"""A gain of so many standard errors comes by chance once in twenty times."""
OTHER_LABEL = 0.25
"""A click, a favourite or a cart is worth this share of a purchase."""


class Learned(BaseModel):
    """NDCG@10 with and without the trees, on `questions` that came after those they were grown on."""

    questions: int
    ranked: float
    unranked: float
    trees: dict[str, Any] | None = None
    """There are none unless the gain is beyond chance."""

    def figures(self) -> dict[str, Any]:
        return self.model_dump(exclude={"trees"}) | {"used": bool(self.trees)}


def learn(
    events: pl.DataFrame, parameters: Parameters, *, threads: int, catalogue: Catalogue | None = None
) -> dict[str, Learned]:
    """Return what came of each kind of query that the events pose often enough.

    Trees are grown on older periods and judged on the newest, so that they get no credit for knowing what
    happened to sell in it. Those that pass are grown again, on the newest period as well.
    """
    periods = splits(events, threads=threads, catalogue=catalogue)
    if len(events) < FEWEST_EVENTS or not (newest := next(periods, None)):
        return {}
    older: dict[str, list[TrainingSet]] = {}
    wanting = [USERS, VISITS, *([BUY_AGAIN] if BUY_AGAIN in parameters.placements else [])]
    for split in islice(periods, MOST_PERIODS):
        for kind in wanting.copy():
            if some := _training_set(_backtest(kind, split, parameters), parameters):
                older.setdefault(kind, []).append(some)
            if not some or sum(len(each.labels) for each in older[kind]) > MOST_CANDIDATES / 2:
                wanting.remove(kind)
        if not wanting:
            break
    found = {kind: _judge(_backtest(kind, newest, parameters), parameters, older[kind]) for kind in older}
    if not ((users := found.get(USERS)) and users.trees):
        found[USERS] = _blend(splits(events, threads=threads, catalogue=catalogue), parameters) or users
    return {kind: learned for kind, learned in found.items() if learned}


def _blend(periods: Iterator[Split], parameters: Parameters) -> Learned | None:
    """Try the even blend of votes and linear model, without trees. It needs no training, so every period judges it."""
    blend = no_trees(sources=list(SOURCES))
    backtests = (_backtest(USERS, split, parameters) for split in islice(periods, MOST_PERIODS + 1))
    large = takewhile(lambda backtest: backtest.users >= FEWEST_QUERIES, backtests)
    if not (newest := next(large, None)):
        return None
    learned, passes = _compare(chain([newest], large), parameters, Trees.of(blend))
    return learned.model_copy(update={"trees": blend}) if passes else None


def _backtest(kind: str, split: Split, parameters: Parameters) -> Backtest:
    return Backtest(split, holdout.of_kind(kind, split, parameters).among(True, holdout.MOST_QUERIES))


def _sources(backtest: Backtest) -> list[str]:
    return [] if backtest.holdout.kind == BUY_AGAIN else list(SOURCES)


def _training_set(backtest: Backtest, parameters: Parameters) -> TrainingSet | None:
    """Label the candidates. A query counts only if one of them was chosen, and if its person is not reserved."""
    if backtest.users < FEWEST_QUERIES:
        return None
    targets, fit = backtest.holdout.targets, backtest.split.fit(parameters)
    is_free = ~targets.unique("user", maintain_order=True).select(holdout.RESERVED).to_series().to_numpy()
    wanted = backtest.target_user * len(fit.number) + fit.number[backtest.target_item]
    order = np.argsort(wanted)
    wanted, label = wanted[order], np.where(targets["behaviour"] == BUY, 1, OTHER_LABEL)[order]
    parts, first, room = [], 0, MOST_CANDIDATES
    for found in backtest.candidates(parameters, sources=_sources(backtest)):
        size = np.diff(found.bounds)
        owner = np.repeat(np.arange(len(size)), size)
        offered = (first + owner) * len(fit.number) + found.number
        nearest = wanted.searchsorted(offered).clip(max=len(wanted) - 1)
        labels = label[nearest] * (wanted[nearest] == offered)
        counts = (np.bincount(owner, labels, len(size)) > 0) & is_free[first : first + len(size)]
        rows = counts[owner]
        parts.append(
            {"features": found.features([*FEATURES]).T[rows], "sizes": size[counts], "labels": labels[rows]}
        )
        first, room = first + len(size), room - rows.sum()
        if room <= 0 and sum(len(each["sizes"]) for each in parts) >= FEWEST_QUERIES:
            break
    joined = TrainingSet(**arrays.joined(parts))
    return joined if len(joined.sizes) >= FEWEST_QUERIES else None


def _judge(backtest: Backtest, parameters: Parameters, older: list[TrainingSet]) -> Learned | None:
    if not (newest := _training_set(backtest, parameters)):
        return None
    sources = _sources(backtest)
    learned, passes = _compare([backtest], parameters, Trees.of(grow(older, sources=sources)))
    learned.trees = grow([newest, *older], sources=sources) if passes else None
    return learned


def _compare(backtests: Iterable[Backtest], parameters: Parameters, trees: Trees) -> tuple[Learned, bool]:
    """Measure the trees against the sum of the votes, and tell whether they gain beyond chance."""
    parts = []
    for backtest in backtests:
        ours, theirs = (backtest.hits(backtest.recommend(parameters, DEPTH, each)) for each in (trees, None))
        lots = backtest.holdout.targets.unique("user", maintain_order=True)["lot"].to_numpy()
        gains = ours.objective() - theirs.objective()
        parts.append({"lot": lots, "gain": gains, "ranked": ours.ndcg(), "unranked": theirs.ndcg()})
    queries = arrays.joined(parts)
    # One person may be behind many queries, which then do not count as separate evidence.
    gain = Estimate.of(np.bincount(np.unique(queries["lot"], return_inverse=True)[1], queries["gain"]))
    ranked, unranked = (round(queries[name].mean(), 6) for name in ("ranked", "unranked"))
    learned = Learned(questions=len(queries["lot"]), ranked=ranked, unranked=unranked)
    return learned, ranked > unranked and gain.value > ERRORS * gain.error
