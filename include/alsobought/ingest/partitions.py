"""A partition is a log, or a folder of logs, that stands for one date. A new version of it replaces the last."""

import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from alsobought.ingest.finding import Found, name_of, place_of_logs
from alsobought.settings import Settings
from alsobought_mr.named_days import day_in_name

COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst|zstd|lz4|snappy|deflate|zip)$", re.IGNORECASE)


@dataclass(frozen=True)
class Partition:
    key: str
    """The folder's name and a slash, or the log's `plain_name`."""
    day: dt.date

    @property
    def is_folder(self) -> bool:
        return self.key.endswith("/")


def plain_name(name: str) -> str:
    """A log stays the same log when it is compressed."""
    return COMPRESSION.sub("", name)


def keys_of(name: str) -> list[str]:
    """Return the keys of the partitions that a log could be in, the innermost first."""
    return [plain_name(name), *(name[: slash.end()] for slash in reversed(list(re.finditer("/", name))))]


def partitions_of(settings: Settings, logs: Iterable[Found]) -> dict[str, Partition]:
    """Return the partition of each log that has a date in its name, or in a folder below the one given."""
    nightly, marker = f"{name_of(place_of_logs(settings))}/", settings.airflow.marker or "_SUCCESS"

    found, is_marked = {}, dict[str, bool]()
    for each in logs:
        # The DAG gives the files of its folder one by one.
        top = nightly if each.name.startswith(nightly) else each.folder
        own, *folders = keys_of(each.name)
        if day := day_in_name(each.name.removeprefix(top)):
            found[each.name] = Partition(own, day)
        for key, folder in zip(folders, PurePosixPath(each.entry.path).parents, strict=False):
            day = day_in_name(key.removeprefix(top) if key.startswith(top) and key != top else folder.name)
            if day and key not in is_marked:
                is_marked[key] = bool(each.storage.walk(f"{folder}/{marker}"))
            if day and is_marked[key]:
                found[each.name] = Partition(key, day)
                break
    return found
