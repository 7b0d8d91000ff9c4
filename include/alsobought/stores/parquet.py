"""Parquet in HDFS: each generation's tables. Hive's tables lie over these files."""

import io
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import polars as pl

from alsobought.backends import Counters
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.backends.jobs import Jobs, lent_or_own
from alsobought.core.documents import Document
from alsobought.generations.generation import Generation
from alsobought.generations.tables import Table, published
from alsobought.settings import Settings
from alsobought.stores.event_copy import copy_events
from alsobought.stores.lists import over_lists
from alsobought.stores.target import Target
from alsobought_mr.records import files

EVALUATION = {
    **dict.fromkeys(("generation", "model", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
}


class Index(Document):
    """The index names a generation's files. It is written last, so it shows that they are complete."""

    files: list[str]


class Parquet(Target):
    def __init__(self, settings: Settings, jobs: Jobs | None = None) -> None:
        super().__init__(settings)
        self.hdfs, self.jobs = Hdfs(settings), jobs

    def generations(self) -> set[str]:
        return {self._relative(entry.path).parts[1] for entry in self.hdfs.walk("generations")}

    def has(self, id: str) -> bool:
        """Tell whether every file that the generation's index names is there."""
        folder = f"generations/{id}"
        present = set(self._files_in(folder))
        if "index.json" not in present:
            return False
        with self.hdfs.open(f"{folder}/index.json") as stream:
            return present.issuperset(Index.model_validate_json(stream.read()).files)

    def stage(self, generation: Generation) -> Counters:
        if self.has(generation.id):
            return {}
        folder = f"generations/{generation.id}"
        tables = [each for each in published() if each in generation.tables]
        self.hdfs.delete(folder)
        counts = self._write_lists(generation, [each for each in tables if each.entry], folder)
        for table in tables:
            if not counts.get(table.name):  # It is one ranking, or is empty and still needs its columns.
                rows = pl.concat(generation.at_home().batches(table))
                self.write(rows, f"{folder}/{table.name}/part-00000.parquet")
                counts[table.name] = len(rows)
        with self._uploading(f"{folder}/index.json") as file:
            Index(files=self._files_in(folder)).write(file)
        return counts

    def _write_lists(self, generation: Generation, tables: list[Table], folder: str) -> Counters:
        """Return the number of rows of each table that has any."""
        shown = {
            each.name: {"entry": each.entry.column, "columns": [*each.columns]}
            for each in tables
            if each.entry
        }
        with lent_or_own(self.jobs, self.settings, self.hdfs, folder=folder) as jobs:
            job, counters = over_lists(jobs, generation, "parquet", tables=tables, params={"tables": shown})
            written = {name: counters[name] for name in shown if counters.get(name)}
            for name in written:
                self.hdfs.move(f"{job.output}/{files.FOLDER}/{name}", f"{folder}/{name}")
        return written

    def remove(self, ids: Collection[str]) -> Counters:
        for id in ids:
            self.hdfs.delete(f"generations/{id}/index.json")
            self.hdfs.delete(f"generations/{id}")
        if not self.settings.has_hive:  # Otherwise Hive has done this.
            copy_events(self.settings, self.hdfs)
        return {}

    def write(self, frame: pl.DataFrame, path: str) -> None:
        with self._uploading(path) as file:
            frame.write_parquet(file, compression="snappy", statistics=False)

    def write_evaluation(self, generation: Generation) -> None:
        """Write the quality figures. They outlive their generation, so that they can be followed for months."""
        found = generation.manifest.quality.get("evaluation", [])
        rows = pl.DataFrame([{**row, "generation": generation.id} for row in found], EVALUATION)
        self.write(rows, f"tables/evaluation/day={generation.day}/part-00000.parquet")

    def forget(self, users: Collection[str]) -> None:
        """Replace each file by a copy without these people, so that a query meanwhile misses nobody else."""
        personal = {table.name: [ids.column for ids in table.people] for table in published() if table.people}
        for entry in self.hdfs.walk("generations"):
            path = PurePosixPath(entry.path)
            if path.parent.name not in personal:
                continue
            if path.suffix != ".parquet":  # An upload that died left it.
                self.hdfs.delete(entry.path)
                continue
            with self.hdfs.open(entry.path) as stream:
                frame = pl.read_parquet(io.BytesIO(stream.read()))
            others = frame.remove(pl.any_horizontal(pl.col(personal[path.parent.name]).is_in(list(users))))
            if len(others) < len(frame):
                self.write(others, entry.path)
        copy_events(self.settings, self.hdfs)

    @contextmanager
    def _uploading(self, path: str) -> Iterator[Path]:
        """Yield a local file, which is then put at `path`."""
        with tempfile.TemporaryDirectory(dir=self.settings.home) as folder:
            yield Path(folder, "file")
            self.hdfs.put(Path(folder, "file"), path)

    def _files_in(self, folder: str) -> list[str]:
        return [str(self._relative(entry.path).relative_to(folder)) for entry in self.hdfs.walk(folder)]

    def _relative(self, path: str) -> PurePosixPath:
        return PurePosixPath(path).relative_to(self.hdfs.root)
