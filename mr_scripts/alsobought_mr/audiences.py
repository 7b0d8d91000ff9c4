"""Stage of the user-based model: each item's newest users.

These are histories with users and items swapped, so the popularity and similarity scripts run on them unchanged.
"""

from collections.abc import Iterator

import polars as pl

from alsobought_mr.histories import summarise
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for histories in Histories.read(records):
        yield from task.scatter(histories.swapped(), by="user")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    cap = Parameters.of(task.params).max_users_per_item
    return summarise(
        task, Histories.of(pl.concat(map(blocks.frame, values)), cap=cap), {}, cap=cap, noun="items"
    )


if __name__ == "__main__":
    main(mapper, reducer)
