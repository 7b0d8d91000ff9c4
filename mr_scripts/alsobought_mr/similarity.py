"""Stage: co-occurrence, similarity and each item's best neighbours.

The textbook job emits every pair of items: 124,750 records for one user with 500 items. This
mapper instead sends a history once to each shard that owns one of its items, and the reducer
counts pairs as it builds each row. Popularity is joined on the map side, from the distributed cache.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.neighbours import NeighbourBuilder, entries
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.arrays import END
from alsobought_mr.records.streaming import Record, Task, main, shard_key
from alsobought_mr.records.tables import Dictionary

BLOCK_ENTRIES = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / task.params["dictionary"])
    items = int(np.count_nonzero(dictionary.columns["users"]))
    for histories in Histories.read(records):
        numbers = dictionary.numbers(histories.item_id)
        columns = entries(histories, numbers=numbers, parameters=parameters, items=items)
        ends, starts = np.cumsum(histories.kept), arrays.offsets(histories.kept + 1)[:-1]
        # Items are numbered by popularity, so dealing them out in turn balances the shards' work.
        shard_of = np.insert(columns["item"] % task.shards, ends, END)
        columns = {name: np.insert(column, ends, END) for name, column in columns.items()}
        for shard in range(task.shards):
            wanted = np.logical_or.reduceat(shard_of == shard, starts) & (histories.kept > 1)
            if wanted.any():
                sent = np.repeat(wanted, histories.kept + 1)
                yield shard_key(shard), task.pack({name: column[sent] for name, column in columns.items()})


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    from alsobought_mr.kernels import products

    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / task.params["dictionary"])
    # The shard of an item that everyone touched gets every history, so they go to disk, not the heap.
    with tempfile.TemporaryDirectory(dir=task.params.get("scratch", ".")) as scratch:
        for index, value in enumerate(values):
            block = {name: column.to_numpy() for name, column in blocks.unpack(value).items()}
            if index == 0:
                arrays.append(Path(scratch), {name: np.full(1, END, c.dtype) for name, c in block.items()})
            arrays.append(Path(scratch), block)
        received = arrays.load(Path(scratch))
        builder = NeighbourBuilder(
            entries=received,
            popularity=dictionary.columns,
            parameters=parameters,
            histories=task.params.get("histories", 0),
        )
        bounds, places = products.postings(received["item"], shard, task.shards, len(dictionary))
        rows = np.arange(shard, len(dictionary), task.shards, dtype=np.int32)
        step = BLOCK_ENTRIES // parameters.neighbours
        for first in range(0, len(rows), step):
            lists = builder.lists(
                rows[first : first + step], bounds=bounds[first : first + step + 1], places=places
            )
            task.counters["lists"] += int(np.count_nonzero(lists["size"]))
            task.counters["neighbours"] += len(lists["number"])
            yield b"lists", task.pack(lists)


if __name__ == "__main__":
    main(mapper, reducer)
