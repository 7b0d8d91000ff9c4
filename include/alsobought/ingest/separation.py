"""Separate one day's files of events, which may overlap, into files that have no event in common.

The result is their Venn diagram: the events in each new file were all brought by the same deliveries.
Replacing or withdrawing a delivery then changes only the ledger, and no file.

Rows are the same event if they agree in user, item, behaviour and time, and in whichever fields of a purchase both
have. The one that says most is kept.
"""

import itertools
import math
import secrets
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path

import numpy as np
import polars as pl

from alsobought.backends import Entry, Storage, records_in
from alsobought.backends.errands import Errand, Errands
from alsobought.backends.local.disk import Disk
from alsobought.ingest.deliveries import Holders, Part, volume
from alsobought_mr.events import OF_PURCHASES
from alsobought_mr.parsing.times import days
from alsobought_mr.records import arrays, blocks, seqfile

IDENTITY = ("fingerprint", "time")
DETAILS = (*OF_PURCHASES, "visitor")
"""The fields that a row may lack, with the most telling first."""
OWN, REPEAT = 0, -1
"""These regions hold the events of one piece alone, and the rows that repeat an earlier row. Overlaps count from 1."""
BATCH_REPEATS, MOST_BATCHES = 125_000, 32
"""Grouping repeats takes several times the memory of their keys, so a large day is grouped in batches."""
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
        """Return a file that an errand has made, as it is found in the storage."""
        return replace(self, file=None, staged=f"{folder}/{self.file.name}") if self.file else self

    def blocks(self, storage: Storage) -> Generator[bytes]:
        place, path = (Disk(self.file.parent), self.file.name) if self.file else (storage, self.path)
        return (block for _, block in records_in(place, [path]))


def new_part_name() -> str:
    return secrets.token_hex(12)


def fingerprints(events: pl.DataFrame) -> np.ndarray:
    """Return a hash of each event's user, item, behaviour and time."""
    from alsobought_mr.kernels.hashing import hash_ids, mix  # Airflow's DAG parser must not load numba.

    moment = events["time"].to_numpy().astype(np.uint64) * 8 + events["behaviour"].to_numpy()
    return mix(mix(hash_ids(events["user"]) + moment) + hash_ids(events["item"]))


def separate(
    pieces: Sequence[Piece], *, storage: Storage, scratch: Path, ends: Collection[int]
) -> list[Piece]:
    """Of equal rows the first stays, so stored parts should come before new files."""
    keys = _read_keys(pieces, storage)
    sizes = [[len(block["time"]) for block in piece] for piece in keys]
    starts = arrays.offsets([sum(each) for each in sizes])
    columns = _joined([block for piece in keys for block in piece])
    fingerprint, time = (columns[name] for name in IDENTITY)
    region, overlaps = _find_regions(columns, starts=starts)
    known_ends, separated = pl.Series(ends, dtype=pl.UInt64).implode(), []
    for number, piece in enumerate(pieces):
        rows = slice(starts[number], starts[number + 1])
        regions = {OWN: piece}
        for (keeper, *numbers), index in overlaps.items():
            if keeper == number:
                shared = pl.Series(fingerprint[rows][region[rows] == index])
                regions[index] = replace(
                    piece,
                    holders=reduce(or_, (pieces[each].holders for each in numbers)),
                    ends=frozenset(shared.filter(shared.is_in(known_ends))),
                )
        for index, each in regions.items():
            if (inside := region[rows] == index).any():
                times = time[rows][inside]
                each = replace(each, earliest=int(times.min()), latest=int(times.max()))
                separated.append(
                    each if inside.all() else _extract(each, inside, sizes[number], storage, scratch)
                )
    return separated


def separate_days(
    days: Collection[list[Piece]],
    *,
    storage: Storage,
    scratch: Path,
    ends: Collection[int],
    errands: Errands | None,
) -> Iterator[Piece]:
    """A day whose new events were left in the storage by tasks is separated by a task too."""
    sent = []
    for pieces in days:
        if errands and any(each.staged for each in pieces) and not any(each.file for each in pieces):
            inputs = [Entry(path=each.path, size=each.part.size, modified=0) for each in pieces]
            function = partial(_separate_copies, pieces=pieces, ends=ends)
            memory = EVENT_BYTES * volume(each.part for each in pieces)
            sent.append(Errand(function=function, inputs=inputs, memory=memory))
        else:
            yield from separate(pieces, storage=storage, scratch=scratch, ends=ends)
    if errands and sent:
        for pieces, folder in errands.run("separate", sent, returns=list[Piece]):
            yield from (each.staged_in(folder) for each in pieces)


def _separate_copies(
    copies: list[Path], folder: Path, *, pieces: list[Piece], ends: Collection[int]
) -> list[Piece]:
    """This is the errand. A piece that stays whole keeps its place in the storage."""
    local = [replace(piece, file=copy) for piece, copy in zip(pieces, copies, strict=True)]
    separated = separate(local, storage=Disk(folder), scratch=folder, ends=ends)
    return [replace(each, file=None) if each.file in copies else each for each in separated]


def by_day(piece: Piece, timezone: str, *, storage: Storage, scratch: Path) -> list[Piece]:
    """Cut a piece anew at the midnights of another time zone."""
    found = [days(blocks.frame(block)["time"], timezone) for block in piece.blocks(storage)]
    day_of, sizes = pl.concat(found), list(map(len, found))
    cut = {
        day: _extract(piece, (day_of == day).to_numpy(), sizes, storage, scratch) for day in day_of.unique()
    }
    return [replace(each, part=replace(each.part, day=day)) for day, each in cut.items()]


def _read_keys(pieces: Sequence[Piece], storage: Storage) -> list[list[arrays.Arrays]]:
    """Return each event's IDENTITY and a hash of its other fields, which is 0 for none, by piece and by block."""

    def keys_of(block: bytes) -> arrays.Arrays:
        events = blocks.frame(block)
        hashes = events.select(
            pl.when(pl.col(name).is_not_null())
            .then(pl.col(name).hash() % (2**32 - 1) + 1)
            .otherwise(0)
            .cast(pl.UInt32)
            for name in DETAILS
            if name in events
        )
        identity = {"time": events["time"].to_numpy(), "fingerprint": fingerprints(events)}
        return identity | {column.name: column.to_numpy() for column in hashes}

    keys: list[list[arrays.Arrays]] = [[] for _ in pieces]
    numbered = ((number, block) for number, piece in enumerate(pieces) for block in piece.blocks(storage))
    for number, found in _in_parallel(lambda pair: (pair[0], keys_of(pair[1])), numbered):
        keys[number].append(found)
    return keys


def _joined(keys: list[arrays.Arrays]) -> arrays.Arrays:
    """Put the blocks' keys end to end, letting go of each column as it is copied."""
    lengths = [len(block["time"]) for block in keys]
    return {
        name: np.concatenate(
            [
                block.pop(name) if name in block else np.zeros(n, np.uint32)
                for block, n in zip(keys, lengths, strict=True)
            ]
        )
        for name in (*IDENTITY, *DETAILS)
        if any(name in block for block in keys)
    }


def _find_regions(
    keys: arrays.Arrays, *, starts: np.ndarray
) -> tuple[np.ndarray, dict[tuple[int, ...], int]]:
    """Return each row's region. An overlap is named by the piece that keeps its rows, then all that have them."""
    region = np.full(len(keys["time"]), OWN, np.int32)
    overlaps: dict[tuple[int, ...], int] = {}
    worth = [(pl.col(name) > 0) * 2**power for power, name in enumerate(reversed(DETAILS)) if name in keys]
    for rows in _rows_with_repeated_fingerprints(keys["fingerprint"]):
        region[rows] = REPEAT
        copies = pl.DataFrame({name: column[rows] for name, column in keys.items()})
        copies = copies.with_columns(row=rows, piece=starts.searchsorted(rows, "right") - 1)
        if worth:
            copies = copies.sort(pl.sum_horizontal(worth), descending=True, maintain_order=True)
        same = list(IDENTITY)
        for name in filter(
            keys.__contains__, OF_PURCHASES
        ):  # A row without the field goes with one that has it.
            copies = copies.with_columns(
                pl.col(name).replace(0, None).fill_null(pl.col(name).max().over(same))
            )
            same.append(name)
        events = copies.group_by(same).agg(
            pl.first("row"), keeper=pl.first("piece"), pieces=pl.col("piece").unique().sort()
        )
        for _, kept in events.group_by("keeper", pl.col("pieces").rank("dense").alias("set")):
            numbers = (kept["keeper"][0], *kept["pieces"][0])
            region[kept["row"].to_numpy()] = (
                overlaps.setdefault(numbers, len(overlaps) + 1) if len(numbers) > 2 else OWN
            )
    return region, overlaps


def _rows_with_repeated_fingerprints(fingerprint: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows' numbers in batches. All rows with one fingerprint are in the same batch."""
    ordered = np.sort(fingerprint)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    batches = min(math.ceil(len(repeated) / BATCH_REPEATS), MOST_BATCHES)
    for some in np.array_split(repeated, batches) if batches else ():
        rows = np.flatnonzero((fingerprint >= some[0]) & (fingerprint <= some[-1]))
        yield rows[pl.Series(fingerprint[rows]).is_in(pl.Series(some).implode()).to_numpy()]


def _extract(piece: Piece, wanted: np.ndarray, sizes: list[int], storage: Storage, scratch: Path) -> Piece:
    """Write the wanted rows of a piece to a new local file."""

    def filtered(pair: tuple[bytes, np.ndarray]) -> bytes:
        block, keep = pair
        return block if keep.all() else blocks.pack(blocks.frame(block).filter(keep), "lz4")

    part = replace(piece.part, name=new_part_name(), events=int(wanted.sum()))
    file = scratch / f"{part.name}.seq"
    pairs = zip(piece.blocks(storage), np.split(wanted, np.cumsum(sizes)[:-1]), strict=True)
    for block in _in_parallel(filtered, (pair for pair in pairs if pair[1].any())):
        seqfile.append(file, (part.label, block))
    return replace(piece, part=replace(part, size=file.stat().st_size), file=file, staged=None)


def _in_parallel(work: Callable, items: Iterator) -> Iterator:
    """Like `map`, on all cores, with only a few of the items in memory."""
    threads = min(pl.thread_pool_size(), 8)
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(itertools.islice(items, 4 * threads)):
            yield from pool.map(work, batch)
