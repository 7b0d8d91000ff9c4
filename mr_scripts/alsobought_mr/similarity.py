"""Stage: co-occurrence, similarity and each item's best neighbours.

The textbook job emits every pair of items: 124,750 records for one user with 500 items. This
mapper instead sends a history once to each shard that owns one of its items, and the reducer
counts pairs as it builds each row. Popularity is joined on the map side, from the distributed cache.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alsobought_mr.histories import Histories
from alsobought_mr.model import weights as scoring
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.arrays import END
from alsobought_mr.records.streaming import Record, Task, main, shard_key
from alsobought_mr.records.tables import Names

BLOCK_ENTRIES = 1_000_000


def entries(histories: Histories, numbers: np.ndarray, model: scoring.Model, items: int) -> arrays.Arrays:
    """What the kernels need of each counted entry. `numbers` is by `item_id`, and `items` have a user."""
    counted = histories.counted
    columns = {"item": numbers[histories.item[counted]]}
    if not scoring.is_plain(model):
        time, behaviour = histories.time[counted], histories.behaviour[counted]
        columns["ago"] = histories.ago
        columns["evidence"] = scoring.evidence(model, time, behaviour, histories.kept, items)
    return columns


class Rows:
    """Builds neighbour lists from histories that lie between END marks. Each thread needs its own."""

    def __init__(
        self, entries: arrays.Arrays, popularity: arrays.Arrays, model: scoring.Model, everyone: int
    ) -> None:
        from alsobought_mr.kernels import products as kernels  # mappers start faster without numba

        self.model, self.histories, self.users = model, entries["item"], popularity["users"]
        scale = everyone if model["similarity"] == "llr" else self.users.sum() / np.count_nonzero(self.users)
        least = max(model["min_similarity"], scoring.LEAST_VOTE)
        self.arguments = [kernels.MEASURES.index(model["similarity"]), scale, least, model["neighbours"]]
        if scoring.is_plain(model):
            self.kernel = kernels.neighbours
            self.arguments += [np.zeros(len(self.users), np.int32)]
        else:
            self.kernel = kernels.weighted_neighbours
            self.boost = scoring.boosts(model, self.users, popularity.get("recent"))
            self.arguments += [
                *(np.zeros((len(self.users), 2), np.int64), entries["ago"], entries["evidence"]),
                *(*scoring.closeness(model, entries["ago"].max()), self.boost, model["shrinkage"]),
            ]

    def lists(self, rows: np.ndarray, bounds: np.ndarray, places: np.ndarray) -> arrays.Arrays:
        """For the items `rows`, which stand in the histories at `places`, cut by `bounds`."""
        size, number, score, count = self.kernel(self.histories, bounds, places, self.users, *self.arguments)
        lists = {"row": rows, "size": size, "number": number, "score": score, "cooccurrence": count}
        if not scoring.is_plain(self.model):
            lists["vote"] = scoring.votes(self.model, score * self.boost[number], self.users[rows], size)
        return lists


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    names = Names(task.side / task.params["names"])
    items = int(np.count_nonzero(names.columns["users"]))
    for histories in Histories.read(records):
        columns = entries(histories, names.numbers(histories.item_id), task.params, items)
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
    from alsobought_mr.kernels import products as kernels

    names = Names(task.side / task.params["names"])
    # The shard of an item that everyone touched gets every history, so they go to disk, not the heap.
    with tempfile.TemporaryDirectory(dir=task.params.get("scratch", ".")) as scratch:
        for index, value in enumerate(values):
            block = {name: column.to_numpy() for name, column in blocks.unpack(value).items()}
            if index == 0:
                arrays.append(Path(scratch), {name: np.full(1, END, c.dtype) for name, c in block.items()})
            arrays.append(Path(scratch), block)
        received = arrays.load(Path(scratch))
        builder = Rows(received, names.columns, task.params, task.params.get("histories", 0))
        bounds, places = kernels.postings(received["item"], shard, task.shards, len(names))
        rows = np.arange(shard, len(names), task.shards, dtype=np.int32)
        step = BLOCK_ENTRIES // task.params["neighbours"]
        for first in range(0, len(rows), step):
            lists = builder.lists(rows[first : first + step], bounds[first : first + step + 1], places)
            task.counters["lists"] += int(np.count_nonzero(lists["size"]))
            task.counters["neighbours"] += len(lists["number"])
            yield b"lists", task.pack(lists)


if __name__ == "__main__":
    main(mapper, reducer)
