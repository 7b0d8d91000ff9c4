"""The copy of the stored events that Hive reads: a Parquet file in HDFS for each part."""

import datetime as dt
from pathlib import PurePosixPath

from alsobought.backends import Storage
from alsobought.backends.jobs import Jobs, Order, lent_or_own
from alsobought.core.home import Home, Lock
from alsobought.ingest.deliveries import Part, volume
from alsobought.ingest.ledger import Ledger
from alsobought.settings import Settings
from alsobought_mr.events import COUNTED, UNDOING
from alsobought_mr.hive_events import MADE

FOLDER = "tables/events"
CLIENTS = ("pyarrow",)


def copy_events(settings: Settings, storage: Storage, jobs: Jobs | None = None) -> tuple[set[dt.date], int]:
    """Make the copy match the ledger. Return the days that have events, and how many events were written.

    A file is named after its part, so only new and changed parts are read. Without Hive, none is added.
    """
    with Home(settings.home).locked(Lock.EVENTS):
        parts = {_file_of(part): part for part in Ledger(settings, storage).parts(kinds=(*COUNTED, UNDOING))}
        present = {PurePosixPath(entry.path).relative_to(storage.root) for entry in storage.walk(FOLDER)}
        days = {file.parent for file in parts}
        for stale in {file if file.parent in days else file.parent for file in present - parts.keys()}:
            storage.delete(str(stale))
        new = [part for file, part in parts.items() if file not in present] if settings.has_hive else []
        if new:
            with lent_or_own(jobs, settings, storage, folder=FOLDER) as jobs:
                _write(new, jobs)
    return {part.day for part in parts.values()}, volume(new)


def _write(parts: list[Part], jobs: Jobs) -> None:
    orders = [Order(files=[part.entry(jobs.storage)]) for part in parts]
    done, _ = jobs.over_files("hive_events", orders, returns=type(None), clients=CLIENTS)
    for part, (_, folder) in zip(parts, done, strict=True):
        jobs.storage.move(f"{folder}/{MADE}", str(_file_of(part)))


def _file_of(part: Part) -> PurePosixPath:
    """Files without `int96` in their names are from 0.1.0. They match no part, and so are written again."""
    return PurePosixPath(FOLDER, f"day={part.day}", f"{part.name}-{part.events}-{part.size}-int96.parquet")
