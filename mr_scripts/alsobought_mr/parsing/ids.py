"""Ids, a column at a time."""

import polars as pl

from alsobought_mr.parsing.text import ID_LIMIT, INVISIBLE, PADDING, WHOLE_FLOAT

NOBODY = [
    *("", "-", r"\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN"),
    *("null", "NULL", "Null", "(null)", "None", "none", "NONE", "undefined", "(not set)"),
]
"""What programs write for a missing value."""

EXPONENT = r"^[0-9](?:[.,]([0-9]+))?[eE]\+([0-9]+)$"
THOUSANDS = r"^[1-9][0-9]{0,2}(?:[,\xa0\u202f][0-9]{3})+$"
FORMATTED = r"^(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[０-９]+)$"
"""1.234.567 or full-width digits: a true id in some shops, a formatted number in others."""
CELL_ERROR = r"^#(?:REF!|VALUE!|NAME\?|NUM!|NULL!|DIV/0!|#+)$"


def normalise(ids: pl.Expr) -> pl.Expr:
    """The twin of `text.normalise_id`."""
    bare = ids.str.replace_all(INVISIBLE, "").str.normalize("NFC").str.strip_chars(PADDING)
    return bare.str.replace(WHOLE_FLOAT, "$1")


def read(raw: pl.Series, is_plain: bool) -> tuple[pl.Series, dict[str, pl.Series]]:
    """The ids as stored, null where there is none; and for each reason to reject an id, where it holds."""
    faults = {}
    # One search through the whole column spares most logs the work below.
    if not is_plain and raw.str.join("/").str.contains(r"[^!-~]|[+,#]|\.[0-9]").any():
        raw = _expand(raw.to_frame().select(normalise(pl.first())).to_series())
        faults["encoding"] = raw.str.contains("\ufffd", literal=True)
        faults["control_character"] = raw.str.contains(r"[\x00-\x1f\x7f]")
        faults["damaged_id"] = raw.str.contains(f"{EXPONENT}|{THOUSANDS}|{CELL_ERROR}")
    faults["long_id"] = raw.str.len_bytes() > ID_LIMIT
    missing = raw.is_in(NOBODY).fill_null(False)
    return (raw.set(missing, None) if missing.any() else raw), faults


def _expand(ids: pl.Series) -> pl.Series:
    """2.57597E+05 still has every digit of 257597. 1.23457E+18 has lost most, and stays to be rejected."""
    if not ids.str.contains("+", literal=True).any():
        return ids
    decimals = ids.str.extract(EXPONENT, 1).str.len_bytes()
    power = ids.str.extract(EXPONENT, 2).cast(pl.Int64, strict=False)
    number = ids.str.replace(",", ".").cast(pl.Float64, strict=False)
    exact = (decimals >= power) & (power < 15) & (number == number.round())
    return number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(exact.fill_null(False), ids)
