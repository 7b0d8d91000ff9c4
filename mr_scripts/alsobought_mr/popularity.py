"""Stage: how many users each item has, summed from the shares that the histories stage wrote."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, labelled, main

BLOCK_ROWS = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for block in labelled(b"popularity", records):
        yield from task.scatter(pl.DataFrame(block), by="id")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    from alsobought_mr.kernels import encoding  # Mappers start faster without numba.

    shares = pl.concat(map(blocks.frame, values))
    ids, position = encoding.encode(shares["id"])
    totals = ids.to_frame()
    for column in shares.drop("id"):  # This takes a quarter of the time of polars' `group_by`.
        counts = column.to_numpy()
        np.add.at(total := np.zeros(len(ids), counts.dtype), position, counts)
        totals = totals.with_columns(pl.Series(column.name, total))
    task.counters["ids"] += len(totals)
    for part in totals.iter_slices(BLOCK_ROWS):
        yield b"popularity", task.pack(part.to_dict())


if __name__ == "__main__":
    main(mapper, reducer)
