"""Parquet in HDFS: each generation's tables, and a copy of the events. Hive's tables lie over these files."""

import datetime as dt
import io
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import polars as pl
import pyarrow.parquet as pq

from alsobought.backends import records_in
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.core.home import locked
from alsobought.generations.generation import Generation
from alsobought.ingest.ledger import Ledger, Part
from alsobought.settings import Settings
from alsobought_mr.clean import CODES
from alsobought_mr.records import blocks

FORMAT = 1
TABLES = ("neighbours", "recommendations", "popularity")
EVENTS = "tables/events"
BEHAVIOURS = {code: name for name, code in CODES.items() if name != "ignore"}
EVALUATION = {
    **dict.fromkeys(("generation", "model", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
}
WRITERS = 2


class Parquet:
    def __init__(self, settings: Settings, scratch: Path | None = None) -> None:
        self.settings, self.hdfs, self.scratch = settings, Hdfs(settings), scratch or settings.home

    def generations(self) -> set[str]:
        """Whole or not."""
        return {self._relative(entry.path).parts[1] for entry in self.hdfs.walk("generations")}

    def has(self, id: str) -> bool:
        """Whether every file that the generation's index names is there."""
        present = {str(self._relative(entry.path)) for entry in self.hdfs.walk(f"generations/{id}")}
        if f"generations/{id}/index.json" not in present:
            return False
        with self.hdfs.open(f"generations/{id}/index.json") as stream:
            return {f"generations/{id}/{name}" for name in json.loads(stream.read())["files"]} <= present

    def load(self, generation: Generation) -> dict[str, int | float]:
        folder = f"generations/{generation.id}"
        counts: dict[str, int | float] = dict.fromkeys(TABLES, 0)
        files: list[str] = []
        pending: list[Future] = []
        self.hdfs.delete(folder)
        with ThreadPoolExecutor(WRITERS) as pool:
            for table in TABLES:
                for number, batch in enumerate(generation.batches(table)):
                    counts[table] += len(batch)
                    files.append(f"{table}/part-{number:05}.parquet")
                    pending.append(pool.submit(self.write, batch, f"{folder}/{files[-1]}"))
                    if len(pending) > WRITERS:
                        pending.pop(0).result()
            for future in pending:
                future.result()
        with self._becoming(f"{folder}/index.json") as file:
            file.write_text(json.dumps({"format": FORMAT, "files": files}))
        return counts

    def remove(self, id: str) -> None:
        self.hdfs.delete(f"generations/{id}/index.json")
        self.hdfs.delete(f"generations/{id}")

    def write(self, frame: pl.DataFrame, path: str) -> None:
        with self._becoming(path) as file:
            frame.write_parquet(file, compression="snappy", statistics=False)

    def write_evaluation(self, generation: Generation) -> None:
        """A few rows that outlive their generation, so that quality can be followed over months."""
        found = generation.manifest.quality.get("evaluation", [])
        rows = pl.DataFrame([{**row, "generation": generation.id} for row in found], EVALUATION)
        self.write(rows, f"tables/evaluation/day={generation.day}/part-00000.parquet")

    def copy_events(self, add: bool = True) -> tuple[set[dt.date], int]:
        """Make the copy match the ledger. Returns the days that have events, and how many events were written.

        A file's name is its part's fingerprint, so only new and changed parts are read.
        """
        with locked(self.settings.home, "events"):
            parts = {_event_file(part): part for part in Ledger(self.settings, self.hdfs).parts()}
            present = {self._relative(entry.path) for entry in self.hdfs.walk(EVENTS)}
            days = {file.parent for file in parts}
            for stale in {file if file.parent in days else file.parent for file in present - parts.keys()}:
                self.hdfs.delete(str(stale))
            new = [part for file, part in parts.items() if add and file not in present]
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(self._copy_part, new))
        return {part.day for part in parts.values()}, sum(part.events for part in new)

    def _copy_part(self, part: Part) -> None:
        tables = (frame.to_arrow() for frame in _events(records_in(self.hdfs, [part.path])))
        if (first := next(tables, None)) is None:
            return
        with self._becoming(str(_event_file(part))) as file, pq.ParquetWriter(file, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)

    def forget(self, users: Sequence[str]) -> None:
        """Each file is replaced by itself without them, so a query meanwhile misses nobody else."""
        for entry in self.hdfs.walk("generations"):
            path = PurePosixPath(entry.path)
            if path.parent.name != "recommendations":
                continue
            if path.suffix != ".parquet":  # left by an upload that died
                self.hdfs.delete(entry.path)
                continue
            with self.hdfs.open(entry.path) as stream:
                frame = pl.read_parquet(io.BytesIO(stream.read()))
            if (theirs := frame["user_id"].is_in(list(users))).any():
                self.write(frame.filter(~theirs), entry.path)

    @contextmanager
    def _becoming(self, path: str) -> Iterator[Path]:
        """A local file that is then put at `path`."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder, "file")
            self.hdfs.put(Path(folder, "file"), path)

    def _relative(self, path: str) -> PurePosixPath:
        return PurePosixPath(path).relative_to(self.hdfs.root)


def _event_file(part: Part) -> PurePosixPath:
    return PurePosixPath(EVENTS, f"day={part.day}", f"{part.name}-{part.events}-{part.size}.parquet")


def _events(records: Iterable[tuple[bytes, bytes]]) -> Iterator[pl.DataFrame]:
    for _, block in records:
        yield blocks.frame(block).select(
            user_id="user",
            item_id="item",
            behaviour=pl.col("behaviour").replace_strict(BEHAVIOURS, return_dtype=pl.String),
            event_time=pl.col("time").cast(pl.Datetime("us")),
        )
