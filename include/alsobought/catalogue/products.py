"""A prepared catalogue: one memory-mapped file, which every process on the machine shares."""

import json
import zlib
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from alsobought.core.errors import Refusal
from alsobought.generations.texts import Texts
from alsobought_mr.layouts.kinds import ESCAPED_COMMA
from alsobought_mr.parsing.text import fold_word

OWN_COLUMNS = ("_hash", "_id", "_name", "_in_stock", "_published")
"""The shop's columns follow these, under their folded headers, which have no underscores."""
CACHED_LABELS = 20_000


class Product(NamedTuple):
    item_id: str
    name: str | None
    category: str | None
    in_stock: bool


@dataclass(frozen=True)
class Column:
    """Each row holds the code of one of the column's distinct values."""

    codes: np.ndarray
    values: pa.Array
    texts: Texts
    written: pa.Array
    """The values as the file has them. In a category, a comma that separates nothing is `ESCAPED_COMMA`."""

    @classmethod
    def of(cls, coded: pa.DictionaryArray, *, is_category: bool) -> "Column":
        values = written = coded.dictionary
        if is_category:
            values = pa.array(
                [each.replace(ESCAPED_COMMA, ",") for each in written.to_pylist()], written.type
            )
        return cls(coded.indices.to_numpy(), values, Texts(pa.chunked_array([values])), written)


def hash_of(id: str) -> int:
    return zlib.crc32(id.encode(errors="surrogatepass"))


class Catalogue:
    """Rows are sorted by the hash of their id. One more row, which is blank, stands for every missing item."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.table = table = pa.ipc.open_file(pa.memory_map(str(file))).read_all()
        self.missing = len(table) - 1
        self.hashes = table["_hash"].chunk(0).to_numpy().data
        self.ids, names = Texts(table["_id"]), Texts(table["_name"])
        self.in_stock = table["_in_stock"].chunk(0).to_numpy().view(bool)
        self.published = table["_published"].chunk(0).to_numpy().view(bool)
        """An item that is not published is not `in_stock` either."""
        self.summary: str = table.schema.metadata[b"summary"].decode()
        self.columns = {
            name: Column.of(table[name].chunk(0), is_category=name == "category")
            for name in table.column_names[len(OWN_COLUMNS) :]
        }
        roles, own = json.loads(table.schema.metadata[b"roles"]), {"item_id": self.ids, "name": names}
        self._own_cells = {header: own[role] for header, role in roles.items()}
        self.categories = categories = self.columns["category"]

        # This must not refer to the catalogue, which could then be freed only by the collector of cycles.
        @lru_cache(CACHED_LABELS)
        def label(row: int) -> tuple[str | None, str | None]:
            return names[row] or None, categories.texts[categories.codes.item(row)] or None

        self.label = label
        """This gives a row's name and category."""

    def frame(self) -> pl.DataFrame:
        """Return the `id`, `name` and `category` of every item."""
        items = self.table[: self.missing].select(["_id", "_name", "category"])
        return pl.DataFrame(items.rename_columns(["id", "name", "category"])).cast(pl.String)

    def parents(self) -> pl.DataFrame:
        """Return the `id` of every item and its `parent`, which is a variant's product and null for any other."""
        items = pl.DataFrame(self.table[: self.missing].select(["_id", "parent"])).cast(pl.String)
        return items.select(id="_id", parent=pl.col("parent").replace("", None))

    def labels(self, rows: np.ndarray) -> pl.DataFrame:
        """Return the `name` and `category` of these rows, with null for a blank."""
        names, categories = (
            self.table["_name"].take(rows),
            self.categories.values.take(self.categories.codes[rows]),
        )
        return pl.DataFrame({"name": names, "category": categories}).select(pl.all().replace("", None))

    def row(self, id: str) -> int:
        wanted = hash_of(id)
        at = bisect_left(self.hashes, wanted, 0, self.missing)
        while at < self.missing and self.hashes[at] == wanted:
            if self.ids[at] == id:
                return at
            at += 1
        return self.missing

    def rows(self, ids: Sequence[str]) -> list[int]:
        """Find many rows at once. The first row with an id's hash is nearly always its own."""
        wanted = np.fromiter(map(hash_of, ids), np.uint32, len(ids))
        likely = np.asarray(self.hashes)[: self.missing].searchsorted(wanted).tolist()
        return [row if self.ids[row] == id else self.row(id) for id, row in zip(ids, likely, strict=True)]

    def product(self, id: str) -> Product | None:
        if (row := self.row(id)) == self.missing:
            return None
        return Product(id, *self.label(row), bool(self.in_stock[row]))

    def cells(self, header: str) -> Callable[[int], str]:
        """Return what gives a row's text in any column, those of the ids and the names included."""
        if (own := self._own_cells.get(fold_word(header))) is not None:
            return own.__getitem__
        column = self.column(header)
        return lambda row: column.texts[column.codes.item(row)]

    def column(self, header: str) -> Column:
        found = self.columns.get(fold_word(header))
        if found is self.categories and len(found.values) == 1:
            raise Refusal("There are no categories. Set catalogue.path to a file with a category column.")
        if not found:
            raise Refusal(f"The catalogue has no column {header!r}. Rules can use {', '.join(self.columns)}.")
        return found
