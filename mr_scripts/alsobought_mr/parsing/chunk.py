"""A chunk's bytes as a table of raw text: a row for each line, a column for each role.

polars reads the well-formed lines. It gives up on a whole chunk for one bad line, so the others
go one by one through Python's own readers.
"""

import contextlib
import csv
import json
import string
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import polars as pl

from alsobought_mr.parsing.layout import Layout
from alsobought_mr.records.blocks import unpack

Row = tuple[str | bool | None, ...]

_PLAIN = f"{string.ascii_letters}{string.digits}_-:/".encode()
# Floats that polars would round without a word, and escapes that it would turn into NUL.
_DELICATE_JSON = r":\s*-?(?:[0-9]{16,}\.|[0-9.]+[eE][-+0-9]+\s*[,}])|\\u[dD][89a-fA-F]"


class Chunk:
    def __init__(self, data: bytes, layout: Layout) -> None:
        self.data, self.layout = data, layout

    @cached_property
    def lines(self) -> pl.Series:
        if self.layout.kind == "table":
            cells = [column.cast(pl.String).fill_null("") for column in unpack(self.data).values()]
            return pl.DataFrame(cells).select(pl.concat_str(pl.all(), separator=",")).to_series()
        return pl.Series([self.data.removesuffix(b"\n")]).cast(pl.String).str.split("\n")[0]

    @cached_property
    def _marks(self) -> bytes:
        return self.data.translate(None, _PLAIN)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every cell is made of letters, digits, _ - : and /, so that none needs tidying."""
        if self.layout.kind != "delimited" or self.layout.constants.keys() - {"behaviour"}:
            return False
        return not self._marks.translate(None, b"\n" + self.layout.separator.encode())

    def fields(self) -> pl.DataFrame:
        """The roles' columns, and `whole`: whether the line has the shape of a row."""
        if self.layout.kind == "table":
            table = pl.DataFrame(unpack(self.data)).with_columns(whole=True)
        else:
            table = self._json() if self.layout.kind == "json" else self._delimited()
        table = table.with_columns(**{role: pl.lit(value) for role, value in self.layout.constants.items()})
        if "clock" in table.columns:
            table = table.with_columns(time=pl.concat_str("time", "clock", separator=" ", ignore_nulls=True))
        return table

    def _delimited(self) -> pl.DataFrame:
        separator, width = self.layout.separator, self.layout.width
        if b'"' not in self.data and self.data.endswith(b"\n"):
            shape = self._marks.translate(None, bytes(set(range(256)) - {ord(separator), ord("\n")}))
            if shape == (separator * (width - 1) + "\n").encode() * (len(shape) // width):
                return self._read_csv(self.data)
        code = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{code}]*)'
        fewest = max(self.layout.columns.values())  # Spreadsheets may leave out empty last cells.
        regular = self.lines.str.contains(f"^{cell}(?:{code}{cell}){{{fewest},{width - 1}}}$")
        table = self._merge(regular, self._read_csv, self._split, self.layout.columns)
        if self.layout.headed and not self.data.endswith(b"\n"):
            # A short last line with no line end was cut, perhaps in the middle of an id.
            table[-1, "whole"] = table[-1, "whole"] and len(split_cells(self.lines[-1], separator)) >= width
        return table

    def _read_csv(self, data: bytes) -> pl.DataFrame:
        separator, columns = self.layout.separator, self.layout.columns
        # A header of our own fixes the width, and keeps polars from taking an id like x^ for compressed data.
        header = separator.join(map(str, range(self.layout.width))).encode()
        table = pl.scan_csv(header + b"\n" + data, separator=separator, infer_schema=False)
        return table.select(**{role: str(at) for role, at in columns.items()}, whole=True).collect()

    def _split(self, line: str) -> Row:
        cells = split_cells(line, self.layout.separator)
        used = [cells[at] if at < len(cells) else None for at in self.layout.columns.values()]
        overflows = self.layout.headed and any(map(str.strip, cells[self.layout.width :]))
        return *used, not overflows and all(cell is not None and not _is_torn(cell, line) for cell in used)

    def _json(self) -> pl.DataFrame:
        keys = self.layout.keys
        regular = self.lines.str.contains(r"^\{.*\}$") & ~self.lines.str.contains(_DELICATE_JSON)
        try:
            table = self._merge(regular, self._read_json, self._decode, keys)
        except pl.exceptions.PolarsError:
            table = self._merge(regular & False, self._read_json, self._decode, keys)
        nested = pl.any_horizontal(pl.col(keys).str.contains(r'^(?:\[|\{["}])')).fill_null(False)
        return table.with_columns(whole=pl.col("whole") & ~nested)

    def _read_json(self, data: bytes) -> pl.DataFrame:
        schema: dict[str, Any] = {}
        columns = {}
        for role, path in self.layout.keys.items():
            level, column = schema, pl.struct(pl.all())
            for key in path[:-1]:
                level, column = level.setdefault(key, {}), column.struct.field(key)
            level[path[-1]], columns[role] = pl.String, column.struct.field(path[-1])
        return pl.read_ndjson(data, schema=_fields(schema)).select(**columns, whole=True)

    def _decode(self, line: str) -> Row:
        record = decode_object(line)
        return *(_text(value_at(record, path)) for path in self.layout.keys.values()), record is not None

    def _merge(
        self,
        regular: pl.Series,
        read_all: Callable[[bytes], pl.DataFrame],
        read_one: Callable[[str], Row],
        roles: Iterable[str],
    ) -> pl.DataFrame:
        if regular.all():
            return read_all(self.data.removesuffix(b"\n") + b"\n")
        schema = {**dict.fromkeys(roles, pl.String), "whole": pl.Boolean}
        others = self.lines.filter(~regular)
        distinct = others.unique().sort()  # Mostly they are all the same blank line.
        table = pl.DataFrame(list(map(read_one, distinct)), schema, orient="row")[others.rank("dense") - 1]
        if not regular.any():
            return table
        bulk = read_all(self.lines.filter(regular).str.join("\n").item().encode() + b"\n")
        places = pl.concat([regular.arg_true(), (~regular).arg_true()])
        return pl.concat([bulk, table])[places.arg_sort()]


def split_cells(line: str, separator: str) -> list[str]:
    """Quotes that break the rules of CSV count as plain characters."""
    if '"' in line:
        with contextlib.suppress(csv.Error):
            tidy = line.lstrip("\ufeff").rstrip(" ").replace(f'" {separator}', f'"{separator}')
            return next(csv.reader([tidy], delimiter=separator, skipinitialspace=True, strict=True))
    return line.split(separator)


def _is_torn(cell: str, line: str) -> bool:
    """Whether the cell has a quote at its edge that was not escaped, so is half of a broken pair."""
    return cell.strip().strip('"') != cell.strip() and cell.replace('"', '""') not in line


def decode_object(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line.lstrip("\ufeff"), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def value_at(record: Any, path: list[str]) -> Any:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="surrogatepass").decode(errors="replace")
    if isinstance(value, float) and abs(value) >= 2**53:
        return f"{value:.16e}"  # Good enough for a time, and plainly damaged as an id.
    return None if value is None else json.dumps(value)


def _fields(tree: dict[str, Any]) -> dict[str, Any]:
    return {key: pl.Struct(_fields(kind)) if isinstance(kind, dict) else kind for key, kind in tree.items()}
