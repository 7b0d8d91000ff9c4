"""Put to each placement its own queries about a split's future, and put the same to the best-sellers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from alsobought.evaluation import holdout
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.metrics import AT, Hits, padded
from alsobought.evaluation.split import Split
from alsobought_mr.events import BUY
from alsobought_mr.model import groups
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.ranker import BUY_AGAIN
from alsobought_mr.records.arrays import END

RISERS = 100


def figures(split: Split, parameters: Parameters) -> dict[str, dict[str, int | float]]:
    """Return each placement's NDCG@10. One that has no query is left out."""
    return {
        placement: {
            "questions": len(ours.wanted),
            "ndcg": round(float(ours.ndcg().mean()), 6),
            "popular": round(float(popular.ndcg().mean()), 6),
        }
        for placement, ours, popular in _hits(split, replace(parameters, now=split.now))
    }


def _hits(split: Split, parameters: Parameters) -> Iterator[tuple[str, Hits, Hits]]:
    fit = split.fit(parameters)
    if split.future.is_empty() or not len(fit.counted):
        return
    popular = _first(np.argsort(-fit.all_users, kind="stable"), AT + 1)

    # Given one item of a visit or an order, name the others.
    for placement in ("similar", *(name for name in groups.BEHAVIOUR_OF if name in parameters.placements)):
        members = _members(split.future, behaviour=groups.BEHAVIOUR_OF.get(placement))
        if len(members):
            given, others = fit.numbers(members.filter("given")["item"]), members.filter(~pl.col("given"))
            table = (
                fit.neighbours(parameters, rows=np.unique(given))["neighbours"]
                if placement == "similar"
                else fit.group_neighbours(placement, parameters, rows=np.unique(given))
            )
            ours = padded(
                table.columns["number"], starts=table.start[given], sizes=table.size[given], length=AT
            )
            but_given = popular[np.arange(AT) + (np.cumsum(popular[:AT] == given[:, None], axis=1) > 0)]
            targets = others["query"].to_numpy().astype(np.int64), fit.numbers(others["item"])
            yield placement, Hits(ours, *targets), Hits(but_given, *targets)

    # Name the items that a customer buys again.
    if BUY_AGAIN in parameters.placements:
        again = holdout.of_kind(BUY_AGAIN, split, parameters).among(True, holdout.MOST_QUERIES)
        if again.users:
            backtest = Backtest(split, again)
            best_sellers = np.tile(
                np.where(popular == END, END, fit.position[popular])[:AT], (again.users, 1)
            )
            yield BUY_AGAIN, backtest.hits(backtest.recommend(parameters, AT)), backtest.hits(best_sellers)

    # Name the items whose share of the users has grown most.
    if "trending" in parameters.placements:
        later = np.bincount(
            fit.numbers(split.future.unique(["user", "item"])["item"]), minlength=len(fit.number)
        )
        gain = later / later.sum() - fit.all_users / fit.all_users.sum()
        if len(risers := np.argsort(-gain, kind="stable")[: min(RISERS, np.count_nonzero(gain > 0))]):
            targets = np.zeros_like(risers), risers
            ours = _first(fit.trending(parameters), AT)
            yield "trending", Hits(ours[None], *targets), Hits(popular[None, :AT], *targets)


def _members(events: pl.DataFrame, *, behaviour: int | None) -> pl.DataFrame:
    """Make a `query` of each group of several items. One of them, drawn by lot, is `given`."""
    events = events if behaviour is None else events.filter(pl.col("behaviour") == behaviour)
    members = groups.numbered(
        holdout.with_lots(events if behaviour == BUY else events.drop("order", strict=False))
    )
    members = members.unique(["group", "item"]).filter(pl.len().over("group") > 1).sort("group", "lot")
    return members.with_columns(query=pl.col("group").rle_id(), given=pl.col("group").is_first_distinct())


def _first(numbers: np.ndarray, length: int) -> np.ndarray:
    return np.r_[numbers[:length], np.full(length, END)][:length]
