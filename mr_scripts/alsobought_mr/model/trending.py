"""`trending`: the items whose share of the users has risen from one period to the next."""

import numpy as np
import polars as pl

from alsobought_mr.events import DISLIKE
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.weights import DAY
from alsobought_mr.records.arrays import Arrays


def count(events: pl.DataFrame, *, items: int, parameters: Parameters) -> Arrays:
    """Count each item's users in the last period and in the one before. The events' ids are encoded."""
    period, counts = int(parameters.trending_days * DAY), {}
    for name, end in (("users_lately", parameters.now), ("users_before", parameters.now - period)):
        within = events.filter(
            pl.col("time").is_between(end - period, end, closed="right"), pl.col("behaviour") != DISLIKE
        )
        pairs = np.sort(within["item"].to_numpy().astype(np.int64) << 32 | within["user"].to_numpy())
        distinct = pairs[np.diff(pairs, prepend=-1) != 0]
        counts[name] = np.bincount(distinct >> 32, minlength=items).astype(np.int32)
    return counts


def ranking(counts: pl.DataFrame, parameters: Parameters) -> pl.DataFrame:
    """Score items by the rise over their earlier share of the shop, in standard deviations. Each has a row."""
    lately, before = pl.col("users_lately"), pl.col("users_before")
    expected = before * (lately.sum() / pl.max_horizontal(before.sum(), 1))
    scored = counts.with_columns(
        number=pl.int_range(pl.len(), dtype=pl.Int32),
        score=((lately - expected) / (lately + expected + 1).sqrt()).cast(pl.Float32),
    )
    has_a_past = before.sum() > 0  # Without one, nothing can be said to rise.
    rising = scored.filter(has_a_past, pl.col("score") > 0, lately >= parameters.min_shared_users)
    return rising.select("number", "score").sort("score", descending=True, maintain_order=True)
