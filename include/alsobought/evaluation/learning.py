"""Train the ranker on the newest tenths of a sample, and keep it for the kinds of query on which it really gains."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import polars as pl
from pydantic import BaseModel

from alsobought.catalogue.products import Catalogue
from alsobought.evaluation.examples import Examples
from alsobought.evaluation.metrics import gain
from alsobought.evaluation.split import splits
from alsobought.models import boosting
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, VISITS

FEWEST_EVENTS = 20_000
"""With less than this there is too little to learn from, and nothing is tried."""
MOST_PERIODS, ENOUGH_QUERIES = 5, 2_000
"""Older periods are added until those before the newest have enough queries to learn from."""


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
    They can tell single items apart, so their gain must hold across items too, and not rest on a few lucky ones.
    """
    newest, sets = periods[0], [each.training for each in periods]
    blend = boosting.blend(sets, sources=newest.sources)
    blended = [each.hits(blend) for each in periods]
    overall = gain(blended, [each.unranked for each in periods], groups=[each.lots for each in periods])
    lately = gain(blended[:1], [newest.unranked], groups=[newest.lots])
    has_faded = overall.is_real and lately.high < overall.value / 2  # The older periods no longer hold.
    model, ranked = blend if overall.is_real and not has_faded else None, blended[0]
    if len(periods) > 1 and not has_faded:
        with_trees = newest.hits(trial := boosting.grow(sets[1:], blend))
        rival, (_, items) = ranked if model else newest.unranked, newest.targets
        if all(gain([with_trees], [rival], groups=[each]).is_real for each in (newest.lots, items)):
            model, ranked = boosting.grow(sets, trial), with_trees
    figures = (round(hits.ndcg().mean(), 6) for hits in (ranked, newest.unranked))
    return Learned(questions=len(newest.sizes), ranked=next(figures), unranked=next(figures), trees=model)
