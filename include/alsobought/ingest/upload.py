"""Cut the logs that are new or changed into chunks, and put those where the clean stage can read them."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from alsobought.backends import Entry, Storage
from alsobought.core.errors import Problem, Refusal
from alsobought.ingest import logs
from alsobought.ingest.finding import Found, find_all
from alsobought.ingest.ledger import CONTENT_DIGITS, Ledger, Log
from alsobought.settings import Settings
from alsobought_mr.records import seqfile
from alsobought_mr.records.streaming import Record

log = logging.getLogger(__name__)

FILE_BYTES = 512 * 2**20
PROGRESS_SECONDS = 10


@dataclass
class Upload:
    logs: list[Log] = field(default_factory=list)
    """All the logs that were given, whether or not they had to be read."""
    unread: list[str] = field(default_factory=list)
    """The deliveries among them that the ledger lacks. Their chunks were uploaded."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why a log could not be cut into chunks, by its name."""
    size: int = 0


def upload_logs(
    settings: Settings, places: Sequence[str], *, ledger: Ledger, folder: str, scratch: Path
) -> Upload:
    """`folder` is in the ledger's storage, and `scratch` is a local one."""
    found, result = find_all(settings, places), Upload()
    known, deliveries = ledger.logs(), ledger.deliveries()
    retired = {each.content: each for each in deliveries.values() if each.state != "stored"}
    chunks, taken, told = _ChunkFiles(ledger.storage, folder, scratch), set(deliveries), time.monotonic()
    columns_told: set[str] = set()

    def read(each: Found, path: Path) -> str:
        """Return the id of the log's delivery, having uploaded it if it is new."""
        id = delivery_id(settings, path, each.name)
        if earlier := retired.get(id[:CONTENT_DIGITS]):
            # A stale copy does not undo a correction, but putting the old rows back in their place does.
            if (
                earlier.state == "withdrawn"
                or each.name not in known
                or known[each.name].delivery == earlier.id
            ):
                return earlier.id
            del retired[earlier.content]
            taken.discard(id)
        if id not in taken:
            for record in logs.chunks(path, each.name, id, settings.input, told=columns_told):
                chunks.add(record)
            taken.add(id)
            result.unread.append(id)
        return id

    for number, each in enumerate(found, 1):
        stamp = stamp_of(settings, each.entry)
        if each.name in known and known[each.name].stamp == stamp:
            result.logs.append(known[each.name])
            continue
        try:
            with each.on_disk(scratch) as path:
                id = read(each, path)
        except Refusal as refusal:
            id, result.refused[each.name] = "", str(refusal)
        if each.storage.walk(each.entry.path) != [each.entry]:
            raise Problem(f"{each.name} changed while it was being read. Run again when it is complete.")
        result.logs.append(Log(name=each.name, stamp=stamp, delivery=id))
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("upload: %d of %d files", number, len(found))
            told = time.monotonic()
    result.size = chunks.close()
    return result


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


def delivery_id(settings: Settings, path: Path, name: str) -> str:
    content = _digest(f"{logs.fingerprint(path, name)} {logs.partitions(name)}")
    return content[:CONTENT_DIGITS] + _digest(_reading(settings))[CONTENT_DIGITS:]


def stamp_of(settings: Settings, entry: Entry) -> str:
    return _digest(f"{entry.size} {entry.modified} {_reading(settings)}")


def refused_version(settings: Settings, stamp: str) -> str:
    """A log that was set aside is tried again when this changes."""
    return f"{stamp} {settings.input.max_rejected_share}"


def _reading(settings: Settings) -> str:
    """Spell out the settings that decide which events a log gives."""
    return settings.input.model_dump_json(exclude={"max_rejected_share"}, exclude_defaults=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
