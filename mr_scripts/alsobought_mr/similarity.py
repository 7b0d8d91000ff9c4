"""Stage: co-occurrence, similarity and each item's best neighbours, in histories and in orders and visits.

The textbook job emits every pair of items: 124,750 records for one user with 500 items. This
mapper instead sends a history once to each shard that owns one of its items, and the reducer
counts pairs as it builds each row. Popularity is joined on the map side, from the distributed cache.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alsobought_mr.model import groups
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.neighbours import NeighbourBuilder, entries, shown_and_voting
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.arrays import END
from alsobought_mr.records.streaming import Record, Task, main, shard_key
from alsobought_mr.records.tables import Dictionary

BLOCK_ENTRIES = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / task.params["dictionary"])
    items = int(np.count_nonzero(dictionary.columns["users"]))
    for label, value in records:
        if (kind := label.decode()) not in ("histories", *parameters.placements):
            continue
        histories = Histories.unpack(value)
        numbers = dictionary.numbers(histories.item_id)
        if kind == "histories":
            columns = entries(histories, numbers=numbers, parameters=parameters, items=items)
        else:
            columns = groups.entries(histories, numbers=numbers, now=parameters.now)
        ends, starts = np.cumsum(histories.kept), arrays.offsets(histories.kept + 1)[:-1]
        # Items are numbered by popularity, so dealing them out in turn balances the shards' work.
        shard_of = np.insert(columns["item"] % task.shards, ends, END)
        columns = {f"{kind}.{name}": np.insert(column, ends, END) for name, column in columns.items()}
        for shard in range(task.shards):  # Even an empty block is sent, so that every item gets its row.
            wanted = np.logical_or.reduceat(shard_of == shard, starts) & (histories.kept > 1)
            sent = np.repeat(wanted, histories.kept + 1)
            yield shard_key(shard), task.pack({name: column[sent] for name, column in columns.items()})


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    from alsobought_mr.kernels import pairs  # Mappers start faster without numba.

    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / task.params["dictionary"])
    rows, step = (
        np.arange(shard, len(dictionary), task.shards, dtype=np.int32),
        BLOCK_ENTRIES // parameters.neighbours,
    )
    with tempfile.TemporaryDirectory(dir=task.params.get("scratch", ".")) as scratch:
        for folder in _spill(values, Path(scratch)):
            kind, received = folder.name, arrays.load(folder)
            builder: NeighbourBuilder | groups.GroupNeighbourBuilder
            if kind == "histories":
                builder = NeighbourBuilder(
                    received, dictionary.columns, parameters, task.params.get("histories", 0)
                )
            else:
                builder = groups.GroupNeighbourBuilder(received, dictionary.columns[kind], parameters)
            bounds, places = pairs.postings(received["item"], shard, task.shards, len(dictionary))
            for first in range(0, len(rows), step):
                lists = builder.lists(
                    rows[first : first + step], bounds=bounds[first : first + step + 1], places=places
                )
                tables = {kind: lists}
                if kind == "histories":
                    tables = shown_and_voting(lists, users=dictionary.columns["users"], parameters=parameters)
                    task.counters["lists"] += int(np.count_nonzero(tables["neighbours"]["size"]))
                for table, columns in tables.items():
                    task.counters[table] += len(columns["number"])
                    yield table.encode(), task.pack(columns)
            del builder, places  # The next kind needs their memory.


def _spill(values: Iterator[bytes], scratch: Path) -> list[Path]:
    """The shard of an item that everyone touched gets every history, so they go to disk and not to the heap."""
    for value in values:
        for name, column in blocks.unpack(value).items():
            kind, _, name = name.partition(".")
            (folder := scratch / kind).mkdir(exist_ok=True)
            arrays.append(
                folder, {name: np.concatenate([np.full(1, END, column.to_numpy().dtype), column.to_numpy()])}
            )
    return sorted(scratch.iterdir())


if __name__ == "__main__":
    main(mapper, reducer)
