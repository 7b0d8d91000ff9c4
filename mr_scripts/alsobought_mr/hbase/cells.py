"""An item or a user is one row of JSON cells, which Phoenix shows as text.

A key is the id, a zero byte and the generation. With the id first, a load is spread over all the
regions that the last one filled, where a leading generation would send every write to the last region.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary, Lists

MAIN_CELLS = (b"cf:items", b"cf:scores", b"cf:detail")
"""A row's main list has these cells, and `detail` also holds a user's history. Any other list has one cell."""
BATCH_ENTRIES = 500_000

Cells = dict[bytes, bytes]
Put = tuple[bytes, Cells]


def encode(
    ids: pl.Series, tables: Mapping[str, Lists], *, main: str, items: Dictionary, generation: str
) -> Iterator[Put]:
    """Yield a row for each id that has a list in any of the tables."""
    sizes = np.sum([lists.size for lists in tables.values()], axis=0)
    numbers = np.flatnonzero(sizes)
    for some in arrays.batches(sizes[numbers], BATCH_ENTRIES):
        nested = {name: _nested(lists, numbers[some], items) for name, lists in tables.items()}
        first = nested.pop(main)
        if "histories" in nested:
            first = first.with_columns(history=nested.pop("histories").to_struct())
        texts = [_json(first["id"]), _json(first["score"]), _json(first.drop("id", "score").to_struct())]
        texts += [_json(columns.to_struct()) for columns in nested.values()]
        names = [*MAIN_CELLS, *(f"cf:{name}".encode() for name in nested)]
        keys = ids.gather(numbers[some]) + f"\0{generation}"
        for key, *cells in zip(*(text.cast(pl.Binary).to_list() for text in (keys, *texts)), strict=True):
            yield key, dict(zip(names, cells, strict=True))


def _nested(lists: Lists, numbers: np.ndarray, items: Dictionary) -> pl.DataFrame:
    """Return a row for each number, in which each column holds a list."""
    flat: dict[str, Any] = lists.rows(numbers)
    flat["id"] = items.text(flat["number"])
    entries, size = pl.DataFrame(dict(sorted(flat.items()))), lists.size[numbers]
    owner = pl.Series("owner", np.repeat(np.arange(len(size)), size)).set_sorted()
    filled = entries.with_columns(owner).group_by("owner", maintain_order=True).all().drop("owner")
    empty = entries.clear().select(pl.all().implode())
    return pl.concat([empty, filled])[np.cumsum(size > 0) * (size > 0)]


def _json(values: pl.Series) -> pl.Series:
    wrapped = values.to_frame("_").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"_":').str.strip_suffix("}")
