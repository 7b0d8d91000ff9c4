"""Which of a catalogue's items are variants of one product, such as the sizes of a shirt."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought_mr.records import arrays

COLUMN = "parent"


class Variants:
    """A product has the code of its id among the column's values. Its variants are in the order `by_sales`."""

    @staticmethod
    def are_in(catalogue: Catalogue) -> bool:
        return COLUMN in catalogue.columns and len(catalogue.columns[COLUMN].values) > 1

    def __init__(self, catalogue: Catalogue, *, by_sales: Sequence[str]) -> None:
        self.catalogue, self.column = catalogue, catalogue.columns[COLUMN]
        ids = [id or "" for id in self.column.values.to_pylist()]
        hashes = np.array([hash(id) if id else -1 for id in ids], np.int64)  # No text has the hash -1.
        self._by_hash = np.argsort(hashes)
        self._hashes = hashes[self._by_hash].data
        self.own_row = np.where(hashes == -1, catalogue.missing, catalogue.rows(ids))
        self.code_of_row = np.where(hashes[self.column.codes] == -1, -1, self.column.codes).astype(np.int64)
        is_variant = self.code_of_row >= 0
        self.code_of_row[self.own_row] = np.arange(len(ids))
        self.code_of_row[catalogue.missing] = -1

        # A product's own row stands in for it only if the logs use that id.
        rank = np.full(catalogue.missing + 1, len(by_sales))
        rank[catalogue.rows(list(by_sales))] = np.arange(len(by_sales))
        rows = np.flatnonzero((self.code_of_row >= 0) & (is_variant | (rank < len(by_sales))))
        by_id = pl.Series(catalogue.table["_id"].take(rows)).rank("ordinal").to_numpy()
        self._rows = rows[np.lexsort((by_id, rank[rows], self.code_of_row[rows]))]
        self._sizes = np.bincount(self.code_of_row[rows], minlength=len(ids))
        self._starts = arrays.offsets(self._sizes)

    def code(self, id: str) -> int | None:
        """Return None for an id that is no product's."""
        at = bisect_left(self._hashes, hash(id), hi=len(self._hashes) - 1)
        code = self._by_hash.item(at)
        return code if self._hashes[at] == hash(id) and self._sizes.item(code) else None

    def rows(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of these products' variants end to end, and how many each has."""
        sizes = self._sizes.take(codes)
        return self._rows.take(arrays.spans(self._starts.take(codes), sizes)), sizes

    def product_of(self, id: str) -> str:
        """Return an empty text for an item that is no variant."""
        return self.column.texts[self.column.codes.item(self.catalogue.row(id))]
