"""How a generation lies in HBase. A list is one row of JSON cells, which Phoenix and the shell show as text.

A key is the id, a zero byte and the generation. With the id first, a load is spread over all the
regions that the last one filled, where a leading generation would send every write to the last region.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic_core import from_json

from alsobought.generations.generation import Generation
from alsobought.stores import Customer, Entries
from alsobought_mr.parsing.text import ID_LIMIT
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists, Names

FORMAT = 1
ITEMS, USERS = "item_recommendations", "user_recommendations"
GENERATIONS, POINTER = "recommendation_generations", "live_generation"
LIVE = b"live"
CELLS = (b"cf:items", b"cf:scores", b"cf:detail")
TYPES = {"number": np.int32, "hidden": np.bool_}
BATCH_ENTRIES = 500_000

Cells = dict[bytes, bytes]
Row = tuple[bytes, Cells]


def key(id: str, generation: str) -> bytes:
    """An id longer than any that is stored is cut, still too long to match, since HBase would refuse the key."""
    return f"{id[: ID_LIMIT + 1]}\0{generation}".encode(errors="surrogatepass")


def encode(generation: Generation, table: str) -> Iterator[list[Row]]:
    """The rows of ITEMS or USERS in batches. They come by number, which has nothing to do with key order."""
    items = generation.names("items")
    keys = items if table == ITEMS else generation.names("customers")
    lists = generation.lists("neighbours" if table == ITEMS else "recommendations")
    histories = None if table == ITEMS else generation.lists("histories")
    sizes = lists.size + (histories.size if histories else 0)
    numbers = np.flatnonzero((sizes > 0) & (keys.columns["position"] >= 0))
    for some in arrays.batches(sizes[numbers], BATCH_ENTRIES):
        columns = _nested(lists, numbers[some], items)
        readable = [_json(columns.pop(name)) for name in ("id", "score")]
        columns.pop("cooccurrence", None)
        if histories:
            columns["history"] = pl.DataFrame(_nested(histories, numbers[some], items)).to_struct()
        detail = pl.DataFrame(columns).to_struct().struct.json_encode()
        texts = [keys.text(numbers[some]) + f"\0{generation.id}", *readable, detail]
        rows = zip(*(text.cast(pl.Binary).to_list() for text in texts), strict=True)
        yield [(row, dict(zip(CELLS, cells, strict=True))) for row, *cells in rows]


def _nested(lists: Lists, numbers: np.ndarray, items: Names) -> dict[str, pl.Series]:
    flat: dict[str, Any] = lists.rows(numbers)
    flat["id"] = items.text(flat["number"]).to_arrow()
    bounds = arrays.offsets(lists.size[numbers])
    return {name: pl.Series(pa.LargeListArray.from_arrays(bounds, flat[name])) for name in sorted(flat)}


def _json(lists: pl.Series) -> pl.Series:
    wrapped = lists.to_frame("_").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"_":').str.strip_suffix("}")


def neighbours(cells: Cells) -> Entries:
    ids, scores, detail = (from_json(cells[name], cache_strings=False) for name in CELLS)
    return _entries(list(map(sys.intern, ids)), {"score": scores, **detail})  # cached lists share their ids


def customer(cells: Cells) -> Customer:
    ids, scores, detail = (from_json(cells[name], cache_strings=False) for name in CELLS)
    history = detail.pop("history")
    return Customer(_entries(ids, {"score": scores, **detail}), _entries(history.pop("id"), history))


def _entries(ids: list[str], columns: dict[str, list]) -> Entries:
    return Entries(ids, {name: np.array(each, TYPES.get(name, np.float32)) for name, each in columns.items()})
