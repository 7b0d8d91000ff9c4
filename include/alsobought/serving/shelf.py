"""Where a generation's items are in the catalogue, and which of them meet a condition."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from alsobought.catalogue.products import Catalogue, Condition
from alsobought.stores.reading import Entries

CACHED_BYTES = 16_000_000


class Shelf:
    """One generation beside one catalogue. What is found out about the pair is remembered."""

    def __init__(self, generation: str, catalogue: Catalogue) -> None:
        self.generation, self.catalogue = generation, catalogue
        self._rows = np.zeros(0, np.int32)
        """For each item's number, one more than its row, or 0 if it has not been looked for."""
        self._cache: dict[Hashable, np.ndarray] = {}
        self._cached_bytes = 0

    def rows(self, entries: Entries) -> np.ndarray:
        numbers, known = entries.columns["number"], self._rows
        try:
            rows = known.take(numbers)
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
        return self._values_meeting(condition).take(self.catalogue.column(condition.column).codes.take(rows))

    def allowed(self, rows: np.ndarray, conditions: Sequence[Condition], *, show_missing: bool) -> np.ndarray:
        """Return the places of the rows that may be shown."""
        allowed = self.catalogue.in_stock.take(rows)
        if not show_missing:
            allowed &= rows != self.catalogue.missing
        for condition in conditions:
            allowed &= self.meets(rows, condition)
        return allowed.nonzero()[0]

    def allowed_in_ranking(
        self,
        name: str,
        ranking: Entries,
        conditions: tuple[Condition, ...],
        *,
        within: Condition | None,
        show_missing: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of a long ranking, and the places that may be shown.

        Requests differ far more in `within` than in their `conditions`, so it only narrows what those leave.
        """
        rows, key = self._cached(name, lambda: self.rows(ranking)), (name, conditions, show_missing)

        def allowed() -> np.ndarray:
            return self._cached(
                key, lambda: self.allowed(rows, conditions, show_missing=show_missing).astype(np.int32)
            )

        def narrowed(within: Condition) -> np.ndarray:
            places, column = allowed(), self.catalogue.column(within.column)
            codes = self._cached((key, within.column), lambda: column.codes.take(rows.take(places)))
            return places[self._values_meeting(within).take(codes)]

        return rows, self._cached((key, within), lambda: narrowed(within)) if within else allowed()

    def _values_meeting(self, condition: Condition) -> np.ndarray:
        return self._cached(condition, lambda: self.catalogue.meets(condition))

    def _cached(self, key: Hashable, find: Callable[[], np.ndarray]) -> np.ndarray:
        """A full cache is emptied. That needs no lock, and no bookkeeping when a key is found."""
        if (known := self._cache.get(key)) is not None:
            return known
        if (found := find()).nbytes < CACHED_BYTES / 2:
            if self._cached_bytes > CACHED_BYTES:
                self._cache, self._cached_bytes = {}, 0
            self._cache[key] = found
            self._cached_bytes += found.nbytes + 1_000
        return found
