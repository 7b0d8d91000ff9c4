"""Find the logs that are new or changed, and put them where the clean stage can read them."""

import hashlib
import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from alsobought.backends import Counters, Entry, Storage, storage_for
from alsobought.backends.local.disk import Disk
from alsobought.core.errors import Problem, Refusal
from alsobought.ingest import logs
from alsobought.ingest.ledger import CONTENT_DIGITS, Log
from alsobought.pipeline.run import Run
from alsobought.settings import Settings
from alsobought_mr.records import seqfile

log = logging.getLogger(__name__)
HDFS = "hdfs://"
FILE_BYTES = 512 * 2**20
PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Found:
    name: str
    """The same however the log was reached: an absolute path, with `hdfs://` before it in HDFS."""
    storage: Storage
    entry: Entry

    @contextmanager
    def on_disk(self, work: Path) -> Iterator[Path]:
        if isinstance(self.storage, Disk):
            yield Path(self.entry.path)
            return
        with tempfile.TemporaryDirectory(dir=work) as folder:
            copy = Path(folder, PurePosixPath(self.name).name)
            with self.storage.open(self.entry.path) as remote, copy.open("wb") as local:
                shutil.copyfileobj(remote, local, 2**22)
            yield copy


def locate(settings: Settings, place: str) -> tuple[Storage, str]:
    """The storage and absolute path of a local or `hdfs://` file or folder."""
    if place.startswith(HDFS):
        path = place.removeprefix(HDFS + urlsplit(place).netloc).rstrip("/")
        return storage_for(settings.model_copy(update={"backend": "hadoop"})), path or "/"
    return Disk(Path("/")), str(Path(place).expanduser().resolve())


def find(settings: Settings, place: str) -> list[Found]:
    """A file that is named is taken as a log. In a folder, only what looks like one is."""
    storage, top = locate(settings, place)
    local = isinstance(storage, Disk)
    own = () if not local or Path(top).is_relative_to(settings.home) else (f"{settings.home}/",)
    return [
        Found(entry.path if local else HDFS + entry.path, storage, entry)
        for entry in storage.walk(top)
        if entry.path == top
        or (logs.is_log(PurePosixPath(entry.path).relative_to(top)) and not entry.path.startswith(own))
    ]


def stamp_of(settings: Settings, entry: Entry) -> str:
    return _digest(f"{entry.size} {entry.modified} {_reading(settings)}")


def _reading(settings: Settings) -> str:
    return settings.input.model_dump_json(exclude={"max_rejected_share"}, exclude_defaults=True)


def upload(run: Run) -> Counters:
    found = _all_given(run.settings, run.state.logs)
    reading = _reading(run.settings)
    known, given, fresh = run.ledger.logs(), [], set()
    taken = {each.source for each in known.values()}
    run.storage.delete(run.scratch("upload"))
    chunks, uploaded, told = run.work / "chunks.seq", 0, time.monotonic()
    chunks.unlink(missing_ok=True)

    def flush() -> None:
        nonlocal uploaded
        size = chunks.stat().st_size
        run.storage.put(chunks, f"{run.scratch('upload')}/part-{uploaded:016}")
        uploaded += size

    for number, each in enumerate(found, 1):
        stamp = stamp_of(run.settings, each.entry)
        if each.name in known and known[each.name].stamp == stamp:
            given.append(known[each.name])
            continue
        with each.on_disk(run.work) as path:
            content = _digest(f"{logs.fingerprint(path, each.name)} {logs.partitions(each.name)}")
            source = content[:CONTENT_DIGITS] + _digest(reading)[CONTENT_DIGITS:]
            if source not in taken and source not in fresh:
                fresh.add(source)
                for record in logs.chunks(path, each.name, source, run.settings.input):
                    seqfile.append(chunks, record)
                    if chunks.stat().st_size >= FILE_BYTES:
                        flush()
        if each.storage.walk(each.entry.path) != [each.entry]:
            raise Problem(f"{each.name} changed while it was being read. Run again when it is complete.")
        given.append(Log(each.name, stamp, source))
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("upload: %d of %d files", number, len(found))
            told = time.monotonic()
    if chunks.exists():
        flush()
    run.state.given, run.state.fresh = given, sorted(fresh)
    return {"files": len(given), "new_files": len(fresh), "bytes": uploaded}


def _all_given(settings: Settings, places: Sequence[str]) -> list[Found]:
    found = {}
    for place in places:
        here = find(settings, place)
        if not here:
            raise Refusal(f"There are no logs at {place}. Give a log file, or a folder that holds some.")
        if misnamed := [each.name for each in here if re.search("[\ud800-\udfff]", each.name)]:
            raise Refusal(f"The name {os.fsencode(misnamed[0])!r} is not UTF-8. Rename the file.")
        found.update({each.name: each for each in here})
    return list(found.values())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
