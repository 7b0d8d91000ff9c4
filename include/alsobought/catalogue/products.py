"""Names, categories and stock, from a file that may change at any time."""

import logging
import threading
import time
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from alsobought.catalogue import reading
from alsobought.core.errors import Problem, Refusal
from alsobought.generations.texts import Texts
from alsobought.serving.answers import Item
from alsobought.settings import Settings
from alsobought.stores import Entries
from alsobought_mr.parsing.text import normalise_id

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.5
"""A file that changed more lately than this may still be being written."""
PATIENCE_SECONDS = 0.1
"""How long a look-up waits for a changed file to be read. After that, it is read in the background."""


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
        self.ids, self.names, self.categories = map(Texts, table.drop("in_stock").to_arrow().columns)
        self.in_stock = table["in_stock"].to_numpy()
        self.product = lru_cache(200_000)(self._product)
        self._shelves: tuple[Entries | None, dict[str, list[int]]] = None, {}

    def _product(self, id: str) -> Product | None:
        at = self.ids.find(id)
        if at is None:
            return None
        return Product(id, self.names[at] or None, self.categories[at] or None, bool(self.in_stock[at]))

    def admit(self, item: Item, shelf: str | None) -> bool:
        """Give an item its name and category, and say whether it may be shown."""
        _, name, category, in_stock = self.product(item["item_id"]) or Product("", None, None, True)
        item["name"], item["category"] = name, category
        return in_stock and (shelf is None or shelf == shelf_of(category or ""))

    def among(self, ranking: Entries, shelf: str) -> list[int]:
        """The places in a long ranking of the items of one category."""
        known, shelves = self._shelves
        if known is not ranking:
            places = pl.DataFrame({"item_id": list(ranking.ids)}).with_row_index("place")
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


class CatalogueFile:
    """The last good content of `catalogue.path`. Only the first reading may fail."""

    def __init__(self, settings: Settings) -> None:
        path = settings.catalogue.path
        self.path = settings.home / path.expanduser() if path else None
        self.layout = settings.catalogue
        self.problem: str | None = None
        """Why the file as it now stands is not in use."""
        self._reading = threading.Lock()
        self._stamp = self._look()
        self._catalogue = Catalogue(reading.read(self.path, self.layout)) if self.path else None

    def current(self) -> Catalogue | None:
        if self.path and (stamp := self._look()) != self._stamp:
            settled = not stamp or abs(time.time() - stamp[0]) > SETTLE_SECONDS
            if settled and self._reading.acquire(blocking=False):
                reader = threading.Thread(target=self._reread, args=[stamp], daemon=True)
                reader.start()
                reader.join(PATIENCE_SECONDS)
        return self._catalogue

    def shelf(self, category: str) -> str:
        if not self._catalogue or not self._catalogue.has_categories:
            raise Refusal("There are no categories. Set catalogue.path to a file with a category column.")
        return shelf_of(category)

    def _look(self) -> tuple[float, int, int] | None:
        try:
            status = self.path.stat() if self.path else None
        except OSError:
            return None
        return (status.st_ctime, status.st_size, status.st_ino) if status else None

    def _reread(self, stamp: tuple[float, int, int] | None) -> None:
        assert self.path
        try:
            catalogue = Catalogue(reading.read(self.path, self.layout))
            if self._look() == stamp:
                self._catalogue, self.problem = catalogue, None
        except Problem as problem:
            self.problem = str(problem)
            log.warning("%s The catalogue as last read stays in use.", problem)
        finally:
            self._stamp = stamp
            self._reading.release()
