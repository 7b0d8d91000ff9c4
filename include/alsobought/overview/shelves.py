"""Lists as the shop will show them, beside what the previous generation showed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from alsobought.catalogue.products import Product
from alsobought.core.errors import Problem
from alsobought.generations.archive import Archive
from alsobought.generations.tables import ITEM, NEIGHBOURS
from alsobought.serving.answers import Answer, Item
from alsobought.serving.recommender import Recommender
from alsobought.settings import Settings
from alsobought_mr.parsing.text import normalise_id

LENGTH = 10


@dataclass(frozen=True)
class Shelf:
    id: str
    name: str | None
    items: list[Item]
    before: list[Item] | None
    """None if there is no previous generation."""

    @property
    def known(self) -> bool:
        return any(item["source"] in ("cf", "content") for item in self.items)

    def rise(self, item: Item) -> int | None:
        """The places that an item has gained; None if it is new."""
        ids = [each["item_id"] for each in self.before or ()]
        return ids.index(item["item_id"]) - self.items.index(item) if item["item_id"] in ids else None

    @property
    def dropped(self) -> list[Item]:
        ids = {item["item_id"] for item in self.items}
        return [item for item in self.before or () if item["item_id"] not in ids]


class Shelves:
    """Reads the home's own copy of the generations, so the overview works when HBase does not."""

    def __init__(self, settings: Settings, generation: str) -> None:
        settings = settings.model_copy(update={"api": settings.api.model_copy(update={"store": "embedded"})})
        self.now = Recommender(settings, generation=generation)
        archive = Archive(settings.home)
        previous = archive.find(archive.register().previous())
        self.previous = previous and previous.id
        self.then = Recommender(settings, generation=previous.id) if previous else None

    def _shelf(self, id: str, name: str | None, ask: Callable[[Recommender], Answer]) -> Shelf:
        before = None
        with suppress(Problem):  # it has just expired
            before = ask(self.then)["items"] if self.then else None
        return Shelf(id, name, ask(self.now)["items"], before)

    def name(self, item: str) -> str | None:
        product = self.now.product(item)
        return product and product.name

    def for_item(self, item: str, n: int = LENGTH) -> Shelf:
        return self._shelf(item, self.name(item), lambda recommender: recommender.similar(item, n))

    def shared_users(self, item: str) -> dict[str, int]:
        """How many users each of an item's neighbours has in common with it."""
        [row] = self.now.store.snapshot(self.now.generation).rows(ITEM, [normalise_id(item)])
        found = row and row.entries(NEIGHBOURS)
        return dict(zip(found.ids, found.columns["cooccurrence"].tolist(), strict=True)) if found else {}

    def for_user(self, user: str) -> Shelf:
        return self._shelf(user, None, lambda recommender: recommender.recommend(user, LENGTH, explain=True))

    def search(self, words: str) -> tuple[Shelf, list[Product]]:
        """The item with this id, else the first whose name has these words; and the other such items."""
        shelf = self.for_item(words)
        if shelf.known or shelf.name or not (found := self.now.search(words, LENGTH)):
            return shelf, []
        return self.for_item(found[0].item_id), found[1:]

    def best_sellers(self, count: int) -> list[tuple[int, Shelf]]:
        popular = self.now.popular(count)["items"]
        return [(int(item["score"]), self.for_item(item["item_id"], 5)) for item in popular]
