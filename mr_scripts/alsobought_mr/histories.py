"""Stage: from events to each user's distinct, ordered, capped items.

The mapper sends events to their user's shard. The reducer writes `histories` blocks, and its
share of each item's count as `popularity` blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsobought_mr.model import weights as scoring
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record, Task, labelled, main

BLOCK_ENTRIES = 1_000_000


@dataclass
class Histories:
    """Some users' histories, end to end, each newest first."""

    user_id: pl.Series
    size: np.ndarray
    kept: np.ndarray
    """By user: how many of the first entries count for the model. The rest were only seen."""
    item: np.ndarray
    """By entry: a position in `item_id`."""
    time: np.ndarray
    behaviour: np.ndarray
    item_id: pl.Series
    """The items of these users, in text order."""

    @classmethod
    def read(cls, records: Iterator[Record]) -> Iterator["Histories"]:
        for block in labelled(b"histories", records):
            columns = {name: c if c.dtype == pl.String else c.to_numpy() for name, c in block.items()}
            yield cls(**columns)  # type: ignore[arg-type]

    @classmethod
    def of(cls, events: pl.DataFrame, cap: int, share: float = 1) -> "Histories":
        from alsobought_mr.kernels import encoding, hashing, timelines  # mappers start faster without numba

        user_id, user = encoding.encode(events["user"])
        item_id, item = encoding.encode(events["item"], in_order=True)
        time = events["time"].to_numpy()
        if share < 1:
            pairs = hashing.mix(hashing.hash_ids(user_id)[user] * 3 + hashing.hash_ids(item_id)[item])
            time = np.where(hashing.chosen(pairs, share), time, timelines.NEVER)
        behaviour = events["behaviour"].to_numpy()
        size, kept, item, time, behaviour = timelines.timelines(
            user, item, time, behaviour, len(user_id), len(item_id), cap
        )
        return cls(user_id, size, kept, item, time, behaviour, item_id)

    @cached_property
    def bounds(self) -> np.ndarray:
        return arrays.offsets(self.size)

    @cached_property
    def counted(self) -> np.ndarray:
        """The positions of the entries that count for the model."""
        return arrays.spans(self.bounds[:-1], self.kept)

    @cached_property
    def ago(self) -> np.ndarray:
        """For each counted entry, how many visits its user has made since."""
        return scoring.visits_ago(self.time[self.counted], self.kept)

    def popularity(self, model: scoring.Model) -> arrays.Arrays:
        """For each of `item_id`, its `users` and, if the model follows trends, how `recent` they are."""
        item, items = self.item[self.counted], len(self.item_id)
        totals = {"users": np.bincount(item, minlength=items).astype(np.int32)}
        if model["trend_boost"]:
            recent = scoring.recent(model, self.time[self.counted])
            totals["recent"] = np.bincount(item, recent, items).astype(np.int64)
        return totals

    def swapped(self) -> pl.DataFrame:
        """The counted entries as events whose users are items, and whose items are users."""
        owner = np.repeat(np.arange(len(self.kept)), self.kept)
        return pl.DataFrame(
            {
                "user": self.item_id.gather(self.item[self.counted]),
                "item": self.user_id.gather(owner),
                "behaviour": self.behaviour[self.counted],
                "time": self.time[self.counted],
            }
        )

    def block(self, users: slice) -> blocks.Columns:
        """Some of the users, with only the item ids that they need."""
        entries = slice(self.bounds[users.start], self.bounds[users.stop])
        used = np.zeros(len(self.item_id), bool)
        used[self.item[entries]] = True
        return {
            "user_id": self.user_id[users],
            "size": self.size[users],
            "kept": self.kept[users],
            "item": (np.cumsum(used, dtype=np.int32) - 1)[self.item[entries]],
            "time": self.time[entries],
            "behaviour": self.behaviour[entries],
            "item_id": self.item_id.filter(used),
        }


def summarise(task: Task, values: Iterator[bytes], cap: int, share: float, noun: str) -> Iterator[Record]:
    histories = Histories.of(pl.concat(map(blocks.frame, values)), cap, share)
    kept = histories.kept.astype(np.int64)
    task.counters[noun] += len(kept)
    task.counters[f"{noun}_capped"] += int(((kept == cap) & (histories.size > cap)).sum()) if cap else 0
    task.counters["interactions"] += int(kept.sum())
    task.counters["pairs"] += int(kept @ (kept - 1))
    for users in arrays.batches(histories.size, BLOCK_ENTRIES):
        yield b"histories", task.pack(histories.block(users))
    shares = pl.DataFrame({"id": histories.item_id, **histories.popularity(task.params)})
    for part in shares.iter_slices(BLOCK_ENTRIES):
        yield b"popularity", task.pack(part.to_dict())


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for _, value in records:
        events = blocks.frame(value)
        task.counters["events"] += len(events)
        yield from task.scatter(events, by="user")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    return summarise(task, values, task.params["max_items_per_user"], task.params["sample_share"], "users")


if __name__ == "__main__":
    main(mapper, reducer)
