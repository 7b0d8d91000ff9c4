"""Separate one day's pieces of events, which may overlap, into regions that have no event in common.

Rows are the same event if they agree in user, item, behaviour and time, and in whichever fields of a purchase both
have. The one that says most is kept.
"""

import itertools
import math
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from alsobought_mr.events import OF_PURCHASES, part_label
from alsobought_mr.records import arrays, blocks, seqfile

IDENTITY = ("fingerprint", "time")
DETAILS = (*OF_PURCHASES, "request", "visitor")
"""The fields that a row may lack, with the most telling first."""
OWN, REPEAT = 0, -1
"""These regions hold the events of one piece alone, and the rows that repeat an earlier row. Overlaps count from 1."""
BATCH_REPEATS, MOST_BATCHES = 125_000, 32
"""Grouping repeats takes several times the memory of their keys, so a large day is grouped in batches."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """A piece's rows, which are read more than once."""

    kind: str
    blocks: Callable[[], Iterator[bytes]]


@dataclass(frozen=True, kw_only=True)
class Extract:
    """Some of a piece's rows, in the new file `NAME.seq`."""

    name: str
    events: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Region:
    """The events that the same pieces have. Pieces are given by their numbers."""

    keeper: int
    """The piece whose rows are kept."""
    sharers: list[int]
    earliest: int
    latest: int
    ends: list[int]
    """Those of the given fingerprints that are in it, if it is an overlap."""
    extract: Extract | None
    """It is None if the region is the whole of its keeper."""


def new_part_name() -> str:
    return secrets.token_hex(12)


def fingerprints(events: pl.DataFrame) -> np.ndarray:
    """Return a hash of each event's user, item, behaviour and time."""
    from alsobought_mr.kernels.hashing import hash_ids, mix  # Airflow's DAG parser must not load numba.

    moment = events["time"].to_numpy().astype(np.uint64) * 8 + events["behaviour"].to_numpy()
    return mix(mix(hash_ids(events["user"]) + moment) + hash_ids(events["item"]))


def separate(pieces: Sequence[Source], *, ends: Collection[int], folder: Path) -> list[Region]:
    """Of equal rows the first stays, so stored parts should come before new files."""
    keys = _read_keys(pieces)
    sizes = [[len(block["time"]) for block in piece] for piece in keys]
    starts = arrays.offsets([sum(each) for each in sizes])
    columns = _joined([block for piece in keys for block in piece])
    fingerprint, time = (columns[name] for name in IDENTITY)
    region, overlaps = _find_regions(columns, starts=starts)
    known_ends, separated = pl.Series(ends, dtype=pl.UInt64).implode(), []
    for number, piece in enumerate(pieces):
        rows = slice(starts[number], starts[number + 1])
        kept = {index: sharers for (keeper, *sharers), index in overlaps.items() if keeper == number}
        for index, sharers in ({OWN: [number]} | kept).items():
            if not (inside := region[rows] == index).any():
                continue
            times = time[rows][inside]
            shared = pl.Series(fingerprint[:0] if index == OWN else fingerprint[rows][inside])
            separated.append(
                Region(
                    keeper=number,
                    sharers=sharers,
                    earliest=int(times.min()),
                    latest=int(times.max()),
                    ends=shared.filter(shared.is_in(known_ends)).to_list(),
                    extract=None
                    if inside.all()
                    else extract(piece, inside, sizes=sizes[number], folder=folder),
                )
            )
    return separated


def extract(piece: Source, wanted: np.ndarray, *, sizes: list[int], folder: Path) -> Extract:
    """Write the wanted rows of a piece, whose blocks have these sizes, to a new file."""

    def filtered(pair: tuple[bytes, np.ndarray]) -> bytes:
        block, keep = pair
        return block if keep.all() else blocks.pack(blocks.frame(block).filter(keep), "lz4")

    name = new_part_name()
    file = folder / f"{name}.seq"
    pairs = zip(piece.blocks(), np.split(wanted, np.cumsum(sizes)[:-1]), strict=True)
    for block in _in_parallel(filtered, (pair for pair in pairs if pair[1].any())):
        seqfile.append(file, (part_label(piece.kind, name), block))
    return Extract(name=name, events=int(wanted.sum()), size=file.stat().st_size)


def _read_keys(pieces: Sequence[Source]) -> list[list[arrays.Arrays]]:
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
    numbered = ((number, block) for number, piece in enumerate(pieces) for block in piece.blocks())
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


def _in_parallel(work: Callable, items: Iterator) -> Iterator:
    """Like `map`, on all cores, with only a few of the items in memory."""
    threads = min(pl.thread_pool_size(), 8)
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(itertools.islice(items, 4 * threads)):
            yield from pool.map(work, batch)
