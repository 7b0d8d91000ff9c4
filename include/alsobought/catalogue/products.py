"""Dictionary, categories and stock, as one reading of the catalogue gave them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from alsobought.generations.texts import Texts
from alsobought_mr.parsing.text import normalise_id


def shelf_of(category: str) -> str:
    """One spelling for a category as it is filed and as it is asked for."""
    return normalise_id(category).lower()


class Product(NamedTuple):
    item_id: str
    name: str | None
    category: str | None
    in_stock: bool


class Catalogue:
    def __init__(self, table: pl.DataFrame) -> None:
        """`table` is sorted by `item_id`."""
        self.table = table
        self.has_categories = bool((table["category"] != "").any())
        ids, names, categories = map(Texts, table.drop("in_stock").to_arrow().columns)
        in_stock = table["in_stock"].to_numpy()

        # A cached method would refer back to this object, and the cycle would keep an old catalogue in memory.
        @lru_cache(200_000)
        def product(id: str) -> Product | None:
            at = ids.find(id)
            if at is None:
                return None
            return Product(id, names[at] or None, categories[at] or None, bool(in_stock[at]))

        self.product = product
        self._shelves: tuple[Sequence[str] | None, dict[str, list[int]]] = None, {}

    def among(self, ranking: Sequence[str], shelf: str) -> list[int]:
        """The places in a long ranking of the items of one category."""
        known, shelves = self._shelves
        if known is not ranking:
            places = pl.DataFrame({"item_id": list(ranking)}).with_row_index("place")
            found = places.join(self.table, on="item_id", maintain_order="left")
            shelves = {}
            for place, category in found.select("place", "category").iter_rows():
                shelves.setdefault(shelf_of(category), []).append(place)
            self._shelves = ranking, shelves
        return shelves.get(shelf, [])

    def search(self, words: str, n: int) -> list[Product]:
        name = pl.col("name").str.to_lowercase()
        wanted = [name.str.contains(word, literal=True) for word in shelf_of(words).split()]
        if not wanted:
            return []
        found = self.table.filter(*wanted).sort(pl.col("name").str.len_chars(), "item_id").head(n)
        return [product for id in found["item_id"] if (product := self.product(id))]
