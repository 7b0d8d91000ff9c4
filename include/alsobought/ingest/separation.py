"""Separate one day's files of events, which may overlap, into files that have no event in common.

The result is their Venn diagram: the events in each new file were all brought by the same deliveries.
Replacing or withdrawing a delivery then changes only the ledger, and no file.
"""

import itertools
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from alsobought.backends import Storage, records_in
from alsobought.backends.local.disk import Disk
from alsobought.ingest.ledger import Part
from alsobought_mr.parsing.times import days
from alsobought_mr.records import arrays, blocks, seqfile

IDENTITY = ("fingerprint", "time")


@dataclass(frozen=True)
class Piece:
    """A file of one day's events. It is a stored part, or else a local `file` that will become one."""

    part: Part
    holders: frozenset[str]
    file: Path | None = None
    earliest: int = 0
    latest: int = 0
    """The times of its events, which are known once it has been separated."""
    ends: frozenset[int] = field(default_factory=frozenset)
    """The fingerprints of those of its events that begin or end a delivery, if the piece is an overlap."""

    def blocks(self, storage: Storage) -> Iterator[bytes]:
        place, path = (Disk(self.file.parent), self.file.name) if self.file else (storage, self.part.path)
        return (block for _, block in records_in(place, [path]))


def new_part_name() -> str:
    return secrets.token_hex(12)


def fingerprints(events: pl.DataFrame) -> np.ndarray:
    """Two rows are the same event if they agree in user, item, behaviour and time."""
    from alsobought_mr.kernels.hashing import hash_ids, mix  # Airflow's DAG parser must not load numba.

    moment = events["time"].to_numpy().astype(np.uint64) * 8 + events["behaviour"].to_numpy()
    return mix(mix(hash_ids(events["user"]) + moment) + hash_ids(events["item"]))


def separate(
    pieces: Sequence[Piece], *, storage: Storage, scratch: Path, ends: Collection[int]
) -> list[Piece]:
    """An event stays in the first piece that has it, so stored parts should come before new files."""
    keys = _read_keys(pieces, storage)
    repeats = _find_repeats(keys).with_columns(
        is_end=pl.col("fingerprint").is_in(pl.Series(ends, dtype=pl.UInt64).implode())
    )
    by_piece = repeats.partition_by("piece", as_dict=True)
    separated = []
    for number, piece in enumerate(pieces):
        times = np.concatenate([block["time"] for block in keys[number]])
        # Region 0 has the events of this piece alone, and region -1 the rows that repeat an earlier one.
        region, regions = np.zeros(len(times), np.int32), {0: piece}
        if (own := by_piece.get((number,))) is not None:
            region[own["row"].to_numpy()] = own["region"].to_numpy()
            for (index,), rows in own.filter(pl.col("region") > 0).group_by("region"):
                holders = frozenset().union(*(pieces[each].holders for each in rows["pieces"][0]))
                regions[index] = replace(
                    piece, holders=holders, ends=frozenset(rows.filter("is_end")["fingerprint"])
                )
        for index, each in regions.items():
            if (inside := region == index).any():
                each = replace(each, earliest=int(times[inside].min()), latest=int(times[inside].max()))
                sizes = [len(block["time"]) for block in keys[number]]
                separated.append(each if inside.all() else _extract(each, inside, sizes, storage, scratch))
    return separated


def by_day(piece: Piece, timezone: str, *, storage: Storage, scratch: Path) -> list[Piece]:
    """Cut a piece anew at the midnights of another time zone."""
    found = [days(blocks.frame(block)["time"], timezone) for block in piece.blocks(storage)]
    day_of, sizes = pl.concat(found), list(map(len, found))
    cut = {
        day: _extract(piece, (day_of == day).to_numpy(), sizes, storage, scratch) for day in day_of.unique()
    }
    return [replace(each, part=replace(each.part, day=day)) for day, each in cut.items()]


def _read_keys(pieces: Sequence[Piece], storage: Storage) -> list[list[arrays.Arrays]]:
    """Return the IDENTITY of each event, by piece and by block."""

    def keys_of(block: bytes) -> arrays.Arrays:
        events = blocks.frame(block)
        return {"time": events["time"].to_numpy(), "fingerprint": fingerprints(events)}

    keys: list[list[arrays.Arrays]] = [[] for _ in pieces]
    numbered = ((number, block) for number, piece in enumerate(pieces) for block in piece.blocks(storage))
    for number, found in _in_parallel(lambda pair: (pair[0], keys_of(pair[1])), numbered):
        keys[number].append(found)
    return keys


def _find_repeats(keys: list[list[arrays.Arrays]]) -> pl.DataFrame:
    """Return the `piece`, `row` and `region` of each row whose event is there more than once."""
    fingerprint = np.concatenate([block["fingerprint"] for piece in keys for block in piece])
    ordered = np.sort(fingerprint)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()
    places = pl.Series(fingerprint).is_in(repeated).arg_true().to_numpy()
    starts = arrays.offsets([sum(len(block["time"]) for block in piece) for piece in keys])
    owner = starts.searchsorted(places, "right") - 1
    time = np.concatenate([block["time"] for piece in keys for block in piece])[places]
    rows = pl.LazyFrame(
        {"piece": owner, "row": places - starts[owner], "fingerprint": fingerprint[places], "time": time}
    )
    events = rows.group_by(IDENTITY).agg(pl.first("piece", "row"), pieces=pl.col("piece").unique().sort())
    shared = pl.col("pieces").list.len() > 1
    firsts = events.with_columns(region=pl.when(shared).then(pl.col("pieces").rank("dense")).otherwise(0))
    return (
        rows.join(firsts.drop(IDENTITY), on=["piece", "row"], how="left")
        .with_columns(pl.col("region").cast(pl.Int32).fill_null(-1))
        .collect()
    )


def _extract(piece: Piece, wanted: np.ndarray, sizes: list[int], storage: Storage, scratch: Path) -> Piece:
    """Write the wanted rows of a piece to a new local file."""

    def filtered(pair: tuple[bytes, np.ndarray]) -> bytes:
        block, keep = pair
        return block if keep.all() else blocks.pack(blocks.frame(block).filter(keep), "lz4")

    name = new_part_name()
    file = scratch / f"{name}.seq"
    pairs = zip(piece.blocks(storage), np.split(wanted, np.cumsum(sizes)[:-1]), strict=True)
    for block in _in_parallel(filtered, (pair for pair in pairs if pair[1].any())):
        seqfile.append(file, (b"events", block))
    part = Part(day=piece.part.day, name=name, events=int(wanted.sum()), size=file.stat().st_size)
    return replace(piece, part=part, file=file)


def _in_parallel(work: Callable, items: Iterator) -> Iterator:
    """Like `map`, on all cores, with only a few of the items in memory."""
    threads = min(pl.thread_pool_size(), 8)
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(itertools.islice(items, 4 * threads)):
            yield from pool.map(work, batch)
