"""Where a generation's items are in the catalogue, and which of them meet a condition."""

import threading
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from cachetools import LRUCache

from alsobought.catalogue.products import Catalogue, Condition
from alsobought.stores.reading import Entries

CACHED_BYTES = 16_000_000


class Shelf:
    """One generation beside one catalogue. What is found out about the pair is remembered."""

    def __init__(self, generation: str, catalogue: Catalogue) -> None:
        self.generation, self.catalogue = generation, catalogue
        self._rows = np.zeros(0, np.int32)
        """For each item's number, one more than its row, or 0 if it has not been looked for."""
        self._cache: LRUCache = LRUCache(CACHED_BYTES, getsizeof=lambda array: array.nbytes + 1_000)
        self._lock = threading.Lock()

    def rows(self, entries: Entries) -> np.ndarray:
        numbers, known = entries.columns["number"], self._rows
        try:
            rows = known[numbers]
        except IndexError:
            self._rows = np.zeros(2 * int(numbers.max()) + 1, np.int32)
            self._rows[: len(known)] = known[: len(self._rows)]
            return self.rows(entries)
        if np.count_nonzero(rows) < len(rows):
            unknown = np.flatnonzero(rows == 0)
            rows[unknown] = self.catalogue.rows([entries.ids[at] for at in unknown.tolist()])
            rows[unknown] += 1
            known[numbers] = rows
        return rows - 1

    def meets(self, rows: np.ndarray, condition: Condition) -> np.ndarray:
        met = self._cached(condition, lambda: self.catalogue.meets(condition))
        return met[self.catalogue.column(condition.column).codes[rows]]

    def allowed(self, rows: np.ndarray, conditions: Sequence[Condition], *, show_missing: bool) -> np.ndarray:
        """Return the places of the rows that may be shown."""
        allowed = self.catalogue.in_stock[rows]
        if not show_missing:
            allowed &= rows != self.catalogue.missing
        for condition in conditions:
            allowed &= self.meets(rows, condition)
        return allowed.nonzero()[0]

    def allowed_in_ranking(
        self, name: str, ranking: Entries, conditions: tuple[Condition, ...], *, show_missing: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of a long ranking, and the places that may be shown."""
        rows = self._cached(name, lambda: self.rows(ranking))
        places = self._cached(
            (name, conditions, show_missing),
            lambda: self.allowed(rows, conditions, show_missing=show_missing).astype(np.int32),
        )
        return rows, places

    def _cached(self, key: Hashable, find: Callable[[], np.ndarray]) -> np.ndarray:
        with self._lock:
            found = self._cache.get(key)
        if found is not None:
            return found
        if (array := find()).nbytes < CACHED_BYTES / 2:
            with self._lock:
                self._cache[key] = array
        return array
