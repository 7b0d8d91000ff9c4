"""A catalogue's file as a table of text, with null for an empty cell."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from alsobought_mr.parsing import delimited
from alsobought_mr.parsing.text import fold_word

SEPARATORS = ",;\t|"
TITLE_ROWS = 30
TOP_CHARACTERS = 100_000
LONGEST_CELL = 2_000
BATCH_ROWS = 20_000

Known = Callable[[Sequence[str]], Sequence[str]]
"""This gives those of a line's cells that would be of use as headers."""


def of_csv(content: bytes, *, encoding: str, known: Known) -> pl.DataFrame:
    """The csv module takes the quote in `12" pizza` as text, which polars does not."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a workbook or an archive, and must be saved as CSV")
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else encoding
    text = io.TextIOWrapper(io.BytesIO(content), encoding).read().lstrip("\ufeff")
    del content
    if text.lstrip().startswith("<"):
        raise ValueError("it is a web page or XML, and must be exported as CSV")
    separator, titles = _header(text[:TOP_CHARACTERS].split("\n")[:TITLE_ROWS], known)
    file = io.StringIO(text)
    for _ in range(titles):
        file.readline()
    lines = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    header = next(lines, [])
    places = {name: at for at, name in reversed(list(enumerate(header))) if fold_word(name)}
    last = max((places[name] for name in known(header)), default=0)

    def whole_rows() -> Iterator[list[str]]:
        line = titles + lines.line_num + 1
        try:
            for row in lines:
                if any(map(str.strip, row)) and row != header:
                    if len(row) <= last or any(row[len(header) :]):
                        raise ValueError(
                            f"line {line} has {len(row)} fields where the header has {len(header)}"
                        )
                    yield row if len(row) == len(header) else (row + [""] * len(header))[: len(header)]
                line = titles + lines.line_num + 1
        except csv.Error as error:
            raise ValueError(f"a quote in the row on line {line} is not closed properly ({error})") from None

    rows, schema = whole_rows(), dict.fromkeys(sorted(places, key=places.__getitem__), pl.String)
    batches = [pl.DataFrame(schema=schema)]
    while columns := list(zip(*itertools.islice(rows, BATCH_ROWS), strict=True)):
        batch = pl.DataFrame({name: columns[places[name]] for name in schema}, schema=schema)
        batches.append(batch.select(pl.nth(at).str.head(_longest(name)) for at, name in enumerate(schema)))
    return _tidy(pl.concat(batches))


def of_parquet(content: bytes) -> pl.DataFrame:
    """Every cell becomes text, and a list of texts becomes several values in one cell."""
    table = pl.read_parquet(content).with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    plain = (each for each in table if not each.dtype.is_nested() and each.dtype != pl.Binary)
    return _tidy(table.select(each.cast(pl.String) for each in plain))


def _longest(header: str) -> int:
    """A column of descriptions may hold whole pages, with their pictures. A list of variants must stay whole."""
    return delimited.RECORD_LIMIT if "variations" in header else LONGEST_CELL


def _header(lines: list[str], known: Known) -> tuple[str, int]:
    """Return the separator, and the number of the first line with most known headers. Those above are titles."""
    found = {
        (separator, at): (len(known(cells)), -at, len(cells))
        for separator in SEPARATORS
        for at, cells in delimited.records(lines, separator).items()
        if "".join(cells).strip() and not lines[at].lower().startswith("sep=")
    }
    return max(found, key=found.__getitem__, default=(",", 0))


def _tidy(table: pl.DataFrame) -> pl.DataFrame:
    """Shop systems write '-1, so that a spreadsheet does not take it for a formula."""
    return table.select(pl.all().str.strip_chars().str.replace(r"^'(-[\d.,]+)$", "$1").replace("", None))
