"""A generation: one build of the model, as a folder of memory-mapped tables and a manifest."""

import datetime as dt
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import check_format, replace_text, sync
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists, Names

FORMAT = 1
BATCH_ROWS = 1_000_000

LISTS = {
    # table: the column and dictionary of its keys, then of its entries
    "neighbours": ("item_id", "items", "neighbour_id", "items"),
    "user-neighbours": ("user_id", "users", "neighbour_id", "users"),
    "recommendations": ("user_id", "customers", "item_id", "items"),
}
TABLES = (*LISTS, "popularity")


class StageResult(BaseModel):
    name: str
    seconds: float
    counters: dict[str, int | float]
    job_id: str | None = None
    url: str | None = None


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    """Sorts by day, then by when the run chose its events."""
    day: dt.date
    created: dt.datetime
    backend: str
    model: dict[str, Any]
    """The parameters that the scripts were given."""
    counters: dict[str, int] = {}
    """What became of the rows of the logs given to the run."""
    day_events: int
    rejected: list[str] = []
    """The files in the home's `rejected` folder that hold rows of those logs."""
    stages: list[StageResult] = []
    quality: dict[str, Any] = {}
    """What tuning chose and what evaluation found."""
    revision: int = 0
    """Names the folder of tables. Only `forget` raises it."""
    files: dict[str, int] = {}
    """The size of every file of the tables."""


class Generation:
    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads((path / "manifest.json").read_text(encoding="utf-8"))
        check_format(stored["format"], FORMAT, path)
        self.manifest = Manifest.model_validate(stored)
        self.id, self.day = self.manifest.id, self.manifest.day
        self.tables = tables_folder(path, self.manifest.revision)

    @classmethod
    def seal(cls, path: Path, manifest: Manifest) -> "Generation":
        """Make the tables durable, then write the manifest that vouches for them."""
        tables = tables_folder(path, manifest.revision)
        found = sorted(tables.rglob("*"))
        for each in [*found, tables]:
            sync(each)
        files = {str(file.relative_to(tables)): file.stat().st_size for file in found if file.is_file()}
        replace_text(
            path / "manifest.json", manifest.model_copy(update={"files": files}).model_dump_json(indent=1)
        )
        return cls(path)

    def verify(self) -> None:
        for name, size in self.manifest.files.items():
            file = self.tables / name
            if not file.exists() or file.stat().st_size != size:
                raise Problem(
                    f"Generation {self.id} is damaged: {file} is missing or cut. Run its day again."
                )

    def has(self, table: str) -> bool:
        return any(name.startswith(f"{table}/") for name in self.manifest.files)

    def names(self, table: str) -> Names:
        """`items`, numbered by popularity; `customers`; or the user-based model's `users`."""
        return Names(self.tables / table)

    def lists(self, table: str) -> Lists:
        """One of LISTS, or the `histories` of the customers."""
        return Lists(self.tables / table)

    def batches(self, table: str) -> Iterator[pl.DataFrame]:
        """One of TABLES with text ids, in a fixed order, never splitting a list. There is always a batch."""
        if table == "popularity":
            items = self.names("items")
            users = items.columns["users"][items.columns["users"] > 0]
            yield from pl.DataFrame(
                {"item_id": items.text(np.arange(len(users))), "users": users}
            ).iter_slices(BATCH_ROWS)
            return
        if not self.has(table):
            raise Refusal(f"Generation {self.id} has no {table}. They are built with model.algorithm=user.")
        key, keys_table, entry, entries_table = LISTS[table]
        keys, lists = self.names(keys_table), self.lists(table)
        entries = keys if entries_table == keys_table else self.names(entries_table)
        in_order = keys.columns["number"]
        for some in list(arrays.batches(lists.size[in_order], BATCH_ROWS)) or [slice(0, 0)]:
            size, rows = lists.size[in_order[some]], lists.rows(in_order[some])
            yield pl.DataFrame(
                [
                    keys.text(np.repeat(in_order[some], size)).alias(key),
                    pl.Series("rank", arrays.spans(np.ones_like(size), size), pl.Int32),
                    entries.text(rows["number"]).alias(entry),
                    *(pl.Series(name, rows[name]) for name in ("score", "cooccurrence") if name in rows),
                ]
            )


def tables_folder(generation: Path, revision: int = 0) -> Path:
    return generation / f"tables-{revision}"
