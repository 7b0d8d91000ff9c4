"""A keyed block holds some text ids, and each one's list in each of several tables.

It has a column of the ids, and `TABLE.size` and `TABLE.COLUMN` for each table. The recommend stage writes these.
"""

from collections import defaultdict

import polars as pl

from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.tables import Lists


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
