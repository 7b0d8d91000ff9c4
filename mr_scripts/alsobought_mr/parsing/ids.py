"""Ids, a column at a time."""

from functools import reduce
from operator import or_

import polars as pl

from alsobought_mr.parsing import guests
from alsobought_mr.parsing.text import ID_LIMIT, INVISIBLE, NO_BREAK_SPACE, PADDING, THOUSANDS, WHOLE_FLOAT

NOBODY = [
    *("", "-", r"\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN"),
    *("null", "NULL", "Null", "(null)", "None", "none", "NONE", "undefined", "(not set)"),
]
"""What programs write for a missing value."""
GUESTS = [
    *("-1", "00000000-0000-0000-0000-000000000000"),
    *(spell(word) for word in ("guest", "anonymous", "unknown") for spell in (str, str.title, str.upper)),
]
"""What shops write in place of a customer's id."""
PLACEHOLDERS = ["0", *GUESTS]
"""Shops write 0 for a guest too, but it is the first user of a data set that counts from there."""

EXPONENT = r"^[0-9](?:[.,]([0-9]+))?[eE]\+([0-9]+)$"
FORMATTED = r"^(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[０-９]+)$"
"""1.234.567 or full-width digits: a true id in some shops, a formatted number in others."""
CELL_ERROR = r"^#(?:REF!|VALUE!|NAME\?|NUM!|NULL!|DIV/0!|#+)$"


def normalise(ids: pl.Expr) -> pl.Expr:
    """The twin of `text.normalise_id`."""
    bare = ids.str.replace_all(INVISIBLE, "").str.normalize("NFC").str.strip_chars(PADDING)
    spaced = (
        pl.when(bare.str.contains(THOUSANDS)).then(bare).otherwise(bare.str.replace_all(NO_BREAK_SPACE, " "))
    )
    return spaced.str.replace(WHOLE_FLOAT, "$1")


def read(
    raw: pl.Series, is_plain: bool, missing: list[str] = NOBODY
) -> tuple[pl.Series, dict[str, pl.Series]]:
    """The ids as stored, null where there is none; and for each reason to reject an id, where it holds."""
    faults = {}
    # One search through the whole column spares most logs the work below.
    if not is_plain and raw.str.join("/").str.contains(r"[^!-~]|[+,#]|\.[0-9]").any():
        raw = _expand(raw.to_frame().select(normalise(pl.first())).to_series())
        faults["encoding"] = raw.str.contains("\ufffd", literal=True)
        faults["control_character"] = raw.str.contains(r"[\x00-\x1f\x7f]")
        faults["damaged_id"] = raw.str.contains(f"{EXPONENT}|{THOUSANDS}|{CELL_ERROR}")
    faults["long_id"] = raw.str.len_bytes() > ID_LIMIT
    return _without(raw, raw.is_in(missing)), faults


def read_users(
    raw: pl.DataFrame, is_plain: bool, with_guests: bool
) -> tuple[pl.Series, dict[str, pl.Series]]:
    """Like `read`, for each row's customer or else the guest that its other ids name."""
    kinds = [kind for kind in guests.KINDS if with_guests and kind in raw.columns]
    if kinds == ["order"]:
        raw = raw.with_columns(user=_customers_of_orders(raw, is_plain))
    # Zero is a customer only where nothing in the log or the settings speaks of guests.
    users, faults = read(
        raw["user"], is_plain, NOBODY + (GUESTS if with_guests and not kinds else PLACEHOLDERS)
    )
    if not is_plain and users.str.contains(guests.MARK, literal=True).any():
        users = users.str.replace(guests.RESERVED, f"customer{guests.MARK}$1")
        faults["long_id"] = users.str.len_bytes() > ID_LIMIT
    for kind in kinds:
        if users.has_nulls():
            users = users.fill_null(read_guests(raw[kind], is_plain))
    return users, faults


def read_guests(raw: pl.Series, is_plain: bool) -> pl.Series:
    """Return the ids in a column of visitors, sessions or orders, as guests are stored under them."""
    ids = raw.name + guests.MARK + read_optional(raw, is_plain)
    return _without(ids, ids.str.len_bytes() > ID_LIMIT)


def _customers_of_orders(raw: pl.DataFrame, is_plain: bool) -> pl.Series:
    """Some exports name the customer on an order's first line only, and its other lines are no guest's."""
    named = _without(raw["user"], raw["user"].is_in(NOBODY))
    if not named.has_nulls():
        return named
    lines = raw.select("time", user=named, order=read_optional(raw["order"], is_plain))
    above = pl.when(pl.col("order").is_not_null()).then(pl.col("user").forward_fill().over("order", "time"))
    return lines.select(pl.coalesce("user", above)).to_series()


def read_optional(raw: pl.Series, is_plain: bool) -> pl.Series:
    """Ids that a row can do without. One that is damaged or a placeholder is null, and harms no row."""
    ids, faults = read(raw, is_plain, NOBODY + PLACEHOLDERS)
    return _without(ids, reduce(or_, faults.values()))


def _without(ids: pl.Series, unwanted: pl.Series) -> pl.Series:
    return ids.set(unwanted.fill_null(False), None) if unwanted.any() else ids


def _expand(ids: pl.Series) -> pl.Series:
    """2.57597E+05 still has every digit of 257597. 1.23457E+18 has lost most, and stays to be rejected."""
    if not ids.str.contains("+", literal=True).any():
        return ids
    decimals = ids.str.extract(EXPONENT, 1).str.len_bytes()
    power = ids.str.extract(EXPONENT, 2).cast(pl.Int64, strict=False)
    number = ids.str.replace(",", ".").cast(pl.Float64, strict=False)
    exact = (decimals >= power) & (power < 15) & (number == number.round())
    return number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(exact.fill_null(False), ids)
