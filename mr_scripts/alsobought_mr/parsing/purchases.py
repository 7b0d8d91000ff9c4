"""Read a purchase's quantity, price and status, by which it may turn out to be a return or a cancellation."""

import polars as pl

from alsobought_mr import events
from alsobought_mr.events import BUY, CANCEL, CART, RETURN, UNCART
from alsobought_mr.parsing.layout import FLAGS, STATUSES

STATES = ("", events.PAID, events.FAILED, events.CANCELLED, events.REFUNDED, "return")
"""What a row's statuses and flags can say. Where they differ, the later of these holds."""
STEMS = {
    events.FAILED: "fail|declin|reject",
    events.CANCELLED: r"cancel|void|stornier|storno\b|annul",
    events.REFUNDED: "refund|return",
}
PATTERNS = {
    events.PAID: r"\b(?:paid|complete|captured|settled|succe|processing|shipped|delivered|fulfilled|bezahlt)",
    # A status that undoes an order begins with such a word, or has it in the past tense.
    **{state: rf"^(?:wc-|order[ -]?)?(?:{stems})|\b(?:{stems})l?ed\b" for state, stems in STEMS.items()},
    "return": "^(?:return|refund)$",
}
STANDS = (
    r"\b(?:(?:partial(?:ly)?|partly|not|non|no)[ -]*\w+|\w+able\b|returning\b"
    r"|(?:cancel|refund|return)\w*[ -]*(?:request|reject|denied|declin|fail)\w*(?:[ -]+(?:reject|declin|fail)\w*)?)"
)
"""Phrases that only sound so. `partially refunded` does not say which line, so the order counts."""
YES = r"^(?:true|t|yes|y|x|wahr|ja|j|vrai|oui|s[ií]|是)$|[1-9]"
"""What a column such as `is_return` or `cancelled_at` holds for an undone order: a yes, a number or a date."""
NEVER = r"\b(?:0001|1753|1899|1900|1969|1970|9999)\b|^-1$"
"""What programs write where a date or a number has no value."""
NEGATIVE = r"^\D{0,5}(?:[-−].*[1-9]|\([^)]*[1-9])|[1-9](?:.*\d)?-$"
"""This matches -2, (2), 2- and $-2.50, but neither -0.00 nor the round price 2,-."""
DIGITS = r"[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?"
THOUSANDS = r"^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3}){2,})$"
"""A whole number in groups. Databases write 1.000 for one, so a lone point is always the decimal one."""


def interpret(rows: pl.DataFrame, *, by_line: list[str]) -> pl.DataFrame:
    """Settle each row's behaviour, and put the fields of purchases in place of their cells.

    The statuses `by_line` speak only of their own line. Quantities and prices lose their signs.
    """
    roles = [role for role in rows.columns if role.startswith(("quantity", "price", "amount", *STATUSES))]
    if not roles and "order" not in rows.columns and not (rows["behaviour"] == CANCEL).any():
        return rows
    behaviour, order = (
        pl.col("behaviour"),
        pl.col("order") if "order" in rows.columns else pl.lit(None, pl.String),
    )
    of_order, of_line = _states(rows, by_line=by_line)
    state = pl.max_horizontal(of_order, of_line)
    gives_back = _is_negative([role for role in roles if role == "quantity"])
    pays_back = _is_negative([role for role in roles if role.startswith(("price", "amount"))])
    is_return = (state == STATES.index("return")) | gives_back | pays_back & pl.col("item").is_not_null()
    ends_order = behaviour.is_in([BUY, CANCEL]) & (state > STATES.index(events.PAID))
    named = pl.lit(pl.Series(STATES))
    rows = rows.with_columns(
        behaviour=pl.when((behaviour == BUY) & is_return | (behaviour == CANCEL) & order.is_null())
        .then(RETURN)
        .when(ends_order)
        .then(CANCEL)
        .when((behaviour == BUY) & pays_back)  # Money for no item is a coupon, or a refund of who knows what.
        .then(None)
        .when((behaviour == CART) & gives_back)
        .then(UNCART)
        .otherwise(behaviour)
        .cast(pl.UInt8),
        status=pl.when(of_order > STATES.index(events.PAID))
        .then(named.gather(of_order))
        .when(of_line > STATES.index(events.PAID))
        .then(events.OF_LINE + named.gather(of_line))
        .when(behaviour == CANCEL)
        .then(pl.lit(events.CANCELLED))
        .when(state > 0)
        .then(pl.lit(events.PAID)),
    )
    refunds_order = (behaviour == RETURN) & pl.col("item").is_null() & order.is_not_null()
    rows = rows.with_columns(
        behaviour=pl.when(refunds_order).then(pl.lit(CANCEL, pl.UInt8)).otherwise(behaviour),
        status=pl.when(refunds_order).then(pl.lit(events.REFUNDED)).when(behaviour != RETURN).then("status"),
    )
    is_purchase = behaviour.is_in([BUY, RETURN, CANCEL])
    rows = rows.with_columns(
        *(
            pl.when(is_purchase).then(name).alias(name)
            for name in events.OF_PURCHASES
            if name in rows.columns
        ),
        item=pl.when((behaviour == CANCEL) & order.is_not_null())
        .then(pl.col("item").fill_null(""))
        .otherwise("item"),
    )
    return rows.with_columns(magnitudes(rows[role]) for role in ("quantity", "price") if role in roles)


def magnitudes(cells: pl.Series) -> pl.Series:
    """Read numbers such as 2, -2.50, $1,234.50 and 1.234,50 €, without their signs. Anything else is null."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        digits = pl.first().str.extract(DIGITS, 0).str.replace_all(r"['’\s]", "")
        whole = digits.str.replace_all("[.,]", "")
        decimal = (
            digits.str.replace(r"[.,]([^.,]*)$", "#$1").str.replace_all("[.,]", "").str.replace("#", ".")
        )
        written = pl.when(digits.str.contains(THOUSANDS)).then(whole).otherwise(decimal)
        numbers = cells.to_frame().select(written.cast(pl.Float64, strict=False)).to_series()
    return numbers.abs().set(~numbers.is_finite().fill_null(True), None).alias(cells.name)


def _is_negative(roles: list[str]) -> pl.Expr:
    signs = (pl.col(role).str.strip_chars().str.contains(NEGATIVE) for role in roles)
    return pl.any_horizontal(pl.lit(False), *signs).fill_null(False)


def _states(rows: pl.DataFrame, *, by_line: list[str]) -> tuple[pl.Expr, pl.Expr]:
    """Return what is said of each row's order, and of its own line, as places in STATES.

    Some exports give an order's status on its first line only, so a line without one takes the status of the
    line above it with the same user, time and order.
    """
    roles = [role for role in rows.columns if role.startswith(STATUSES) and role not in by_line]
    of_order, of_line = (
        pl.max_horizontal(pl.repeat(0, pl.len(), dtype=pl.UInt8), *(_state(rows[role]) for role in some))
        for some in (roles, by_line)
    )
    if roles:
        is_stated = pl.any_horizontal(pl.col(role).str.strip_chars() != "" for role in roles)
        same_order = [role for role in ("user", "time", "order") if role in rows.columns]
        stated = rows.select(*same_order, state=pl.when(is_stated).then(of_order))
        if stated["state"].has_nulls() and stated["state"].max():
            stated = stated.select(pl.col("state").forward_fill().over(same_order))
        of_order = pl.lit(stated["state"].fill_null(0))
    return of_order, of_line


def _state(cells: pl.Series) -> pl.Expr:
    """Read one column of statuses or flags. It has few different cells, so each is read once."""
    different = cells.unique()
    text = pl.first().str.strip_chars().str.to_lowercase()
    words = text.str.replace_all("_", " ").str.replace_all(STANDS, "")
    signs = {state: words.str.contains(pattern) for state, pattern in PATTERNS.items()}
    if (flag := cells.name.partition(" ")[0]) in FLAGS:
        is_set = pl.any_horizontal(signs[state] for state in STEMS) | text.str.contains(
            YES
        ) & ~text.str.contains(NEVER)
        signs = {flag: is_set}
    state = pl.max_horizontal(
        pl.when(sign).then(STATES.index(name)).otherwise(0) for name, sign in signs.items()
    )
    return pl.lit(
        cells.replace_strict(different, different.to_frame().select(state).to_series(), return_dtype=pl.UInt8)
    )
