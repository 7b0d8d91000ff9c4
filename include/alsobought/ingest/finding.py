"""Find the logs at a local or `hdfs://` place."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from alsobought.backends import Entry, Storage, download, storage_for
from alsobought.backends.local.disk import Disk
from alsobought.core.errors import Refusal
from alsobought.core.home import Home
from alsobought.settings import Settings
from alsobought_mr import logs

HDFS = "hdfs://"
VERSIONED = re.compile(
    r"/(?:(?P<Delta>_delta_log/)|(?P<Hudi>\.hoodie/)|(?P<Iceberg>metadata/[^/]*\.metadata\.json$))"
)


@dataclass(frozen=True)
class Found:
    name: str
    """This is the absolute path, after `hdfs://` in HDFS, so it is the same however the log was reached."""
    storage: Storage
    entry: Entry
    folder: str
    """The name of the folder that was given, or else of the log's own, with a slash at its end."""

    @contextmanager
    def on_disk(self, work: Path) -> Iterator[Path]:
        if isinstance(self.storage, Disk):
            yield Path(self.entry.path)
            return
        with tempfile.TemporaryDirectory(dir=work) as folder:
            copy = Path(folder, PurePosixPath(self.name).name)
            download(self.storage, self.entry.path, copy)
            yield copy


def place_of_logs(settings: Settings) -> str:
    """Return where the DAG looks for logs."""
    return settings.airflow.logs or str(Home(settings.home).logs)


def locate(settings: Settings, place: str) -> tuple[Storage, str]:
    """Return the storage and the absolute path of a local or `hdfs://` file or folder."""
    if place.startswith(HDFS):
        return storage_for(settings.model_copy(update={"backend": "hadoop"})), _path(place)
    return Disk(Path("/")), _path(place)


def name_of(place: str) -> str:
    """Return the name by which the ledger knows a log, which need not exist any more."""
    return HDFS + _path(place) if place.startswith(HDFS) else _path(place)


def _path(place: str) -> str:
    if place.startswith(HDFS):
        return place.removeprefix(HDFS + urlsplit(place).netloc).rstrip("/") or "/"
    return str(Path(place).expanduser().resolve())


def find(settings: Settings, place: str) -> list[Found]:
    """Return the file at a place or, for a folder, the files that look like logs and are not the home's."""
    storage, top = locate(settings, place)
    local = isinstance(storage, Disk)
    own = () if not local or Path(top).is_relative_to(settings.home) else (f"{settings.home}/",)
    entries = [entry for entry in storage.walk(top) if entry.path == top or not entry.path.startswith(own)]
    if any(entry.path != top for entry in entries):
        _refuse_versioned_tables(storage, top, entries)
    scheme = "" if local else HDFS
    return [
        Found(
            scheme + entry.path,
            storage,
            entry,
            f"{scheme}{PurePosixPath(top).parent if entry.path == top else top}/",
        )
        for entry in entries
        if entry.path == top or logs.is_log(PurePosixPath(entry.path).relative_to(top))
    ]


def _refuse_versioned_tables(storage: Storage, top: str, entries: list[Entry]) -> None:
    """Such a table's folder also holds rows that were deleted or never committed."""
    table = PurePosixPath(top)
    while "=" in table.name:  # The folder is one of the table's partitions.
        table = table.parent
    if str(table) != top:
        entries = [*entries, *storage.walk(f"{table}/_delta_log"), *storage.walk(f"{table}/.hoodie")]
    for entry in entries:
        if found := VERSIONED.search(entry.path, len(str(table))):
            raise Refusal(
                f"{entry.path[: found.start()]} is a table of {found.lastgroup}, whose files also hold rows that "
                "were deleted or never committed. Export the table to plain Parquet or ORC, and give that folder."
            )


def find_all(settings: Settings, places: Sequence[str]) -> list[Found]:
    """Return each log once. A place without any is refused, since its name is probably misspelt."""
    found = {}
    for place in places:
        here = find(settings, place)
        if not here:
            raise Refusal(f"There are no logs at {place}. Give a log file, or a folder that holds some.")
        if misnamed := [each.name for each in here if re.search("[\ud800-\udfff]", each.name)]:
            raise Refusal(f"The name {os.fsencode(misnamed[0])!r} is not UTF-8. Rename the file.")
        found.update({each.name: each for each in here})
    return list(found.values())
