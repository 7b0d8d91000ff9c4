"""A chunk's bytes as a table of raw text: a row for each event, a column for each role.

polars reads the well-formed lines. It gives up on a whole chunk for one bad line, so the others
go one by one through Python's own readers.
"""

import json
import string
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from alsobought_mr.parsing import delimited
from alsobought_mr.parsing.ids import NOBODY
from alsobought_mr.parsing.layout import EACH, ESSENTIAL, Layout
from alsobought_mr.records.blocks import unpack

Row = tuple[Any, ...]

_PLAIN = f"{string.ascii_letters}{string.digits}_-:/".encode()
# Floats that polars would round without a word, and escapes that it would turn into NUL.
_DELICATE_JSON = r":\s*-?(?:[0-9]{16,}\.|[0-9.]+[eE][-+0-9]+\s*[,}])|\\u[dD][89a-fA-F]"
LIST_MARKS = " []{}\"'"
"""What surrounds the entries of a list that was written into one cell."""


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
        """The roles' columns; `line`, counted from 0; and `whole`, whether the line has the shape of a row.

        A line that lists several items or events gives a row for each.
        """
        if self.layout.kind == "table":
            table = pl.DataFrame(unpack(self.data)).with_columns(whole=True).with_row_index("line")
        else:
            table = self._json() if self.layout.kind == "json" else self._delimited().with_row_index("line")
        table = _row_for_each_item(table)
        for role, rewrites in self.layout.rewrites.items():
            for pattern, replacement in rewrites.items():
                table = table.with_columns(pl.col(role).str.strip_chars().str.replace(pattern, replacement))
        if "item 2" in table.columns:
            table = table.with_columns(item=pl.when(_is_filled("item")).then("item").otherwise("item 2"))
        if self.layout.item_separator:
            entries = pl.col("item").str.split(self.layout.item_separator)
            bare = entries.list.eval(pl.element().str.strip_chars(LIST_MARKS)).list.filter(pl.element() != "")
            table = table.with_columns(item=bare).explode("item", empty_as_null=True)
        table = table.with_columns(**{role: pl.lit(value) for role, value in self.layout.constants.items()})
        if "clock" in table.columns:
            table = table.with_columns(time=pl.concat_str("time", "clock", separator=" ", ignore_nulls=True))
        return table

    def swallowing(self) -> list[int]:
        """Return the lines of valid records that may be several rows between two stray quotes."""
        if self.layout.kind != "delimited" or self.is_plain or delimited.BREAK.encode() not in self.data:
            return []
        separators = pl.element().str.count_matches(self.layout.separator, literal=True)
        are_rows = self.lines.str.split(delimited.BREAK).list.eval(separators >= self.layout.width - 1)
        return (are_rows.list.all() & (are_rows.list.len() > 1)).arg_true().to_list()

    def _delimited(self) -> pl.DataFrame:
        separator, width = self.layout.separator, self.layout.width
        if b'"' not in self.data and self.data.endswith(b"\n"):
            shape = self._marks.translate(None, bytes(set(range(256)) - {ord(separator), ord("\n")}))
            if shape == (separator * (width - 1) + "\n").encode() * (len(shape) // width):
                return self._read_csv(self.data)
        cells = f"{{{self.layout.last_essential},{width - 1}}}"
        regular = self.lines.str.contains(delimited.pattern(separator, cells))
        table = self._merge(
            regular, self._read_csv, self._split, dict.fromkeys(self.layout.columns, pl.String)
        )
        if self.layout.headed and not self.data.endswith(b"\n"):
            # A short last line with no line end was cut, perhaps in the middle of an id.
            last = delimited.cells_of(self.lines[-1], separator) or ()
            table[-1, "whole"] = table[-1, "whole"] and len(last) >= width
        return table

    def _read_csv(self, data: bytes) -> pl.DataFrame:
        separator, columns = self.layout.separator, self.layout.columns
        # A header of our own fixes the width, and keeps polars from taking an id like x^ for compressed data.
        header = separator.join(map(str, range(self.layout.width))).encode()
        table = pl.scan_csv(header + b"\n" + data, separator=separator, infer_schema=False)
        return table.select(**{role: str(at) for role, at in columns.items()}, whole=True).collect()

    def _split(self, line: str) -> Row:
        valid = delimited.cells_of(line, self.layout.separator)
        cells = valid or line.split(self.layout.separator)  # `forget` must find a broken row's user too.
        used = {role: cells[at] if at < len(cells) else None for role, at in self.layout.columns.items()}
        essential = [cell for role, cell in used.items() if role in ESSENTIAL]
        overflows = self.layout.headed and any(map(str.strip, cells[self.layout.width :]))
        # The parser makes 7x of "7"x, which will do for a description but not for an id.
        is_exact = all(
            cell is not None and (cell.strip() in line or cell.strip().replace('"', '""') in line)
            for cell in essential
        )
        return *used.values(), bool(valid) and is_exact and not overflows

    def _json(self) -> pl.DataFrame:
        listed = [role for role, path in self.layout.keys.items() if EACH in path]
        types = {role: pl.List(pl.String) if role in listed else pl.String for role in self.layout.keys}
        regular = self.lines.str.contains(r"^\{.*\}$") & ~self.lines.str.contains(_DELICATE_JSON)
        try:
            table = self._merge(regular, self._read_json, self._decode, types)
        except pl.exceptions.PolarsError:
            table = self._merge(regular & False, self._read_json, self._decode, types)
        table = table.with_row_index("line")
        if listed:
            table = table.explode(listed, empty_as_null=True)
        essential = pl.col(role for role in types if role in (*ESSENTIAL, "item 2"))
        nested = pl.any_horizontal(essential.str.contains(r'^(?:\[|\{["}])')).fill_null(False)
        return table.with_columns(whole=pl.col("whole") & ~nested)

    def _read_json(self, data: bytes) -> pl.DataFrame:
        schema = _type_holding(list(self.layout.keys.values())).to_schema()
        columns = {role: _follow(pl.struct(pl.all()), path) for role, path in self.layout.keys.items()}
        return pl.read_ndjson(data, schema=schema).select(**columns, whole=True)

    def _decode(self, line: str) -> Row:
        record = decode_object(line)
        return *(text_at(record, path) for path in self.layout.keys.values()), record is not None

    def _merge(
        self,
        regular: pl.Series,
        read_all: Callable[[bytes], pl.DataFrame],
        read_one: Callable[[str], Row],
        types: Mapping[str, Any],
    ) -> pl.DataFrame:
        if regular.all():
            return read_all(self.data.removesuffix(b"\n") + b"\n")
        schema = {**types, "whole": pl.Boolean}
        others = self.lines.filter(~regular)
        distinct = others.unique().sort()  # Mostly they are all the same blank line.
        table = pl.DataFrame(list(map(read_one, distinct)), schema, orient="row")[others.rank("dense") - 1]
        if not regular.any():
            return table
        bulk = read_all(self.lines.filter(regular).str.join("\n").item().encode() + b"\n")
        places = pl.concat([regular.arg_true(), (~regular).arg_true()])
        return pl.concat([bulk, table])[places.arg_sort()]


def _is_filled(role: str) -> pl.Expr:
    return ~pl.col(role).fill_null("").str.strip_chars().is_in(NOBODY)


def _row_for_each_item(table: pl.DataFrame) -> pl.DataFrame:
    """Turn the roles `item#2`, `item#3` and so on into rows of their own."""
    further = [role for role in table.columns if "#" in role]
    rows = [table.drop(further)]
    for number in dict.fromkeys(role.partition("#")[2] for role in further):
        own = {role.partition("#")[0]: role for role in further if role.endswith(f"#{number}")}
        is_item = pl.any_horizontal(_is_filled(role) for role in own.values() if role.startswith("item"))
        rows.append(table.filter("whole", is_item).with_columns(**own).drop(further))
    return pl.concat(rows).sort("line", maintain_order=True) if further else table


def decode_object(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line.lstrip("\ufeff"), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def text_at(record: Any, path: Sequence[str]) -> Any:
    """The value at the end of the path as text, or a list of such values if the path enters a list."""
    if not path:
        return _text(record)
    if path[0] == EACH:
        return [text_at(entry, path[1:]) for entry in record] if isinstance(record, list) else []
    return text_at(record.get(path[0]) if isinstance(record, dict) else None, path[1:])


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="surrogatepass").decode(errors="replace")
    if isinstance(value, float) and abs(value) >= 2**53:
        return f"{value:.16e}"  # Good enough for a time, and plainly damaged as an id.
    return None if value is None else json.dumps(value)


def _type_holding(paths: list[list[str]]) -> Any:
    """The nested type that has text at the end of each path, and nothing else."""
    if not all(paths):
        return pl.String
    inside = {key: _type_holding([path[1:] for path in paths if path[0] == key]) for key, *_ in paths}
    return pl.List(inside[EACH]) if EACH in inside else pl.Struct(inside)


def _follow(column: pl.Expr, path: Sequence[str]) -> pl.Expr:
    if not path:
        return column
    if path[0] == EACH:
        return column.list.eval(_follow(pl.element(), path[1:]))
    return _follow(column.struct.field(path[0]), path[1:])
