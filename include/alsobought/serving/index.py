"""Give items the keys by which rules know them, and remember what is found out about them.

A key is an item's row in the catalogue, or PRODUCT plus the code of a product with variants, or else a hash of its id.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from alsobought.catalogue import conditions
from alsobought.catalogue.conditions import Condition
from alsobought.catalogue.products import Catalogue
from alsobought.catalogue.variants import Variants
from alsobought.generations.tables import VARIANTS
from alsobought.generations.texts import ids_at
from alsobought.stores.reading import Entries, Snapshot

PRODUCT, GROUP, UNKNOWN = 2**32, 2**33, 2**62
"""Keys of each kind start here. The groups that limits count have keys too."""
BLANK = -1
CACHED_BYTES = 32_000_000


class ItemIndex:
    """One generation beside one catalogue, or beside none."""

    def __init__(self, snapshot: Snapshot, catalogue: Catalogue | None) -> None:
        self.generation, self.catalogue = snapshot.id, catalogue
        self.missing = catalogue.missing if catalogue else 0
        self._last_row = np.array(self.missing)  # numpy is slow to convert a plain number.
        self.variants, self.is_pooled = None, False
        if catalogue and snapshot.parameters.preset == "auto" and Variants.are_in(catalogue):
            self.is_pooled = snapshot.parameters.pools_variants
            self.variants = Variants(
                catalogue, by_sales=snapshot.ranking(VARIANTS).ids if self.is_pooled else []
            )
        self._keys = np.zeros(0, np.int64)
        """Each item's key by its number, or BLANK if it has not been looked for."""
        self._cache: dict[Hashable, np.ndarray] = {}
        self._cached_bytes = 0

    def key(self, id: str) -> int:
        if self.variants and (code := self.variants.code(id)) is not None:
            return PRODUCT + code
        if self.catalogue and (row := self.catalogue.row(id)) < self.missing:
            return row
        return hash(id) % UNKNOWN + UNKNOWN

    def keys_of(self, ids: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self.key, ids), np.int64, len(ids))

    def keys(self, entries: Entries) -> np.ndarray:
        numbers, known = entries.columns["number"], self._keys
        try:
            keys = known.take(numbers)
        except IndexError:
            grown = np.full(2 * int(numbers.max()) + 1, BLANK)
            grown[: len(known)] = known
            self._keys = grown
            return self.keys(entries)
        if len(keys) and keys.item(keys.argmin()) == BLANK:
            unknown = np.flatnonzero(keys == BLANK)
            keys[unknown] = self.keys_of(ids_at(entries.ids, unknown))
            known[numbers] = keys
        return keys

    def is_product(self, keys: np.ndarray) -> np.ndarray:
        return keys >> 32 == 1

    def rows(self, keys: np.ndarray) -> np.ndarray:
        """Return the rows of some keys. A product may have a row of its own."""
        rows = np.minimum(keys, self._last_row)
        if self.variants and (is_product := self.is_product(keys)).any():
            rows[is_product] = self.variants.own_row[keys[is_product] - PRODUCT]
        return rows

    def products(self, keys: np.ndarray) -> np.ndarray:
        """Return the key of each item's product, which is its own unless it is a variant."""
        if not self.variants:
            return keys
        codes = self.variants.code_of_row.take(keys, mode="clip")
        return np.where(codes >= 0, codes + PRODUCT, keys)

    def expanded(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Put each product's variants in its place. Return their keys, and how many each of the given ones became."""
        assert self.variants
        is_product = self.is_product(keys)
        rows, sizes = self.variants.rows(keys[is_product] - PRODUCT)
        counts = np.ones(len(keys), np.int64)
        counts[is_product] = sizes
        keys = keys.repeat(counts)
        keys[is_product.repeat(counts)] = rows
        return keys, counts

    def model_id(self, id: str) -> str:
        """Return the id under which the generation knows an item, which for a variant is its product's."""
        return (self.variants.product_of(id) if self.variants and self.is_pooled else None) or id

    def row(self, id: str) -> int:
        """Return an item's row. A product without one has that of its best-selling variant."""
        assert self.catalogue
        if (row := self.catalogue.row(id)) == self.missing and self.variants:
            row = min(self.expanded(self.keys_of([id]))[0].item(0), self.missing)
        return row

    def meets(self, rows: np.ndarray, condition: Condition) -> np.ndarray:
        catalogue = self.catalogue
        assert catalogue
        met = self.cached(condition, lambda: conditions.meets(catalogue, condition))
        return met.take(catalogue.column(condition.column).codes.take(rows))

    def groups(self, header: str, *, split: bool) -> np.ndarray:
        catalogue = self.catalogue
        assert catalogue
        return self.cached((header, split), lambda: conditions.groups(catalogue, header, split=split))

    def cached(self, key: Hashable, find: Callable[[], np.ndarray]) -> np.ndarray:
        """A full cache is emptied. That needs no lock, and no bookkeeping when a key is found."""
        if (known := self._cache.get(key)) is None:
            known = find()
            if self._cached_bytes > CACHED_BYTES:
                self._cache, self._cached_bytes = {}, 0
            self._cache[key] = known
            self._cached_bytes += known.nbytes + 4 * len(str(key)) + 1_000
        return known
