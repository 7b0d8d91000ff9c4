"""Stage of the user-based model: each item's newest users.

These are histories with users and items swapped, so the popularity and similarity scripts run on them unchanged.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.histories import summarise
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    cap = Parameters.of(task.params).max_users_per_item
    for histories in Histories.read(records):
        yield from task.scatter(_newest(histories, cap=cap) if cap else histories.swapped(), by="user")


def _newest(histories: Histories, *, cap: int) -> pl.DataFrame:
    """Leave out users who are already past the cap in this block, or one shard would get all of a best-seller's.

    One more than the cap stays, by which the reducer sees that the item was capped.
    """
    events, item = histories.swapped(), histories.item[histories.counted]
    crowded = np.bincount(item)[item] > cap + 1
    newest = (
        events.filter(crowded).sort("time", "item", descending=[True, False]).group_by("user").head(cap + 1)
    )
    return pl.concat([events.filter(~crowded), newest])


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    cap = Parameters.of(task.params).max_users_per_item
    return summarise(
        task, Histories.of(pl.concat(map(blocks.frame, values)), cap=cap), {}, cap=cap, noun="items"
    )


if __name__ == "__main__":
    main(mapper, reducer)
