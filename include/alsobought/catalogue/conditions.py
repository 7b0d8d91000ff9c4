"""Read a catalogue's cells as rules do: as lists of values, as numbers or as dates."""

import datetime as dt
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought.settings.placements import DATE, NUMBER
from alsobought_mr.layouts.kinds import ESCAPED_COMMA
from alsobought_mr.parsing.text import normalise_id

COMPARISONS = {"<": pl.Expr.lt, "<=": pl.Expr.le, ">": pl.Expr.gt, ">=": pl.Expr.ge}
LISTS, LEVELS = ",;|", ">/"
"""These marks separate a cell's values, and the levels of a category."""
END = "\x1f"
ONE_NUMBER = r"^(?:\pL+\.? ?\p{Sc}|\pL+[. ]+|[^\pL\d,;|]*)[\d.,'\s]*\d(?:e[-+]?\d+)?(?:\s+\pL+|[^\pL\d]*)$"
"""A cell that is a number with at most a currency or a unit, unlike `A5` or `38|39`."""
MOST_CATEGORIES = 8
"""Only so many of an item's categories count towards a limit."""


class Condition(NamedTuple):
    """With `=`, a cell must have one of the values, and with `!=` none of them."""

    column: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return self.column + self.operator + " or ".join(self.values)


def meets(catalogue: Catalogue, condition: Condition) -> np.ndarray:
    """Tell for each distinct value of the condition's column whether it meets the condition."""
    column, cell, values = catalogue.column(condition.column), pl.first(), condition.values
    if compare := COMPARISONS.get(condition.operator):
        is_date = re.fullmatch(DATE, values[0])
        met = (
            compare(_date(cell), dt.date.fromisoformat(values[0]))
            if is_date
            else compare(as_number(cell), float(values[0]))
        )
    else:
        marks = LISTS + LEVELS if column is catalogue.categories else LISTS
        wanted = pl.Series([normalise_id(value).encode(errors="replace").decode() for value in values])
        met = _terms(cell, marks).str.contains_any(
            wanted.to_frame().select(_terms(cell, marks)).to_series().to_list()
        )
        if numbers := [float(value) for value in values if re.fullmatch(NUMBER, value)]:
            is_number = cell.str.to_lowercase().str.contains(ONE_NUMBER) & ~cell.str.contains(r",\s")
            met = (
                pl.when(is_number & as_number(cell).is_not_null())
                .then(as_number(cell).is_in(numbers))
                .otherwise(met)
            )
        if dates := [dt.date.fromisoformat(value) for value in values if re.fullmatch(DATE, value)]:
            met |= _date(cell).is_in(dates).fill_null(False)
        met = ~met if condition.operator == "!=" else met
    return pl.DataFrame([pl.Series(column.values)]).select(met.fill_null(False)).to_series().to_numpy()


def groups(catalogue: Catalogue, header: str, *, split: bool) -> np.ndarray:
    """Return a row for each distinct value of a column, with the numbers of the groups that it is in, and then -1.

    Values that differ only in case or spacing are one group. With `split`, a cell may list several.
    """
    cells = pl.DataFrame({"cell": pl.Series(catalogue.column(header).written)}).with_row_index()
    text = pl.col("cell").str.to_lowercase().str.replace_all(rf"\s*[{LEVELS}]\s*", ">")
    text = text.str.replace_all(ESCAPED_COMMA, "", literal=True)
    if split:
        cells = cells.with_columns(text.str.extract_all(f"[^{LISTS}]+")).explode("cell", empty_as_null=True)
    named = (
        cells.with_columns(text.str.strip_chars()).filter(pl.col("cell") != "").unique(maintain_order=True)
    )
    named = named.with_columns(group=pl.col("cell").rank("dense"), place=pl.int_range(pl.len()).over("index"))
    index, place, group = (
        named.filter(pl.col("place") < MOST_CATEGORIES)[name].to_numpy()
        for name in ("index", "place", "group")
    )
    found = np.full((len(catalogue.column(header).values), place.max(initial=0) + 1), -1, np.int32)
    found[index, place] = group
    return found


def _terms(cell: pl.Expr, marks: str) -> pl.Expr:
    """Spell a cell so that each of its values, or each run of levels, stands between two ENDs."""
    tight = cell.str.to_lowercase().str.strip_chars().str.replace_all(rf"\s*([{LISTS}{LEVELS}])\s*", "$1")
    return END + tight.str.replace_all(f"[{marks}]", END) + END


def as_number(cell: pl.Expr) -> pl.Expr:
    """Read numbers as people type them: 19.99, 19,99, $1,299.00, 1.299,00, 20 EUR or 4.5E+00. Any other is null."""
    bare = cell.str.replace_all(r"^\D*\pL\.\s*|^[^\d.-]+|\D+$|[\s']", "")
    has_decimal_comma = bare.str.contains(r",(\d\d?|\d{4,})([eE].*)?$|\..*[,.]|^-?0,")
    with_point = bare.str.replace_all(".", "", literal=True).str.replace_all(",", ".")
    plain = pl.when(has_decimal_comma).then(with_point).otherwise(bare.str.replace_all(",", ""))
    return plain.cast(pl.Float64, strict=False)


def _date(cell: pl.Expr) -> pl.Expr:
    """Read the date at a cell's start: year first, or day first with dots. 03/04/2025 could be either, and is null."""
    start = cell.str.extract(r"^\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?\.\d\d?\.\d{4})").str.replace_all("/", "-")
    return pl.coalesce(start.str.to_date(pattern, strict=False) for pattern in ("%Y-%m-%d", "%d.%m.%Y"))
