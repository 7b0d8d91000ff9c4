"""A generation on disk: a folder of memory-mapped tables, and the manifest that vouches for them."""

import copy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import sync
from alsobought.generations import upgrades
from alsobought.generations.manifest import Manifest
from alsobought.generations.tables import CUSTOMER, HISTORIES, POPULARITY, RANKER, TABLES, Table
from alsobought.generations.texts import mapped
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary, Lists

BATCH_ROWS = 1_000_000


class Generation:
    def __init__(self, path: Path) -> None:
        self.path, self._sample_will_do = path, False
        self.reopen()
        self.id, self.day = self.manifest.id, self.manifest.day

    def reopen(self) -> None:
        self.manifest = Manifest.read(self.path / "manifest.json")
        self.folder = tables_folder(self.path, self.manifest.revision)

    def at_home(self) -> "Generation":
        """Return a view that reads whichever customers the home has, even if they are only a sample."""
        view = copy.copy(self)
        view._sample_will_do = True
        return view

    @property
    def has_customers(self) -> bool:
        return self._sample_will_do or not self.manifest.in_hdfs

    def check_whole(self, dictionary: str) -> None:
        """A sample must never pass for all customers."""
        if dictionary == CUSTOMER.dictionary and not self.has_customers:
            raise Problem(
                f"The customers' lists of generation {self.id} are in HDFS, and have not been fetched."
            )

    @classmethod
    def seal(cls, path: Path, manifest: Manifest) -> "Generation":
        """Make the tables durable, and only then write the manifest."""
        folder = tables_folder(path, manifest.revision)
        found = sorted(folder.rglob("*"))
        for each in [*found, folder]:
            sync(each)
        files = {str(file.relative_to(folder)): file.stat().st_size for file in found if file.is_file()}
        format = 3 if manifest.in_hdfs else 2  # A reader of format 2 would take the sample for all customers.
        manifest.model_copy(update={"files": files, "format": format}).write(path / "manifest.json")
        return cls(path)

    def verify(self) -> None:
        for name, size in self.manifest.files.items():
            file = self.folder / name
            if not file.exists() or file.stat().st_size != size:
                raise Problem(
                    f"Generation {self.id} is damaged: {file} is missing or cut. Run its day again."
                )

    @property
    def tables(self) -> list[Table]:
        """Return the tables that this generation's model built."""
        folders = {name.partition("/")[0] for name in self.manifest.files}
        return [table for table in TABLES.values() if table.name in folders or table == POPULARITY]

    def dictionary(self, name: str) -> Dictionary:
        self.check_whole(name)
        return Dictionary(self.folder / name)

    def lists(self, table: Table) -> Lists:
        self.check_whole(table.key.dictionary)
        columns = arrays.load(self.folder / table.name)
        return Lists(**upgrades.histories(columns) if table == HISTORIES else columns)

    def entries(self, table: Table) -> int:
        """Count the entries of all lists of a table, wherever they lie."""
        if self.manifest.in_hdfs and table.key == CUSTOMER:
            return self.manifest.in_hdfs.entries[table.name]
        return int(self.lists(table).size.sum())

    def ranking(self, table: Table) -> arrays.Arrays:
        """Return the `number` and the columns of a table without lists."""
        if (self.folder / table.name).exists():
            return arrays.load(self.folder / table.name)
        return upgrades.best_sellers(self.dictionary(table.key.dictionary))

    def ranker(self) -> tuple[bytes, np.ndarray] | None:
        """Return the ranker's JSON and its bytes about the items, if the generation has one."""
        if not self.manifest.model.ranker:
            return None
        return (self.folder / RANKER / "ranker.json").read_bytes(), arrays.load(self.folder / RANKER)[
            "traits"
        ]

    def batches(self, table: Table) -> Iterator[pl.DataFrame]:
        """Yield a table's rows with text ids, in a fixed order. There is always a batch, and none splits a list."""
        for batch in self.coded_batches(table, rows=BATCH_ROWS):
            columns = (
                each.dictionary_decode() if pa.types.is_dictionary(each.type) else each
                for each in batch.columns
            )
            yield pl.DataFrame(pa.table(list(columns), names=batch.column_names))

    def coded_batches(self, table: Table, *, rows: int) -> Iterator[pa.RecordBatch]:
        """Like `batches`, but each id is spelled out once a batch, as Parquet stores it."""
        from alsobought_mr.kernels import layout  # Airflow's DAG parser must not load numba.

        if table not in self.tables:
            raise Refusal(f"Generation {self.id} has no {table.name}, because its model builds none.")
        keys = self.dictionary(table.key.dictionary)
        if not table.entry:
            ranking = self.ranking(table)
            for first in range(0, len(ranking["number"]) or 1, rows):
                found = {name: column[first : first + rows] for name, column in ranking.items()}
                ids = {table.key.column: _coded(keys, found["number"])}
                yield _without_nulls(ids | {name: found[name] for name in table.columns})
            return
        entries, lists = self.dictionary(table.entry.dictionary), self.lists(table)
        key_ids, in_order = mapped(keys.file), keys.columns["number"]
        for some in list(arrays.batches(lists.size[in_order], rows)) or [slice(0, 0)]:
            start, size = lists.start[in_order[some]], lists.size[in_order[some]]
            found = {
                name: layout.end_to_end(lists.columns[name].view(np.int32), start, size).view(
                    lists.columns[name].dtype
                )
                for name in ("number", *table.columns)
            }
            owner, rank = layout.owners_and_ranks(size)
            yield _without_nulls(
                {
                    table.key.column: pa.DictionaryArray.from_arrays(
                        _arrow(owner), key_ids[some], safe=False
                    ),
                    "rank": rank,
                    table.entry.column: _coded(entries, found.pop("number")),
                    **found,
                }
            )


def _without_nulls(columns: dict[str, pa.Array | np.ndarray]) -> pa.RecordBatch:
    """Parquet is written sooner if the schema says that no value is missing."""
    found = [_arrow(each) if isinstance(each, np.ndarray) else each for each in columns.values()]
    fields = (pa.field(name, each.type, nullable=False) for name, each in zip(columns, found, strict=True))
    return pa.record_batch(found, schema=pa.schema(fields))


def _arrow(numbers: np.ndarray) -> pa.Array:
    """`pa.array` would spend half a second on importing pandas."""
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)]
    )


def _coded(dictionary: Dictionary, numbers: np.ndarray) -> pa.DictionaryArray:
    from alsobought_mr.kernels import layout

    used, positions = layout.compacted(numbers, len(dictionary))
    ids = mapped(dictionary.file).take(_arrow(dictionary.columns["position"][used]))
    return pa.DictionaryArray.from_arrays(_arrow(positions), ids, safe=False)


def tables_folder(generation: Path, revision: int = 0) -> Path:
    return generation / f"tables-{revision}"
