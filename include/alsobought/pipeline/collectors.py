"""Collectors turn a stage's output, which comes in any order, into tables that can be memory-mapped."""

import shutil
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record
from alsobought_mr.records.tables import ListsWriter, Names, text_order


class Collector(Protocol):
    def add(self, record: Record) -> None: ...

    def close(self) -> None: ...


class Dictionary:
    """Numbers ids by falling popularity, then by text.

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
        self.folder.mkdir(parents=True)
        Names.write(self.folder, totals["id"])
        arrays.append(self.folder, {column.name: column.to_numpy() for column in totals.drop("id")})


class Ranked:
    """A list for each number of the dictionary `keys`."""

    def __init__(self, folder: Path, keys: str) -> None:
        self.writer, self.count = ListsWriter(folder), len(Names(folder.parent / keys))

    def add(self, record: Record) -> None:
        columns = {name: column.to_numpy() for name, column in blocks.unpack(record[1]).items()}
        self.writer.add(columns.pop("row"), columns.pop("size"), columns)

    def close(self) -> None:
        self.writer.close(self.count)


class Customers:
    """The dictionary of `customers`, numbered as they come, with their `recommendations` and `histories`."""

    def __init__(self, folder: Path) -> None:
        self.names, histories = folder.parent / "customers", folder.parent / "histories"
        for each in (self.names, histories):
            shutil.rmtree(each, ignore_errors=True)
        self.writers = {"recommendations": ListsWriter(folder), "histories": ListsWriter(histories)}
        self.ids = pl.Series(dtype=pl.String)

    def add(self, record: Record) -> None:
        block = blocks.unpack(record[1])
        numbers = np.arange(len(block["user_id"])) + len(self.ids)
        self.ids.append(block["user_id"])
        for table, writer in self.writers.items():
            prefix = f"{table}."
            columns = {n.removeprefix(prefix): c.to_numpy() for n, c in block.items() if n.startswith(prefix)}
            writer.add(numbers, columns.pop("size"), columns)

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close(len(self.ids))
        self.names.mkdir()
        Names.write(self.names, self.ids.rechunk())
