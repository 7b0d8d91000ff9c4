"""The copy of the stored events that Hive reads: a Parquet file in HDFS for each part."""

import datetime as dt
import itertools
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from alsobought.backends import Storage, records_in, sites
from alsobought.backends.errands import Errand, Errands
from alsobought.backends.local.disk import Disk
from alsobought.core.home import Home, Lock
from alsobought.ingest.ledger import Ledger, Part, volume
from alsobought.settings import Settings
from alsobought_mr.clean import CODES
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record

FOLDER, MADE = "tables/events", "events.parquet"
BEHAVIOURS = {code: name for name, code in CODES.items() if name != "ignore"}
WRITERS = 2


def copy_events(
    settings: Settings, storage: Storage, errands: Errands | None = None
) -> tuple[set[dt.date], int]:
    """Make the copy match the ledger. Return the days that have events, and how many events were written.

    A file is named after its part, so only new and changed parts are read. Without Hive, none is added.
    """

    def copy_here(part: Part) -> None:
        with tempfile.TemporaryDirectory(dir=settings.home) as folder:
            _convert(records_in(storage, [part.path]), Path(folder, MADE))
            storage.put(Path(folder, MADE), str(_file_of(part)))

    with Home(settings.home).locked(Lock.EVENTS):
        parts = {_file_of(part): part for part in Ledger(settings, storage).parts()}
        present = {PurePosixPath(entry.path).relative_to(storage.root) for entry in storage.walk(FOLDER)}
        days = {file.parent for file in parts}
        for stale in {file if file.parent in days else file.parent for file in present - parts.keys()}:
            storage.delete(str(stale))
        new = [part for file, part in parts.items() if file not in present] if sites.hive(settings) else []
        if errands and errands.are_worth_it(sum(part.size for part in new)):
            todo = [Errand(function=_convert_copy, inputs=[part.entry(storage)]) for part in new]
            for part, (_, folder) in zip(
                new, errands.run("copy-events", todo, returns=type(None)), strict=True
            ):
                storage.move(f"{folder}/{MADE}", str(_file_of(part)))
        else:
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(copy_here, new))
    return {part.day for part in parts.values()}, volume(new)


def write_events(file: Path, first: pa.Table, others: Iterable[pa.Table]) -> None:
    """Hive 3 reads times only as INT96, and moves them to its own zone unless the file names the writer's."""
    with pq.ParquetWriter(file, first.schema, use_deprecated_int96_timestamps=True) as writer:
        writer.add_key_value_metadata({"writer.time.zone": "UTC"})
        for table in itertools.chain([first], others):
            writer.write_table(table)


def _file_of(part: Part) -> PurePosixPath:
    """Files without `int96` in their names are from 0.1.0. They match no part, and so are written again."""
    return PurePosixPath(FOLDER, f"day={part.day}", f"{part.name}-{part.events}-{part.size}-int96.parquet")


def _convert_copy(copies: list[Path], folder: Path) -> None:
    _convert(records_in(Disk(Path()), map(str, copies)), folder / MADE)


def _convert(records: Iterable[Record], file: Path) -> None:
    tables = (
        blocks.frame(block)
        .select(
            user_id="user",
            item_id="item",
            behaviour=pl.col("behaviour").replace_strict(BEHAVIOURS, return_dtype=pl.String),
            event_time=pl.col("time").cast(pl.Datetime("us")),
        )
        .to_arrow()
        for _, block in records
    )
    write_events(file, next(tables), tables)
