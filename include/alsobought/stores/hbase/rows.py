"""How a generation lies in HBase. An item or a user is one row of JSON cells, which Phoenix shows as text.

A key is the id, a zero byte and the generation. With the id first, a load is spread over all the
regions that the last one filled, where a leading generation would send every write to the last region.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic_core import from_json

from alsobought.generations.generation import Generation
from alsobought.generations.tables import (
    CUSTOMER,
    HISTORIES,
    ITEM,
    NEIGHBOURS,
    POPULARITY,
    RECOMMENDATIONS,
    Ids,
    Table,
)
from alsobought.stores.reading import RANKED_ITEMS, Entries
from alsobought_mr.parsing.text import ID_LIMIT
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary, Lists

FORMAT = 2
ITEMS, USERS = "item_recommendations", "user_recommendations"
GENERATIONS, POINTER = "recommendation_generations", "live_generation"
LIVE = b"live"
HBASE_TABLES = {ITEM: ITEMS, CUSTOMER: USERS}
MAIN_TABLES = {ITEM: NEIGHBOURS, CUSTOMER: RECOMMENDATIONS}
MAIN_CELLS = (b"cf:items", b"cf:scores", b"cf:detail")
"""A row's main list has these cells, and `detail` also holds a user's history. Any other list has one cell."""
PAGE_ITEMS, PAGE_BYTES = 10_000, 1_000_000
TYPES = {
    "number": np.int32,
    "cooccurrence": np.int32,
    "behaviour": np.uint8,
    "events": np.uint8,
    "personal": bool,
    "hidden": bool,
    "starts_visit": bool,
}
BATCH_ENTRIES = 500_000

Cells = dict[bytes, bytes]
Put = tuple[bytes, Cells]


def key(id: str, generation: str) -> bytes:
    """An id longer than any that is stored is cut, still too long to match, since HBase would refuse the key."""
    return f"{id[: ID_LIMIT + 1]}\0{generation}".encode(errors="surrogatepass")


def encode(generation: Generation, key: Ids) -> Iterator[list[Put]]:
    """Yield the rows of items or customers in batches. They come by number, which is unrelated to key order."""
    items = generation.dictionary(ITEM.dictionary)
    keys = items if key == ITEM else generation.dictionary(key.dictionary)
    tables = {each: generation.lists(each) for each in generation.tables if each.key == key and each.entry}
    sizes = np.sum([lists.size for lists in tables.values()], axis=0)
    numbers = np.flatnonzero((sizes > 0) & (keys.columns["position"] >= 0))
    for some in arrays.batches(sizes[numbers], BATCH_ENTRIES):
        nested = {table: _nested(lists, numbers[some], items) for table, lists in tables.items()}
        main = nested.pop(MAIN_TABLES[key])
        if HISTORIES in nested:
            main = main.with_columns(history=nested.pop(HISTORIES).to_struct())
        texts = [_json(main["id"]), _json(main["score"]), _json(main.drop("id", "score").to_struct())]
        texts += [_json(columns.to_struct()) for columns in nested.values()]
        names = [*MAIN_CELLS, *map(_cell, nested)]
        row_keys = keys.text(numbers[some]) + f"\0{generation.id}"
        rows = zip(*(text.cast(pl.Binary).to_list() for text in (row_keys, *texts)), strict=True)
        yield [(row, dict(zip(names, cells, strict=True))) for row, *cells in rows]


def _cell(table: Table) -> bytes:
    return b"cf:popular" if table == POPULARITY else f"cf:{table.name}".encode()


def _nested(lists: Lists, numbers: np.ndarray, items: Dictionary) -> pl.DataFrame:
    flat: dict[str, Any] = lists.rows(numbers)
    flat["id"] = items.text(flat["number"]).to_arrow()
    bounds = arrays.offsets(lists.size[numbers])
    return pl.DataFrame(
        {name: pl.Series(pa.LargeListArray.from_arrays(bounds, flat[name])) for name in sorted(flat)}
    )


def _json(values: pl.Series) -> pl.Series:
    wrapped = values.to_frame("_").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"_":').str.strip_suffix("}")


class HBaseRow:
    """A row's cells are decoded only when a list is first asked for."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.lists = cells, dict[str, Entries | None]()

    def entries(self, table: Table) -> Entries | None:
        if table.name not in self.lists:
            self.lists[table.name] = self._decode(table)
        return self.lists[table.name]

    def _decode(self, table: Table) -> Entries | None:
        if table == HISTORIES:
            return _entries(from_json(self.cells[MAIN_CELLS[-1]])["history"])
        if table != MAIN_TABLES[table.key]:
            return _entries(from_json(self.cells[_cell(table)])) if _cell(table) in self.cells else None
        ids, scores, detail = (from_json(self.cells[name], cache_strings=False) for name in MAIN_CELLS)
        detail.pop("history", None)
        return _entries({"id": ids, "score": scores, **detail})


def _entries(columns: dict[str, list]) -> Entries | None:
    ids = list(map(sys.intern, columns.pop("id")))  # Cached lists then share their ids.
    typed: arrays.Arrays = {
        name: np.array(each, TYPES.get(name, np.float32)) for name, each in columns.items()
    }
    return Entries(ids, typed) if ids else None


def pages(generation: Generation, table: Table) -> Iterator[Cells]:
    """Yield a ranking as cells of the generation's own record."""
    items, columns = generation.dictionary(ITEM.dictionary), generation.ranking(table)
    for at in range(0, min(len(columns["number"]), RANKED_ITEMS), PAGE_ITEMS):
        page = {name: column[at : at + PAGE_ITEMS].tolist() for name, column in columns.items()}
        page["id"] = items.text(page["number"]).to_list()
        yield {_cell(table) + b"%09d" % at: json.dumps(page, ensure_ascii=False).encode()}


def ranker_key(generation: str) -> str:
    """The ranker has a row of its own among the generations, so that reading a ranking does not fetch it."""
    return f"{generation}/ranker"


def ranker_pages(document: bytes, traits: np.ndarray) -> Iterator[Cells]:
    yield {b"cf:ranker": document}
    for at in range(0, len(traits), PAGE_BYTES):
        yield {b"cf:traits%012d" % at: traits[at : at + PAGE_BYTES].tobytes()}


def ranker(record: Cells) -> tuple[bytes, np.ndarray]:
    pages = (record[name] for name in sorted(record) if name.startswith(b"cf:traits"))
    return record[b"cf:ranker"], np.frombuffer(b"".join(pages), np.uint8)


def ranking(record: Cells, table: Table) -> Entries:
    found = [json.loads(record[name]) for name in sorted(record) if name[:-9] == _cell(table)]
    columns = {
        name: [each for page in found for each in page[name]] for name in (found[0] if found else ["id"])
    }
    ids = columns.pop("id")
    return Entries(
        ids,
        {
            "number": np.arange(len(ids)),
            **{
                name: np.array(each, np.float32 if name == "score" else None)
                for name, each in columns.items()
            },
        },
    )
