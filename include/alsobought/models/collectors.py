"""Collectors turn a stage's output, which comes in any order, into tables that can be memory-mapped."""

from collections import defaultdict
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record
from alsobought_mr.records.tables import Dictionary, ListsWriter, text_order


class Collector(Protocol):
    def add(self, record: Record) -> None: ...

    def close(self) -> None: ...


class DictionaryCollector:
    """This numbers ids by falling popularity, and then by text.

    That keeps the accumulators' busiest cells together in the processor's cache, and it is the
    order of equal scores, whatever the shards were.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts: list[pl.DataFrame] = []

    def add(self, record: Record) -> None:
        self.parts.append(blocks.frame(record[1]))

    def close(self) -> None:
        totals = pl.concat(self.parts)
        totals = totals[text_order(totals["id"])].sort("users", descending=True, maintain_order=True)
        Dictionary.write(self.folder, totals["id"])
        arrays.append(self.folder, {column.name: column.to_numpy() for column in totals.drop("id")})


class ListsCollector:
    """This gathers a list for each number of a dictionary."""

    def __init__(self, folder: Path, *, dictionary: str) -> None:
        self.writer, self.count = ListsWriter(folder), len(Dictionary(folder.parent / dictionary))

    def add(self, record: Record) -> None:
        columns = {name: column.to_numpy() for name, column in blocks.unpack(record[1]).items()}
        self.writer.add(columns.pop("row"), columns.pop("size"), columns)

    def close(self) -> None:
        self.writer.close(self.count)


class CustomersCollector:
    """This numbers the customers as they come, and gathers each of their tables, whose columns are `TABLE.COLUMN`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.ids = folder, pl.Series(dtype=pl.String)
        self.writers: dict[str, ListsWriter] = {}

    def add(self, record: Record) -> None:
        block = blocks.unpack(record[1])
        ids, tables = block.pop("user_id"), defaultdict[str, arrays.Arrays](dict)
        for name, column in block.items():
            table, _, name = name.partition(".")
            tables[table][name] = column.to_numpy()
        for table, columns in tables.items():
            if table not in self.writers:
                self.writers[table] = ListsWriter(self.folder.parent / table)
            self.writers[table].add(np.arange(len(ids)) + len(self.ids), columns.pop("size"), columns)
        self.ids.append(ids)

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close(len(self.ids))
        Dictionary.write(self.folder, self.ids.rechunk())
