"""Put the logs that are new or changed where the clean step can read them: in chunks or, if they are large, whole."""

import datetime as dt
import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from alsobought.backends import Entry, Storage
from alsobought.backends.jobs import Jobs
from alsobought.backends.local.disk import Disk
from alsobought.core.errors import Problem, Refusal
from alsobought.ingest.deliveries import Log
from alsobought.ingest.finding import Found, find_all
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.partitions import Partition, partitions_of
from alsobought.settings import Settings
from alsobought.settings.input import Input
from alsobought_mr import logs
from alsobought_mr.logs.intake import CONTENT_DIGITS
from alsobought_mr.named_days import day_in_name
from alsobought_mr.records import seqfile
from alsobought_mr.records.streaming import Record

log = logging.getLogger(__name__)

FILE_BYTES = 512 * 2**20
PROGRESS_SECONDS = 10


@dataclass
class Upload:
    logs: list[Log] = field(default_factory=list)
    """All the logs that were given, whether or not they had to be read, with the latest last."""
    unread: list[str] = field(default_factory=list)
    """The deliveries among them that the ledger lacks. Their chunks were uploaded."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why a log could not be cut into chunks, by its name."""
    in_place: dict[str, Entry] = field(default_factory=dict)
    """The file of each log that was left whole for a task, by its name. Its delivery is not known yet."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    """The partition of each new or changed log that is in one, by the log's name."""
    replace: bool = False
    """Whether the logs are read even if they are unchanged, and replace their earlier versions."""
    size: int = 0


class Admission:
    """This decides, for one log after another, whether its content has to be read."""

    def __init__(self, ledger: Ledger, *, replace: bool) -> None:
        self.known, deliveries = ledger.logs(), ledger.deliveries().values()
        retired = ("withdrawn",) if replace else ("withdrawn", "replaced")
        self.retired = {each.content: each for each in deliveries if each.state in retired}
        self.taken = {
            each.id
            for each in deliveries
            if each.state in retired or (each.state == "stored" and not replace)
        }
        """The deliveries that need no reading. The caller adds those that it reads."""

    def settled(self) -> set[str]:
        """Return the deliveries that need no reading, under whichever name they come."""
        return {id for id in self.taken if id[:CONTENT_DIGITS] not in self.retired}

    def delivery_of(self, name: str, id: str) -> str:
        """A stale copy does not undo a replacement, but putting the old rows back in their place does."""
        if earlier := self.retired.get(id[:CONTENT_DIGITS]):
            if (
                earlier.state == "withdrawn"
                or name not in self.known
                or self.known[name].delivery == earlier.id
            ):
                return earlier.id
            del self.retired[earlier.content]
            self.taken.discard(id)
        return id


def upload_logs(
    settings: Settings,
    places: Sequence[str],
    *,
    ledger: Ledger,
    jobs: Jobs,
    folder: str,
    scratch: Path,
    replace: bool,
) -> Upload:
    """`folder` is in the ledger's storage, and `scratch` is a local one."""
    found, admission = sorted(find_all(settings, places), key=_recency), Admission(ledger, replace=replace)
    stamps = {each.name: stamp_of(settings, each.entry) for each in found}
    unchanged = {
        name: each for name, each in admission.known.items() if each.stamp == stamps.get(name) and not replace
    }
    changed = [each for each in found if each.name not in unchanged]
    result = Upload(partitions=partitions_of(settings, changed), replace=replace)
    size = sum(each.entry.size for each in changed)
    chunks, told = _ChunkFiles(ledger.storage, folder, scratch), time.monotonic()
    columns_told: set[str] = set()

    def read(each: Found, path: Path) -> str:
        """Return the id of the log's delivery, having uploaded it if it is new."""
        id = admission.delivery_of(
            each.name, logs.delivery_id(path, each.name, reading=reading_id(settings.input))
        )
        if id not in admission.taken:
            for record in logs.chunks(path, each.name, id, settings.input.for_readers(), told=columns_told):
                chunks.add(record)
            admission.taken.add(id)
            result.unread.append(id)
        return id

    for number, each in enumerate(found, 1):
        if each.name in unchanged:
            result.logs.append(unchanged[each.name])
            continue
        id = ""
        if jobs.is_large(size):
            result.in_place[each.name] = _in_storage(each, ledger.storage, path=f"{folder}/log-{number}")
        else:
            try:
                with each.on_disk(scratch) as path:
                    id = read(each, path)
            except Refusal as refusal:
                result.refused[each.name] = str(refusal)
        check_unchanged(each.name, each.entry, each.storage)
        result.logs.append(Log(name=each.name, stamp=stamps[each.name], delivery=id))
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("upload: %d of %d files", number, len(found))
            told = time.monotonic()
    result.size = size if result.in_place else chunks.close()
    return result


def _recency(found: Found) -> tuple[dt.date, float]:
    """Of the logs that come together, one without a date in its name is the latest."""
    return day_in_name(found.name.removeprefix(found.folder)) or dt.date.max, found.entry.modified


def _in_storage(found: Found, storage: Storage, *, path: str) -> Entry:
    """A log in HDFS stays where it is. One on this machine is copied to `path`."""
    if not isinstance(found.storage, Disk):
        return found.entry
    with logs.naming(found.name):
        storage.copy(Path(found.entry.path), path)
    [entry] = storage.walk(path)
    return entry


class _ChunkFiles:
    """Gathers chunks in a local file, which moves into the storage whenever it is large."""

    def __init__(self, storage: Storage, folder: str, scratch: Path) -> None:
        self.storage, self.folder, self.file, self.size = storage, folder, scratch / "chunks.seq", 0
        storage.delete(folder)
        self.file.unlink(missing_ok=True)

    def add(self, record: Record) -> None:
        seqfile.append(self.file, record)
        if self.file.stat().st_size >= FILE_BYTES:
            self.close()

    def close(self) -> int:
        if self.file.exists():
            name, self.size = f"part-{self.size:016}", self.size + self.file.stat().st_size
            self.storage.put(self.file, f"{self.folder}/{name}")
        return self.size


def check_unchanged(name: str, entry: Entry, storage: Storage) -> None:
    if storage.walk(entry.path) != [entry]:
        raise Problem(f"{name} changed while it was being read. Run again when it is complete.")


def reading_id(settings: Input) -> str:
    return _digest(_reading(settings))


def stamp_of(settings: Settings, entry: Entry) -> str:
    return _digest(f"{entry.size} {entry.modified} {_reading(settings.input)}")


def refused_version(settings: Settings, stamp: str) -> str:
    """A log that was set aside is tried again when this changes."""
    return f"{stamp} {settings.input.max_rejected_share}"


def _reading(settings: Input) -> str:
    """Spell out the settings that decide which events a log gives."""
    return settings.model_dump_json(exclude={"max_rejected_share"}, exclude_defaults=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
