"""Stage: how many users each item has, summed from the shares that the histories stage wrote."""

from collections.abc import Iterator

import polars as pl

from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, labelled, main

BLOCK_ROWS = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for block in labelled(b"popularity", records):
        yield from task.scatter(pl.DataFrame(block), by="id")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    totals = pl.concat(map(blocks.frame, values)).group_by("id").sum()
    task.counters["ids"] += len(totals)
    for part in totals.iter_slices(BLOCK_ROWS):
        yield b"popularity", task.pack(part.to_dict())


if __name__ == "__main__":
    main(mapper, reducer)
