"""Fit a model in memory, with the stages' own kernels, on few enough events that a search can try many."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from alsobought_mr.kernels import pairs
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.neighbours import NeighbourBuilder, entries, shown_and_voting
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays
from alsobought_mr.records.tables import Lists


class Matrix:
    """The user-item matrix of some histories, with the items numbered as the popularity stage would.

    Only the `wanted` items, given as positions in `histories.item_id`, get neighbour lists.
    """

    def __init__(self, histories: Histories, *, wanted: np.ndarray) -> None:
        self.histories, self.users = histories, histories.popularity(Parameters())["users"]
        self.position = np.argsort(-self.users, kind="stable")
        self.number = np.argsort(self.position).astype(np.int32)
        self.items = self.number[histories.item[histories.counted]]
        self.bounds, self.places = pairs.postings(self._with_ends(self.items), 0, 1, len(self.number))
        self.rows = np.unique(self.number[wanted])
        by_item = np.bincount(self.items, np.repeat(histories.kept, histories.kept), len(self.number))
        self.pairs = int(by_item[self.rows].sum())

    def _with_ends(self, column: np.ndarray) -> np.ndarray:
        return np.insert(column, arrays.offsets(self.histories.kept), END)

    def neighbours(self, parameters: Parameters, *, threads: int) -> Lists:
        """Return the lists that vote."""
        popularity = {
            name: each[self.position] for name, each in self.histories.popularity(parameters).items()
        }
        items = int(np.count_nonzero(self.users))
        columns = entries(self.histories, numbers=self.number, parameters=parameters, items=items)
        columns = {name: self._with_ends(column) for name, column in columns.items()}

        def build(thread: int) -> Arrays:
            rows = self.rows[thread::threads]
            sizes = self.bounds[rows + 1] - self.bounds[rows]
            places = self.places[arrays.spans(self.bounds[rows], sizes)]
            builder = NeighbourBuilder(columns, popularity, parameters, histories=len(self.histories.kept))
            lists = builder.lists(rows, bounds=arrays.offsets(sizes), places=places)
            return shown_and_voting(lists, users=popularity["users"], parameters=parameters)[
                parameters.voting_table
            ]

        lists = in_threads(build, threads)
        rows, sizes = lists.pop("row"), lists.pop("size")
        start, size = np.zeros(len(self.number), np.int64), np.zeros(len(self.number), np.int32)
        start[rows], size[rows] = arrays.offsets(sizes)[:-1], sizes
        return Lists(start=start, size=size, **lists)


class TrainingSet:
    """The `past` to learn from, and the histories of the users who are `asked` about, under one cap."""

    def __init__(
        self, *, past: pl.DataFrame, asked: pl.DataFrame, parameters: Parameters, threads: int
    ) -> None:
        histories, self.asked = (
            Histories.of(events, cap=parameters.max_items_per_user, share=parameters.sample_share)
            for events in (past, asked)
        )
        position = histories.item_id.search_sorted(self.asked.item_id, side="left").to_numpy()[
            self.asked.item
        ]
        self.past = Matrix(histories, wanted=position[self.asked.counted])
        self.asked_items, self.threads = self.past.number[position], threads


def in_threads(work: Callable[[int], Arrays], threads: int) -> Arrays:
    """Call `work` with each thread's number, and join the columns that the calls return."""
    with ThreadPoolExecutor(threads) as pool:
        return arrays.joined(list(pool.map(work, range(threads))))
