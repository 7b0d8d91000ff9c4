"""The copy of the stored events that Hive reads: a Parquet file in HDFS for each part."""

import datetime as dt
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from alsobought.backends import Storage, records_in, sites
from alsobought.backends.errands import Errand, Errands
from alsobought.core.home import Home, Lock
from alsobought.ingest.deliveries import Part, volume
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.parquet import MADE, convert, convert_copy
from alsobought.settings import Settings
from alsobought_mr.events import COUNTED, UNDOING

FOLDER = "tables/events"
WRITERS = 2


def copy_events(
    settings: Settings, storage: Storage, errands: Errands | None = None
) -> tuple[set[dt.date], int]:
    """Make the copy match the ledger. Return the days that have events, and how many events were written.

    A file is named after its part, so only new and changed parts are read. Without Hive, none is added.
    """

    def copy_here(part: Part) -> None:
        with tempfile.TemporaryDirectory(dir=settings.home) as folder:
            convert(records_in(storage, [part.path]), Path(folder, MADE))
            storage.put(Path(folder, MADE), str(_file_of(part)))

    with Home(settings.home).locked(Lock.EVENTS):
        parts = {_file_of(part): part for part in Ledger(settings, storage).parts(kinds=(*COUNTED, UNDOING))}
        present = {PurePosixPath(entry.path).relative_to(storage.root) for entry in storage.walk(FOLDER)}
        days = {file.parent for file in parts}
        for stale in {file if file.parent in days else file.parent for file in present - parts.keys()}:
            storage.delete(str(stale))
        new = [part for file, part in parts.items() if file not in present] if sites.hive(settings) else []
        if errands and errands.are_worth_it(sum(part.size for part in new)):
            todo = [Errand(function=convert_copy, inputs=[part.entry(storage)]) for part in new]
            for part, (_, folder) in zip(
                new, errands.run("copy-events", todo, returns=type(None)), strict=True
            ):
                storage.move(f"{folder}/{MADE}", str(_file_of(part)))
        else:
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(copy_here, new))
    return {part.day for part in parts.values()}, volume(new)


def _file_of(part: Part) -> PurePosixPath:
    """Files without `int96` in their names are from 0.1.0. They match no part, and so are written again."""
    return PurePosixPath(FOLDER, f"day={part.day}", f"{part.name}-{part.events}-{part.size}-int96.parquet")
