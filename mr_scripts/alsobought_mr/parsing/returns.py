"""Rows that look like purchases and are not: returns, and the lines of orders that came to nothing."""

import polars as pl

from alsobought_mr.parsing.ids import NOBODY

UNDONE = r"(?i)^\s*(?:wc-|order[ _-])?(?:cancel|refund|return|void|fail|declin|reject|storn|annul)"
"""The start of a status that undoes an order. `partially_refunded` does not say which line, so it counts."""
NO = [*map(str.lower, NOBODY), "0", "0.0", "false", "f", "no", "n", "0000-00-00", "0000-00-00 00:00:00"]
"""What a column such as `cancelled_at` or `is_return` holds for an order that stands."""


def is_returned(roles: list[str], bought: pl.Expr) -> pl.Expr:
    """A negative quantity is -2, (2) or 2-. Zero counts only for purchases: many logs give it to clicks."""
    if "quantity" not in roles:
        return pl.lit(False)
    quantity = pl.col("quantity").str.strip_chars()
    nothing = quantity.str.contains(r"^0+([.,]0*)?$") & bought
    return quantity.str.contains(r"^[-−(].*[1-9]|[1-9].*-$") | nothing


def are_cancelled(rows: pl.DataFrame, bought: pl.Expr) -> pl.Series:
    """Whether each row is a purchase of an order that was cancelled, refunded or never paid.

    Some exports give an order's status on its first line only, so a line without one takes the
    status of the line above it with the same user, time and order.
    """
    statuses = [pl.col(role).str.strip_chars() for role in rows.columns if role.startswith("status")]
    signs = [status.str.contains(UNDONE) for status in statuses]
    if "cancelled" in rows.columns:
        statuses.append(pl.col("cancelled").str.strip_chars())
        signs.append(~statuses[-1].str.to_lowercase().is_in(NO))
    if not signs or not rows.select(pl.any_horizontal(signs).any()).item():
        return pl.repeat(False, len(rows), eager=True)
    is_stated = pl.any_horizontal(status != "" for status in statuses)
    undone = pl.when(is_stated).then(pl.any_horizontal(signs).fill_null(False))
    same_order = [role for role in ("user", "time", "order") if role in rows.columns]
    return rows.select((undone.forward_fill().over(same_order) & bought).fill_null(False)).to_series()
