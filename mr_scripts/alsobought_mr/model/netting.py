"""Work out which of some people's stored events stand, after cancellations, returns and changes of mind.

Stored events are raw: one line of an order may be there several times, as different deliveries stated it.
Those of purchases carry the `arrival` of their latest delivery, and the `period` in which they lie.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from alsobought_mr import events
from alsobought_mr.events import BUY, CANCEL, CART, DISLIKE, REQUIRED, RETURN, UNCART
from alsobought_mr.model.people import AFTER, BEFORE, WITHIN
from alsobought_mr.parsing import times

OPTIONAL = {
    "order": pl.lit(None, pl.String),
    "quantity": pl.lit(None, pl.Float64),
    "price": pl.lit(None, pl.Float64),
    "status": pl.lit(None, pl.String),
    "arrival": pl.lit(0, pl.Int32),
    "period": pl.lit(WITHIN, pl.Int8),
}
PAIR = ["user", "item"]
ORDER = ["user", "order", "instance"]
LINE = [*ORDER, "item"]
"""An `instance` tells apart the orders that share a number, or have none."""

behaviour, item, order, time = map(pl.col, ("behaviour", "item", "order", "time"))
quantity, status = pl.col("quantity"), pl.col("status")


def net(blocks: Iterable[pl.DataFrame], *, timezone: str, with_earlier: bool = False) -> pl.DataFrame:
    """Return the events that stand, with an `order` if any has one. Give all events of each of their users.

    A dislike takes the place of that person's other events on the item. `with_earlier` keeps the purchases from
    before the window, if there are any, and marks them as `is_earlier`.
    """
    blocks = list(blocks)
    plain = pl.concat(block.select(REQUIRED) for block in blocks)
    if all(block.width == plain.width for block in blocks) and plain.select(behaviour.max() <= BUY).item():
        return plain
    is_purchase = behaviour.is_in([BUY, RETURN, CANCEL])
    bought = purchases(
        pl.concat([block.filter(is_purchase) for block in blocks], how="diagonal"), timezone=timezone
    )
    others = plain.filter(~is_purchase)
    if len(uncarts := others.filter(behaviour == UNCART)):
        others = others.join(uncarts.group_by(PAIR).agg(taken_out=time.max()), on=PAIR, how="left")
        is_undone = behaviour.is_in([CART, UNCART]) & (time <= pl.col("taken_out"))
        others = others.filter(~is_undone.fill_null(False)).drop("taken_out")
    bought = bought if with_earlier else bought.filter(~pl.col("is_earlier"))
    columns = [
        *REQUIRED,
        *["order"] * (bought["order"].count() > 0),
        *["is_earlier"] * bought["is_earlier"].any(),
    ]
    standing = pl.concat([others, bought.select(columns)], how="diagonal")
    if len(dislikes := standing.filter(behaviour == DISLIKE).unique(PAIR)):
        standing = pl.concat([standing.join(dislikes, on=PAIR, how="anti"), dislikes])
    return standing


def purchases(rows: pl.DataFrame, *, timezone: str) -> pl.DataFrame:
    """Return a `buy` for each line that stands, with the quantity that was kept. Give buys, returns and cancels."""
    rows = rows.with_columns(
        (pl.col(name).fill_null(empty) if name in rows else empty).alias(name)
        for name, empty in OPTIONAL.items()
    ).with_columns(day=times.midnights(rows["time"], timezone))
    lines = _lines(rows.filter(behaviour != RETURN))
    if len(returns := rows.filter(behaviour == RETURN)):
        lines = _take_back(lines, returns)
    kept = lines.filter(~pl.col("is_undone"), pl.col("period") != AFTER, quantity.ne_missing(0))
    # Where a till has reused a number for the same item, each day's order needs a name of its own.
    is_repeated = (
        pl.col("instance").is_not_null()
        & order.is_not_null()
        & ~pl.struct("user", "order", "item").is_unique()
    )
    return kept.select(
        *PAIR,
        pl.lit(BUY, pl.UInt8).alias("behaviour"),
        "time",
        pl.when(is_repeated.any().over("user", "order"))
        .then(pl.format("{}/{}", order, "instance"))
        .otherwise(order)
        .alias("order"),
        "quantity",
        "price",
        is_earlier=pl.col("period") == BEFORE,
    )


def _lines(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows of each line. Its time is the earliest, and its quantity that of the latest delivery."""
    if 0 < rows["order"].count() < len(rows):
        rows = rows.with_columns(order.fill_null(order.max().over(*PAIR, "time")))
    rows = _with_instances(rows)

    def any_is(*names: str) -> pl.Expr:
        """Tell whether any row of the line says so of the line, or any row of the order says so of the order."""
        of_line = status.is_in([*names, *(events.OF_LINE + name for name in names)]).any().over(LINE)
        return of_line | (status.is_in(names).any().over(ORDER) & order.is_not_null())

    if rows["status"].count():
        # A row that undoes a line only states its quantity again.
        is_counted = (behaviour == BUY) & quantity.is_not_null()
        has_failed = any_is(events.FAILED) & ~any_is(events.PAID)
        rows = rows.with_columns(
            is_undone=has_failed | any_is(events.CANCELLED, events.REFUNDED),
            is_refunded=any_is(events.REFUNDED),
            quantity=pl.when(is_counted | ~is_counted.any().over(LINE)).then(quantity),
        )
    else:
        rows = rows.with_columns(is_undone=False, is_refunded=False)
    return _merged(rows.filter(item != "").with_columns(is_bought=behaviour == BUY), by=LINE).with_columns(
        pl.col("is_undone") | ~pl.col("is_bought")
    )


def _with_instances(rows: pl.DataFrame) -> pl.DataFrame:
    """Tell orders apart. A number that comes on several days is one order, if one of those days has all its items."""
    named = pl.when(item != "").then(item).drop_nulls().n_unique()
    number, day = ["user", "order"], pl.col("day")
    rows = rows.with_columns(instance=pl.when(order.is_null()).then(time))
    recurs = rows.select(order.is_not_null() & (day.min().over(number) != day.max().over(number))).to_series()
    if not recurs.any():
        return rows
    recurring = rows.filter(recurs).with_columns(items=named.over(*number, "day")).sort("day", item == "")
    own_day = (
        pl.when(item != "").then(day).forward_fill().over(number)
    )  # A row with no item is of the last order.
    is_reused = named.over(number) > pl.col("items").max().over(number)
    return pl.concat(
        [
            rows.filter(~recurs),
            recurring.with_columns(instance=pl.when(is_reused).then(own_day)).drop("items"),
        ]
    )


def _merged(rows: pl.DataFrame, *, by: list[str]) -> pl.DataFrame:
    """Make one row of those that agree in some columns. A flag is set if any of them has it."""
    flags = [name for name in rows.columns if name.startswith("is_")]
    columns = [*by, "time", "quantity", "price", "period", *flags]
    is_alone = rows.select(pl.len().over(by) == 1).to_series()
    arrival = pl.when(quantity.is_not_null()).then("arrival")
    latest = rows.filter(~is_alone).with_columns(
        pl.when(arrival == arrival.max().over(by)).then(quantity).alias("quantity")
    )
    merged = (
        latest.sort("arrival", "price")
        .group_by(by)
        .agg(
            time.min(),
            pl.when(quantity.count() > 0).then(quantity.sum()).alias("quantity"),
            pl.col("price").drop_nulls().last(),
            pl.col("period").min(),
            *(pl.col(name).any() for name in flags),
        )
    )
    return pl.concat([rows.filter(is_alone).select(columns), merged.select(columns)])


def _take_back(lines: pl.DataFrame, returns: pl.DataFrame) -> pl.DataFrame:
    """Lower the lines' quantities. A return goes to the order that it names, if that has the item."""
    from alsobought_mr.kernels.returns import take_back  # Mappers start faster without numba.

    # A return that has a date and no time of day comes after that day's purchases.
    returns = returns.with_columns(
        instance=pl.when(order.is_null()).then(time).otherwise("day"), is_all_day=time == pl.col("day")
    )
    returns = _merged(returns, by=LINE).with_columns(deadline=time + pl.col("is_all_day") * (times.DAY - 1))
    touched = lines.join(returns, on=PAIR, how="semi").sort(*PAIR, "time", "order").with_row_index("line")
    line = pl.col("line").cast(pl.Int64)
    ranges = touched.group_by(PAIR).agg(first=line.min(), last=line.max())
    # Of the orders that share the named number, it is the last before the return, or else the first.
    named = (
        returns.select(*PAIR, "order", "deadline")
        .join(touched, on=[*PAIR, "order"])
        .group_by(*PAIR, "order", "deadline")
        .agg(named=pl.coalesce(line.filter(time <= pl.col("deadline")).max(), line.min()))
    )
    returns = (
        returns.join(ranges, on=PAIR)
        .join(named, on=[*PAIR, "order", "deadline"], how="left")
        .sort(pl.col("named").is_null(), "deadline", "order", "quantity")
        .with_columns(
            first=pl.coalesce("named", "first"),
            last=pl.coalesce("named", "last"),
            deadline=pl.when(pl.col("named").is_null()).then("deadline").otherwise(np.iinfo(np.int64).max),
        )
    )
    was_never_paid = pl.col("is_undone") & ~pl.col("is_refunded")
    left = touched.select(pl.when(was_never_paid).then(0.0).otherwise(quantity)).to_series().to_numpy().copy()
    take_back(
        left=left,
        bought_at=touched["time"].to_numpy(),
        is_refunded=touched["is_refunded"].to_numpy(),
        first=returns["first"].to_numpy(),
        last=returns["last"].to_numpy(),
        deadline=returns["deadline"].to_numpy(),
        returned=returns["quantity"].to_numpy(),
    )
    touched = touched.drop("line").with_columns(quantity=pl.Series(left, nan_to_null=True))
    return pl.concat([lines.join(returns, on=PAIR, how="anti"), touched])
