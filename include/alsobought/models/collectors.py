"""Collectors turn a stage's output, which comes in any order, into tables that can be memory-mapped."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought.generations.tables import RANKER, RECOMMENDED, VARIANTS
from alsobought.models import rankers
from alsobought_mr.model import trending
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays, blocks, keyed
from alsobought_mr.records.streaming import Record
from alsobought_mr.records.tables import Dictionary, Lists, ListsWriter, text_order


class Collector(Protocol):
    def add(self, record: Record) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Build:
    """What the driver's side of a stage works with."""

    tables: Path
    parameters: Parameters
    catalogue: Catalogue | None
    trained: rankers.Trained | None = None

    def products(self) -> pl.DataFrame:
        """Return the `id`, `name` and `category` of the catalogue's items. Pooled variants go by their first."""
        assert self.catalogue
        items = self.catalogue.frame()
        if not self.parameters.pools_variants:
            return items
        items = items.with_columns(parent=self.catalogue.parents()["parent"]).sort(
            pl.col("parent").is_not_null(), "id"
        )
        return items.select(id=pl.coalesce("parent", "id"), name="name", category="category").unique(
            "id", keep="first"
        )


class UsersCollector:
    """This numbers ids by falling popularity, and then by text.

    That keeps the accumulators' busiest cells together in the processor's cache, and it is the
    order of equal scores, whatever the shards were.
    """

    dictionary = "users"

    def __init__(self, build: Build) -> None:
        self.build, self.parts = build, list[pl.DataFrame]()

    def add(self, record: Record) -> None:
        self.parts.append(blocks.frame(record[1]))

    def close(self) -> None:
        self._number(pl.concat(self.parts))

    def _number(self, totals: pl.DataFrame) -> pl.DataFrame:
        totals = totals[text_order(totals["id"])].sort("users", descending=True, maintain_order=True)
        Dictionary.write(_write(self.build.tables / self.dictionary, totals.drop("id")), totals["id"])
        return totals.with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))


class ItemsCollector(UsersCollector):
    """This also numbers the catalogue's items that have no users yet, and ranks the best-sellers."""

    dictionary = "items"

    def close(self) -> None:
        totals, parameters = pl.concat(self.parts), self.build.parameters
        if self.build.catalogue and parameters.borrowing:
            unsold = self.build.products().select("id").join(totals, on="id", how="anti")
            totals = pl.concat([totals, unsold], how="diagonal").with_columns(pl.exclude("id").fill_null(0))
        items = self._number(totals)
        if self.build.trained:
            dictionary, folder = Dictionary(self.build.tables / "items"), self.build.tables / RANKER
            rankers.write(folder, self.build.trained, dictionary=dictionary, catalogue=self.build.catalogue)
        popular = items.select("number", users="all_users").filter(pl.col("users") > 0)
        _write(self.build.tables / "popularity", popular.sort("users", descending=True, maintain_order=True))
        if parameters.pools_variants:
            logged = items.select("number", "logged").filter(pl.col("logged") > 0)
            _write(
                self.build.tables / VARIANTS.name, logged.sort("logged", descending=True, maintain_order=True)
            )
        if "trending" in parameters.placements:
            _write(self.build.tables / "trending", trending.ranking(items, parameters))


class ListsCollector:
    """This gathers a list for each number of a dictionary. A record's key says which table it belongs to."""

    def __init__(self, build: Build, *, dictionary: str, name: str = "{}") -> None:
        self.tables, self.name, self.count = build.tables, name, len(Dictionary(build.tables / dictionary))
        self.writers: dict[str, ListsWriter] = {}

    def add(self, record: Record) -> None:
        self.add_lists(
            record[0].decode(), {name: each.to_numpy() for name, each in blocks.unpack(record[1]).items()}
        )

    def add_lists(self, table: str, columns: arrays.Arrays) -> None:
        if table not in self.writers:
            self.writers[table] = ListsWriter(self.tables / self.name.format(table))
        self.writers[table].add(columns.pop("row"), columns.pop("size"), columns)

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close(self.count)


class CustomerTables:
    """This numbers the customers as they come, and writes each of their tables."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.ids = folder, pl.Series(dtype=pl.String)
        self.writers: dict[str, ListsWriter] = {}

    def add(self, ids: pl.Series, tables: dict[str, Lists]) -> None:
        for table, lists in tables.items():
            if table not in self.writers:
                self.writers[table] = ListsWriter(self.folder / table)
            self.writers[table].add(np.arange(len(ids)) + len(self.ids), lists.size, lists.columns)
        self.ids.append(ids)

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close(len(self.ids))
        shutil.rmtree(self.folder / "customers", ignore_errors=True)
        Dictionary.write(self.folder / "customers", self.ids.rechunk())


class CustomersCollector:
    """This gathers the customers' tables from keyed blocks, and counts the lists that recommend each item."""

    def __init__(self, build: Build) -> None:
        self.tables = CustomerTables(build.tables)
        self.lists = np.zeros(len(Dictionary(build.tables / "items")), np.int64)

    def add(self, record: Record) -> None:
        ids, tables = keyed.unpack(record[1])
        self.tables.add(ids, tables)
        np.add.at(self.lists, tables["recommendations"].columns["number"], 1)

    def add_survey(self, record: Record) -> None:
        """Take the survey's output instead, which has only a sample of the customers but the counts of all."""
        if record[0] == RECOMMENDED.encode():
            self.lists += blocks.unpack(record[1])["lists"].to_numpy()
        else:
            self.tables.add(*keyed.unpack(record[1]))

    def close(self) -> None:
        self.tables.close()
        _write(self.tables.folder / RECOMMENDED, pl.DataFrame({"lists": self.lists}))


def _write(folder: Path, columns: pl.DataFrame) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    arrays.append(folder, {column.name: column.to_numpy() for column in columns})
    return folder
