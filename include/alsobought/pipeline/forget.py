"""Remove people from everything that is stored, and keep them out of later runs."""

import logging
import os
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from alsobought.backends import records_in, storage_for
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replacing
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.erasure import erase
from alsobought.ingest.forgotten import Forgotten, spelled_out
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import read_rejected, rejected_files
from alsobought.pipeline.run import Run
from alsobought.publishing.targets import targets_for
from alsobought.settings import Settings
from alsobought_mr.parsing.guests import PREFIXES, as_logged, spellings
from alsobought_mr.records import blocks, seqfile

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 20 * 60
DISTINCTIVE = 5
"""An id this long is looked for inside words too, since a cut line runs into the id that starts the next."""


class Lookalikes:
    """The stored users who could be meant by one of the given ids, as the guest `order~1001` by `1001`."""

    def __init__(self, users: Sequence[str]) -> None:
        self.possible = pl.Series(
            [prefix + user for user in users for prefix in PREFIXES], dtype=pl.String
        ).implode()
        self.found: set[str] = set()

    def look_among(self, users: pl.Series) -> None:
        self.found.update(users.filter(users.is_in(self.possible)))


def forget(settings: Settings, users: Sequence[str]) -> dict[str, int]:
    """Return how much was removed. Calling this again finishes a call that was interrupted."""
    archive, users = Archive(settings.home), [stored for user in users for stored in spellings(user)]
    if not all(users):
        raise Refusal("A user id is empty.")
    backends = [name for name in ("local", "hadoop") if archive.home.ledger(name).exists()]
    if not backends:
        raise Refusal(f"No logs were ever taken into {settings.home}. Give the shop's home with --home.")
    removed = Counter(events=0, rejected_rows=0, generations=0)
    lookalikes = Lookalikes(users)
    with archive.home.locked(Lock.FORGETTING):
        forgotten = Forgotten(settings.home)
        forgotten.add(users)
        _clear_runs(settings)
        for file in rejected_files(settings.home):
            removed["rejected_rows"] += _from_rejected(file, forgotten, users)
        for backend in backends:
            settings = settings.model_copy(update={"backend": backend})
            removed["events"] += _from_events(settings, forgotten, lookalikes)
        with archive.home.locked(Lock.GENERATIONS):
            with archive.home.locked(Lock.TABLES):
                rewritten = {id for id in archive.ids() if erase(archive.get(id), forgotten.among)}
            for target in targets_for(settings).values():
                try:
                    rewritten.update(target.forget(users) or ())
                except Problem as problem:
                    raise Problem(
                        f"They are not yet forgotten everywhere: {problem} Then repeat this."
                    ) from problem
    removed["generations"] = len(rewritten)
    if lookalikes.found:
        log.warning(
            "These users have the same ids in the logs, but may be other people, so they were kept: %s. "
            "If you meant them, give them to `alsobought forget` as they are written here.",
            " ".join(map(shlex.quote, sorted(lookalikes.found))),
        )
    return dict(removed)


def _clear_runs(settings: Settings) -> None:
    """Scratch files hold raw logs. New runs wait for us, and those under way may finish first."""
    for run in Run.all_in(settings):
        if run.is_under_way(patience=PATIENCE_SECONDS):
            log.info("Waiting for run %s to end", run.id)
        while run.is_under_way(patience=PATIENCE_SECONDS):
            time.sleep(1)
        run.discard()


def _from_rejected(file: Path, forgotten: Forgotten, users: Sequence[str]) -> int:
    rows = read_rejected(file)
    others = forgotten.from_rejected(rows)
    if distinctive := [id for id in map(as_logged, users) if len(id) >= DISTINCTIVE]:
        others = others.filter(~spelled_out(others["text"]).str.contains_any(distinctive).fill_null(False))
    if len(others) < len(rows):
        read_at = file.stat().st_mtime
        with replacing(file) as rewritten:
            rewritten.write(others.write_ndjson().encode())
        os.utime(file, (read_at, read_at))
    return len(rows) - len(others)


def _from_events(settings: Settings, forgotten: Forgotten, lookalikes: Lookalikes) -> int:
    storage, removed = storage_for(settings), 0
    ledger = Ledger(settings, storage)
    rewritten = settings.home / "forgetting.seq"
    with ledger.home.locked(Lock.EVENTS):
        ledger.delete(ledger.stray_parts())
        for part in ledger.parts():
            rewritten.unlink(missing_ok=True)
            events = 0
            try:
                for key, value in records_in(storage, [part.path]):
                    value, _ = forgotten.from_events(value)
                    kept = blocks.frame(value)["user"]
                    events += len(kept)
                    lookalikes.look_among(kept)
                    seqfile.append(rewritten, (key, value))
            except (EOFError, FileNotFoundError) as error:
                raise ledger.damaged(part.entry(storage).path) from error
            if events != part.events:
                size = rewritten.stat().st_size
                storage.put(rewritten, part.path)
                ledger.note([replace(part, events=events, size=size)])
                removed += part.events - events
        rewritten.unlink(missing_ok=True)
    return removed
