"""Fit a model in memory, with the stages' own kernels."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought.models.rankers import ItemModels, category_codes
from alsobought_mr.events import BUY, REQUIRED
from alsobought_mr.kernels import pairs
from alsobought_mr.model import groups, repeats, trending
from alsobought_mr.model.histories import Histories, encoded
from alsobought_mr.model.neighbours import NeighbourBuilder, entries, shown_and_voting
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.items import Items, tallies
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays
from alsobought_mr.records.tables import Lists


class Interactions:
    """Some events, and the histories that they make under a cap."""

    def __init__(self, events: pl.DataFrame, *, cap: int, share: float = 1) -> None:
        self.events, user_id, item_id = encoded(events)
        self.histories = Histories.of_encoded(self.events, user_id, item_id, cap=cap, share=share)

    def groups(self, behaviour: int) -> tuple[Histories, np.ndarray]:
        """Return the orders or the visits, and the user of each."""
        own = self.events.filter(pl.col("behaviour") == behaviour)
        return groups.groups_of(own if behaviour == BUY else own.select(REQUIRED), self.histories)

    def count_purchases(self, now: int) -> Arrays:
        orders, user = self.groups(BUY)
        return repeats.count(self.histories, orders, order_user=user, now=now)


class Fit(Interactions):
    """The tables that a night would build from the events, with the items numbered as it would."""

    def __init__(
        self,
        events: pl.DataFrame,
        *,
        cap: int,
        share: float = 1,
        threads: int,
        catalogue: Catalogue | None = None,
    ) -> None:
        super().__init__(events, cap=cap, share=share)
        histories, self.threads, self.catalogue = self.histories, threads, catalogue
        self.users = histories.popularity(Parameters())["users"]
        self.position = np.argsort(-self.users, kind="stable")
        """Each number's position in `histories.item_id`."""
        self.number = np.argsort(self.position).astype(np.int32)
        self.all_users = np.bincount(histories.item)[self.position]
        self.counted = self.number[histories.item[histories.counted]]
        self.postings = self._postings(self.counted, histories)
        self._tables: dict[Parameters, dict[str, Lists]] = {}
        self._items: dict[tuple[Parameters, tuple[str, ...]], Items] = {}

    def numbers(self, ids: pl.Series) -> np.ndarray:
        return self.number[self.histories.item_id.search_sorted(ids, side="left").to_numpy()]

    def by_number(self, columns: Arrays) -> Arrays:
        return {name: column[self.position] for name, column in columns.items()}

    def tables(self, parameters: Parameters) -> dict[str, Lists]:
        """Return every item's lists in the tables of the similarity stage."""
        if parameters not in self._tables:
            self._tables[parameters] = self.neighbours(parameters, rows=np.arange(len(self.number)))
        return self._tables[parameters]

    def neighbours(self, parameters: Parameters, *, rows: np.ndarray) -> dict[str, Lists]:
        """Return `tables` in which only the items numbered `rows` are sure to have their lists."""
        if parameters in self._tables:
            return self._tables[parameters]
        histories, items = self.histories, int(np.count_nonzero(self.users))
        popularity = self.by_number(histories.popularity(parameters))
        columns = _with_ends(
            entries(histories, numbers=self.number, parameters=parameters, items=items), histories
        )
        lists = self._build(
            lambda: NeighbourBuilder(columns, popularity, parameters, histories=len(histories.kept)),
            rows=rows,
            postings=self.postings,
        )
        tables = shown_and_voting(lists, users=popularity["users"], parameters=parameters)
        return {name: self._table(**each) for name, each in tables.items()}

    def group_neighbours(self, table: str, parameters: Parameters, *, rows: np.ndarray) -> Lists:
        """Return some items' lists in a table that is built from orders or visits."""
        found, _ = self.groups(groups.BEHAVIOUR_OF[table])
        columns = groups.entries(found, numbers=self.number, now=parameters.now)
        counts, ended = np.bincount(columns["item"], minlength=len(self.number)), _with_ends(columns, found)
        lists = self._build(
            lambda: groups.GroupNeighbourBuilder(ended, counts, parameters),
            rows=rows,
            postings=self._postings(columns["item"], found),
        )
        return self._table(**lists)

    def trending(self, parameters: Parameters) -> np.ndarray:
        counts = trending.count(self.events, items=len(self.number), parameters=parameters)
        return trending.ranking(pl.DataFrame(self.by_number(counts)), parameters)["number"].to_numpy()

    def items(self, parameters: Parameters, *, features: Collection[str]) -> Items:
        """Return what a ranker with these features would know of the items."""
        if (key := (parameters, tuple(features))) not in self._items:
            totals = self.by_number(tallies(self.histories, parameters)) | {"all_users": self.all_users}
            categories = category_codes(self.histories.item_id.gather(self.position), self.catalogue)
            models = ItemModels.fit(self.histories, parameters, features=features)
            self._items[key] = models.items(totals, numbers=self.numbers, categories=categories)
        return self._items[key]

    def _postings(self, item: np.ndarray, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        return pairs.postings(_with_ends({"item": item}, histories)["item"], 0, 1, len(self.number))

    def _build(
        self,
        new_builder: Callable[[], NeighbourBuilder | groups.GroupNeighbourBuilder],
        *,
        rows: np.ndarray,
        postings: tuple[np.ndarray, np.ndarray],
    ) -> Arrays:
        bounds, places = postings

        def build(thread: int) -> Arrays:
            own = rows[thread :: self.threads]
            sizes = bounds[own + 1] - bounds[own]
            wanted = places[arrays.spans(bounds[own], sizes)]
            return new_builder().lists(own, bounds=arrays.offsets(sizes), places=wanted)

        return in_threads(build, self.threads)

    def _table(self, *, row: np.ndarray, size: np.ndarray, **columns: np.ndarray) -> Lists:
        starts, sizes = np.zeros(len(self.number), np.int64), np.zeros(len(self.number), np.int32)
        starts[row], sizes[row] = arrays.offsets(size)[:-1], size
        return Lists(start=starts, size=sizes, **columns)


def _with_ends(columns: Arrays, histories: Histories) -> Arrays:
    return {name: np.insert(each, arrays.offsets(histories.kept), END) for name, each in columns.items()}


def in_threads(work: Callable[[int], Arrays], threads: int) -> Arrays:
    """Call `work` with each thread's number, and join the columns that the calls return."""
    with ThreadPoolExecutor(threads) as pool:
        return arrays.joined(list(pool.map(work, range(threads))))
