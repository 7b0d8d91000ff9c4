"""Separate one day's files of events, which may overlap, into files that have no event in common.

The result is their Venn diagram: the events in each new file were all brought by the same deliveries.
Replacing or withdrawing a delivery then changes only the ledger, and no file.
"""

from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path

import polars as pl

from alsobought.backends import Entry, Storage, records_in
from alsobought.backends.jobs import Jobs, Order
from alsobought.backends.local.disk import Disk
from alsobought.ingest.deliveries import Holders, Part, volume
from alsobought_mr.model import overlaps
from alsobought_mr.parsing.times import days
from alsobought_mr.records import blocks

EVENT_BYTES = 60
"""Separating a day takes this much memory for each of its events."""


@dataclass(frozen=True)
class Piece:
    """A file of one day's events. It is a stored part, or a local `file` or a `staged` one that will be."""

    part: Part
    holders: Holders
    file: Path | None = None
    staged: str | None = None
    """The path in the storage where a task has left it."""
    earliest: int = 0
    latest: int = 0
    """The times of its events, which are known once it has been separated."""
    ends: frozenset[int] = field(default_factory=frozenset)
    """The fingerprints of those of its events that begin or end a delivery, if the piece is an overlap."""

    @property
    def path(self) -> str:
        """Return where it lies in the storage, unless it is a local file."""
        return self.staged or self.part.path

    def staged_in(self, folder: str) -> "Piece":
        """Return a file that a task has made, as it is found in the storage."""
        return replace(self, file=None, staged=f"{folder}/{self.file.name}") if self.file else self

    def blocks(self, storage: Storage) -> Generator[bytes]:
        place, path = (Disk(self.file.parent), self.file.name) if self.file else (storage, self.path)
        return (block for _, block in records_in(place, [path]))

    def source(self, storage: Storage) -> overlaps.Source:
        return overlaps.Source(kind=self.part.kind, blocks=partial(self.blocks, storage))

    def cut_to(self, extract: overlaps.Extract, folder: Path) -> "Piece":
        part = replace(self.part, name=extract.name, events=extract.events, size=extract.size)
        return replace(self, part=part, file=folder / f"{extract.name}.seq", staged=None)


def separate_days(
    days: Collection[list[Piece]],
    *,
    storage: Storage,
    jobs: Jobs | None,
    scratch: Path,
    ends: Collection[int],
) -> Iterator[Piece]:
    """A day whose new events were left in the storage by tasks is separated by a task too."""
    sent = []
    for pieces in days:
        if jobs and any(each.staged for each in pieces) and not any(each.file for each in pieces):
            sent.append(pieces)
        else:
            regions = overlaps.separate([each.source(storage) for each in pieces], ends=ends, folder=scratch)
            yield from (_piece_of(region, pieces, scratch) for region in regions)
    if not jobs:
        return
    orders = [
        Order(
            files=[Entry(path=each.path, size=each.part.size, modified=0) for each in pieces],
            details={"kinds": [each.part.kind for each in pieces]},
            memory=EVENT_BYTES * volume(each.part for each in pieces),
        )
        for pieces in sent
    ]
    done, _ = jobs.over_files("separate", orders, shared={"ends": list(ends)}, returns=list[overlaps.Region])
    for pieces, (regions, folder) in zip(sent, done, strict=True):
        yield from (_piece_of(region, pieces, Path()).staged_in(folder) for region in regions)


def _piece_of(region: overlaps.Region, pieces: Sequence[Piece], folder: Path) -> Piece:
    """A piece that stays whole keeps its place."""
    piece = replace(
        pieces[region.keeper],
        holders=reduce(or_, (pieces[each].holders for each in region.sharers)),
        earliest=region.earliest,
        latest=region.latest,
        ends=frozenset(region.ends),
    )
    return piece.cut_to(region.extract, folder) if region.extract else piece


def by_day(piece: Piece, timezone: str, *, storage: Storage, scratch: Path) -> Iterator[Piece]:
    """Cut a piece anew at the midnights of another time zone."""
    found = [days(blocks.frame(block)["time"], timezone) for block in piece.blocks(storage)]
    day_of, sizes = pl.concat(found), list(map(len, found))
    for day in day_of.unique():
        extract = overlaps.extract(
            piece.source(storage), (day_of == day).to_numpy(), sizes=sizes, folder=scratch
        )
        yield replace(piece, part=replace(piece.part, day=day)).cut_to(extract, scratch)
