"""Stage: from events to each user's distinct, ordered, capped items.

The mapper sends events to their user's shard. The reducer writes `histories` blocks, and its
share of each item's count as `popularity` blocks.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record, Task, main

BLOCK_ENTRIES = 1_000_000
EVENT_COLUMNS = ("user", "item", "behaviour", "time")


def summarise(task: Task, values: Iterator[bytes], *, cap: int, share: float, noun: str) -> Iterator[Record]:
    histories = Histories.of(pl.concat(map(blocks.frame, values)), cap=cap, share=share)
    kept = histories.kept.astype(np.int64)
    task.counters[noun] += len(kept)
    task.counters[f"{noun}_capped"] += int(((kept == cap) & (histories.size > cap)).sum()) if cap else 0
    task.counters["interactions"] += int(kept.sum())
    task.counters["pairs"] += int(kept @ (kept - 1))
    for users in arrays.batches(histories.size, BLOCK_ENTRIES):
        yield b"histories", task.pack(histories.block(users))
    shares = pl.DataFrame({"id": histories.item_id, **histories.popularity(Parameters.of(task.params))})
    for part in shares.iter_slices(BLOCK_ENTRIES):
        yield b"popularity", task.pack(part.to_dict())


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for _, value in records:
        events = blocks.frame(value).select(EVENT_COLUMNS)
        task.counters["events"] += len(events)
        yield from task.scatter(events, by="user")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    parameters = Parameters.of(task.params)
    return summarise(
        task, values, cap=parameters.max_items_per_user, share=parameters.sample_share, noun="users"
    )


if __name__ == "__main__":
    main(mapper, reducer)
