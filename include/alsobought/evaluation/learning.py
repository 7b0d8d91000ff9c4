"""Train the ranker on the newest tenths of a sample, and keep it for the kinds of query on which it really gains."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from alsobought.catalogue.products import Catalogue
from alsobought.evaluation.examples import Examples
from alsobought.evaluation.metrics import Estimate, Hits
from alsobought.evaluation.split import splits
from alsobought.models import boosting
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, VISITS

FEWEST_EVENTS = 20_000
"""With less than this there is too little to learn from, and nothing is tried."""
MOST_PERIODS, ENOUGH_QUERIES = 5, 2_000
"""Older periods are added until those before the newest have enough queries to learn from."""
ERRORS = 1.65
"""A gain of so many standard errors comes by chance once in twenty times."""


class Learned(BaseModel):
    """NDCG@10 with and without the ranker, on the `questions` of the newest period."""

    questions: int
    ranked: float
    unranked: float
    trees: dict[str, Any] | None = None
    """There is no model unless the gain is beyond chance."""

    def figures(self) -> dict[str, Any]:
        return self.model_dump(exclude={"trees"}) | {"used": bool(self.trees)}


def learn(
    events: pl.DataFrame, parameters: Parameters, *, threads: int, catalogue: Catalogue | None = None
) -> dict[str, Learned]:
    """Return what came of each kind of query that the events pose often enough."""
    periods: dict[str, list[Examples]] = {}
    wanting = [USERS, VISITS, *([BUY_AGAIN] if BUY_AGAIN in parameters.placements else [])]
    for split in islice(splits(events, threads=threads, catalogue=catalogue), MOST_PERIODS):
        for kind in wanting.copy():
            if found := Examples.of(kind, split, parameters):
                periods.setdefault(kind, []).append(found)
            if not found or sum(len(each.training.sizes) for each in periods[kind][1:]) >= ENOUGH_QUERIES:
                wanting.remove(kind)
        if not wanting:
            break
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(periods, pool.map(_choose, periods.values()), strict=True))


def _choose(periods: list[Examples]) -> Learned:
    """Go from the votes to the blend, and on to trees, as far as each step gains beyond chance.

    The blend has too few weights to learn its examples by heart, so all periods judge it. Trees are grown on
    the older periods and judged on the newest, so that they get no credit for knowing what happened to sell in it.
    """
    newest, sets = periods[0], [each.training for each in periods]
    blend = boosting.blend(sets, sources=newest.sources)
    blended = [each.hits(blend) for each in periods]
    overall = _gain(periods, blended, [each.unranked for each in periods])
    lately = _gain([newest], blended[:1], [newest.unranked])
    has_faded = _is_real(overall) and lately.high < overall.value / 2  # The older periods no longer hold.
    model, ranked = blend if _is_real(overall) and not has_faded else None, blended[0]
    if len(periods) > 1 and not has_faded:
        with_trees = newest.hits(trial := boosting.grow(sets[1:], blend))
        if _is_real(_gain([newest], [with_trees], [ranked if model else newest.unranked])):
            model, ranked = boosting.grow(sets, trial), with_trees
    figures = (round(hits.ndcg().mean(), 6) for hits in (ranked, newest.unranked))
    return Learned(questions=len(newest.lots), ranked=next(figures), unranked=next(figures), trees=model)


def _gain(periods: list[Examples], ours: list[Hits], theirs: list[Hits]) -> Estimate:
    """Estimate the gain for a query. One person may be behind many, which then are not separate evidence."""
    gains = np.concatenate([a.objective() - b.objective() for a, b in zip(ours, theirs, strict=True)])
    people, person = np.unique(np.concatenate([each.lots for each in periods]), return_inverse=True)
    return Estimate.of(np.bincount(person, gains) * len(people) / len(gains))


def _is_real(gain: Estimate) -> bool:
    return gain.value > ERRORS * gain.error
