"""Rows that look like purchases and are not: returns, and the lines of orders that came to nothing."""

import polars as pl

from alsobought_mr.parsing.layout import STATUSES

_STEMS = "(?:cancel|refund|return|void|fail|declin|reject|stornier|storno\\b|annul)"
UNDONE = rf"(?i)^(?:wc-|order[ -]?)?{_STEMS}|\b{_STEMS}l?ed\b"
"""A status that undoes an order begins with such a word, or has it in the past tense."""
STANDS = r"(?i)\b(?:(?:partial(?:ly)?|partly|not|non|no)[ -]*\w+|\w+able\b|returning\b)"
"""Phrases that only sound so. `partially refunded` does not say which line, so the order counts."""
YES = r"(?i)^(?:true|t|yes|y|x|wahr|ja|j|vrai|oui|s[ií]|是)$|[1-9]"
"""What a column such as `is_return` or `cancelled_at` holds for an undone order: a yes, a number or a date."""
NEVER = r"\b(?:0001|1753|1899|1900|1969|1970|9999)\b|^-1$"
"""What programs write where a date or a number has no value."""
NEGATIVE = r"^\D{0,5}(?:[-−].*[1-9]|\([^)]*[1-9])|[1-9](?:.*\d)?-$"
"""This matches -2, (2), 2- and $-2.50, but neither -0.00 nor the round price 2,-."""


def is_returned(roles: list[str], bought: pl.Expr) -> pl.Expr:
    """Zero and negative sums of money count only for purchases, since many logs give such values to clicks."""
    signs = [cell.str.contains(NEGATIVE) & bought for cell in _cells("amount", roles)]
    for cell in _cells("quantity", roles):
        signs += [cell.str.contains(NEGATIVE), cell.str.contains(r"^0+([.,]0*)?$") & bought]
    return pl.any_horizontal(signs) if signs else pl.lit(False)


def are_cancelled(rows: pl.DataFrame, bought: pl.Expr, *, by_line: list[str]) -> pl.Series:
    """Tell whether each row is a purchase that was cancelled, refunded or never paid.

    Some exports give an order's status on its first line only, so a line without one takes the status of the
    line above it with the same user, time and order. The roles `by_line` speak only of their own line.
    """
    own = _is_marked(by_line)
    of_order = [role for role in rows.columns if role.startswith(STATUSES) and role not in by_line]
    if not of_order or not rows.select(_is_marked(of_order).any()).item():
        return rows.with_columns(undone=own & bought)["undone"].fill_null(False)
    is_stated = pl.any_horizontal(cell != "" for cell in _cells(STATUSES, of_order))
    same_order = [role for role in ("user", "time", "order") if role in rows.columns]
    inherited = pl.when(is_stated).then(_is_marked(of_order)).forward_fill().over(same_order)
    return rows.select(((own | inherited) & bought).fill_null(False)).to_series()


def _cells(kind: str | tuple[str, ...], roles: list[str]) -> list[pl.Expr]:
    return [pl.col(role).str.strip_chars() for role in roles if role.startswith(kind)]


def _is_marked(roles: list[str]) -> pl.Expr:
    """Tell whether any of these statuses and flags says that the row was undone."""
    signs = [_is_undone(cell) for cell in _cells(STATUSES, roles)]
    signs += [flag.str.contains(YES) & ~flag.str.contains(NEVER) for flag in _cells("cancelled", roles)]
    return pl.any_horizontal(signs).fill_null(False) if signs else pl.lit(False)


def _is_undone(status: pl.Expr) -> pl.Expr:
    """A log has few different statuses, so each is read once."""
    different = status.unique(maintain_order=True)
    words = different.str.replace_all("_", " ").str.replace_all(STANDS, "")
    return status.is_in(different.filter(words.str.contains(UNDONE)).implode())
