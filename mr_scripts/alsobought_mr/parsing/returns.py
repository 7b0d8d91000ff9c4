"""Rows that look like purchases and are not: returns, and the lines of orders that came to nothing."""

import polars as pl

_STEMS = "(?:cancel|refund|return|void|fail|declin|reject|stornier|storno\\b|annul)"
UNDONE = rf"(?i)^(?:wc-|order[ -]?)?{_STEMS}|\b{_STEMS}l?ed\b"
"""A status that undoes an order begins with such a word, or has it in the past tense."""
STANDS = r"(?i)\b(?:(?:partial(?:ly)?|partly|not|non|no)[ -]*\w+|\w+able\b|returning\b)"
"""Phrases that only sound so. `partially refunded` does not say which line, so the order counts."""
YES = r"(?i)^(?:true|t|yes|y|x|wahr|ja|j|vrai|oui|s[ií]|是)$|[1-9]"
"""What a column such as `is_return` or `cancelled_at` holds for an undone order: a yes, a number or a date."""
NEVER = r"\b(?:0001|1753|1899|1900|1969|1970|9999)\b|^-1$"
"""What programs write where a date or a number has no value."""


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
    signs = [_is_undone(status) for status in statuses]
    if "cancelled" in rows.columns:
        flag = pl.col("cancelled").str.strip_chars()
        statuses.append(flag)
        signs.append(_is_undone(flag) | (flag.str.contains(YES) & ~flag.str.contains(NEVER)))
    if not signs or not rows.select(pl.any_horizontal(signs).any()).item():
        return pl.repeat(False, len(rows), eager=True)
    is_stated = pl.any_horizontal(status != "" for status in statuses)
    undone = pl.when(is_stated).then(pl.any_horizontal(signs).fill_null(False))
    same_order = [role for role in ("user", "time", "order") if role in rows.columns]
    return rows.select((undone.forward_fill().over(same_order) & bought).fill_null(False)).to_series()


def _is_undone(status: pl.Expr) -> pl.Expr:
    """A log has few different statuses, so each is read once."""
    different = status.unique(maintain_order=True)
    words = different.str.replace_all("_", " ").str.replace_all(STANDS, "")
    return status.is_in(different.filter(words.str.contains(UNDONE)).implode())
