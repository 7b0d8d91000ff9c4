"""Delimited text, as Python's `csv` reads it.

The driver finds where each record ends, and puts it on one line. So every task reads the same records, wherever
the chunks were cut.
"""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

RECORD_LIMIT = 1 << 20
"""A quote that is still open after so many characters is never closed."""
BREAK = "\r"
"""This stands for a line break inside a record that was put on one line."""

csv.field_size_limit(max(csv.field_size_limit(), 2**30))


class Span(NamedTuple):
    """A record that goes on past the end of its first line. Without cells it is not valid CSV."""

    end: int
    cells: list[str] | None
    is_cut: bool = False
    """Whether the lines ended before the record did."""


def pattern(separator: str, cells: str = "*") -> str:
    """Return the pattern of a line that is a valid record, with `cells` repeats of a cell after its first."""
    code = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{code}]*)'
    return f"^{cell}(?:{code}{cell}){cells}$"


def cells_of(line: str, separator: str) -> list[str] | None:
    """Return the cells of a record that is on one line, or None if a quote is left open."""
    if '"' not in line:
        return line.split(separator)
    reader = csv.reader([line.lstrip("\ufeff"), ""], delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    return cells if reader.line_num == 1 else None


def open_lines(lines: pl.Series, separator: str) -> list[int]:
    """Return the number of each line that would leave a quote open, if a record began there."""
    doubtful = (~lines.str.contains(pattern(separator))).arg_true()
    return [at for at, line in zip(doubtful, lines[doubtful], strict=True) if not cells_of(line, separator)]


def span(lines: Sequence[str], start: int, separator: str) -> Span:
    """Read the record that begins on a line that leaves a quote open."""
    is_cut = False

    def fed() -> Iterator[str]:
        nonlocal is_cut
        size = 0
        for at in range(start, len(lines)):
            if (size := size + len(lines[at]) + 1) > RECORD_LIMIT:
                return
            yield lines[at] + "\n"
        is_cut = True

    reader = csv.reader(fed(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader, None)
    except csv.Error:
        cells = None
    return Span(start + reader.line_num, cells, is_cut)


def records(lines: Sequence[str], separator: str) -> dict[int, list[str]]:
    """Return the valid records of a sample, by the numbers of their first lines."""
    found, at = {}, 0
    while at < len(lines):
        end, cells = at + 1, cells_of(lines[at], separator)
        if cells is None:
            end, cells, _ = span(lines, at, separator)
        if cells is None:
            at += 1
        else:
            found[at], at = cells, end
    return found
