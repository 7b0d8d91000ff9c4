"""A keyed block holds some text ids, and each one's list in each of several tables.

It has a column of the ids, and `TABLE.size` and `TABLE.COLUMN` for each table. The recommend stage writes these.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.tables import Lists


def pack(ids: pl.Series, tables: Mapping[str, Lists], *, numbers: np.ndarray) -> bytes:
    """The lists with these `numbers` are those of the `ids`."""
    block: dict[str, pl.Series | np.ndarray] = {ids.name: ids}
    for table, lists in tables.items():
        columns = {"size": lists.size[numbers], **lists.rows(numbers)}
        block |= {f"{table}.{name}": column for name, column in columns.items()}
    return blocks.pack(block, "lz4")


def unpack(value: bytes) -> tuple[pl.Series, dict[str, Lists]]:
    """Return the ids and the tables. A list's number is the position of its id."""
    block, tables = blocks.unpack(value), defaultdict[str, arrays.Arrays](dict)
    [ids] = (block.pop(name) for name in list(block) if "." not in name)
    for name, column in block.items():
        table, _, name = name.partition(".")
        tables[table][name] = column.to_numpy()
    return ids, {
        table: Lists(start=arrays.offsets(columns["size"])[:-1], **columns)
        for table, columns in tables.items()
    }
