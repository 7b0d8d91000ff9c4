"""Keep one run's histories for the next, which then shuffles only the events that those lack.

They are a cache. A run takes them for itself, and puts its own in their place once it has published.
Without them, or if they would not help, the whole window is read.
"""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from alsobought.backends import Entry, Storage, output_of
from alsobought.core.days import ONE_DAY, start_of
from alsobought.core.documents import Document
from alsobought.core.errors import Refusal
from alsobought.core.home import Home, Lock
from alsobought.ingest.ledger import Part, volume
from alsobought.models import sizing
from alsobought.pipeline.run import Run
from alsobought_mr.model.parameters import Parameters

FOLDER = "carried"
LEAST_SHARE = 0.6
"""Carrying over less than this share of a window saves too little."""


class Carried(Document):
    """What the kept histories were made from."""

    parts: list[Part]
    shards: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Start:
    """What the histories stage reads in place of the whole window."""

    inputs: list[Entry]
    shards: int
    periods: list[int]
    """The times whose events are taken from the histories, as start, end, start... in microseconds."""


def is_worth_keeping(window: Sequence[Part], parameters: Parameters) -> bool:
    """The next day is taken to be like the last. Histories of a sample of the pairs lack the others' times."""
    last_day = volume(part for part in window if part.day == window[-1].day)
    return parameters.sample_share == 1 and volume(window) >= LEAST_SHARE * (volume(window) + last_day)


def take(run: Run, window: Sequence[Part]) -> Start | None:
    """Move the kept histories into the run's scratch folder, if they have most of the window."""
    index, folder = run.home.carried(run.settings.backend), run.scratch("carried")
    with run.home.locked(Lock.EVENTS):
        if not (carried := _read(index)) or not (zone := run.ledger.timezone()):
            return None
        # An event is known only by its time, so a day that has lost or changed a part is read again whole.
        changed = {part.day for part in set(carried.parts).difference(window)}
        kept = {part for part in carried.parts if part.day not in changed}
        fewest = sizing.to_carry(volume(window), task_memory=run.runner.task_memory)
        if (
            carried.parts[-1].day > window[-1].day  # A backfill leaves them for the next night.
            or volume(kept) < LEAST_SHARE * max(volume(window), volume(carried.parts))
            or carried.shards != (run.settings.resources.shards or max(carried.shards, fewest))
            or carried.size != _size(run.storage, FOLDER)
        ):
            return None
        index.unlink()
        run.storage.delete(folder)
        run.storage.move(FOLDER, folder)
    return Start(
        inputs=[
            *output_of(run.storage, folder),
            *(part.entry(run.storage) for part in window if part not in kept),
        ],
        shards=carried.shards,
        periods=_periods({part.day for part in kept}, zone),
    )


def keep(run: Run, window: Sequence[Part], *, output: str, shards: int) -> None:
    """Put a run's histories in place of those that are kept, unless those are of a later day."""
    index = run.home.carried(run.settings.backend)
    with run.home.locked(Lock.EVENTS):
        carried, size = _read(index), _size(run.storage, output)
        if size and not (carried and carried.parts[-1].day > window[-1].day):
            drop(run.home, run.storage, backend=run.settings.backend)
            run.storage.move(output, FOLDER)
            Carried(parts=list(window), shards=shards, size=size).write(index)


def drop(home: Home, storage: Storage, *, backend: str) -> None:
    """Hold the EVENTS lock."""
    home.carried(backend).unlink(missing_ok=True)
    storage.delete(FOLDER)


def drop_if_any_is_among(run: Run, removed: Sequence[Part]) -> None:
    """Histories that no run has replaced must not outlive their events. Hold the EVENTS lock."""
    carried = _read(run.home.carried(run.settings.backend))
    if not carried or not set(removed).isdisjoint(carried.parts):
        drop(run.home, run.storage, backend=run.settings.backend)


def _read(index: Path) -> Carried | None:
    with suppress(FileNotFoundError, ValueError, Refusal):  # A newer release's cache is of no use either.
        return Carried.read(index)
    return None


def _size(storage: Storage, folder: str) -> int:
    return sum(entry.size for entry in output_of(storage, folder))


def _periods(days: set[dt.date], zone: str) -> list[int]:
    """A midnight between two of the days is left out, since it ends one and starts the other."""
    midnights = days ^ {day + ONE_DAY for day in days}
    return [int(start_of(day, zone).timestamp()) * 1_000_000 for day in sorted(midnights)]
