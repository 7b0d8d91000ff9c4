"""The lists as the shop gets them: from the API's own code, with its store, its catalogue and its rules."""

from functools import cached_property

from alsobought.generations.tables import PLACEMENTS
from alsobought.serving import search
from alsobought.serving.index import ItemIndex
from alsobought.serving.query import PLACEMENTS_FOR, Question
from alsobought.serving.recommender import Recommender
from alsobought.settings import Settings
from alsobought.stores import store_for

COMPANIONS = 5


class Storefront:
    """This stays on the generation that the store served when it was opened, so a page never mixes two."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, store_for(settings)
        self.snapshot = self.store.snapshot()
        self.served = Recommender(settings, generation=self.snapshot.id, store=self.store)
        config = self.served.reloader.current()
        self.catalogue = config.catalogue
        own = {name: placement.list or name for name, placement in config.settings.placements.items()}
        self.lists = {name: name for name in PLACEMENTS} | own
        """Every placement, with the built-in one whose list it shows."""

    @cached_property
    def users(self) -> dict[str, int]:
        return search.users_of(self.snapshot)

    def placements(self, kind: Question) -> list[str]:
        """Return those that can answer a kind of question. The first is the API's default."""
        suitable = [name for name, shown in self.lists.items() if shown in PLACEMENTS_FOR[kind]]
        return sorted(suitable, key=lambda name: name != PLACEMENTS_FOR[kind][0])

    def users_of(self, item: str) -> int:
        """A variant has its product's."""
        return self.users.get(self._index.model_id(item), 0)

    @property
    def _index(self) -> ItemIndex:
        return self.served.reloader.current().rules(self.snapshot, "popular").index

    def name(self, item: str) -> str:
        index = self._index
        return (index.catalogue and index.catalogue.label(index.row(item))[0]) or item

    def cell(self, item: str, header: str) -> str:
        if not self.catalogue or not (column := self.catalogue.columns.get(header)):
            return ""
        return column.texts[column.codes.item(self.catalogue.row(item))]

    def picture(self, item: str) -> str:
        address = self.cell(item, "image")
        return address if address.lower().startswith(("http://", "https://")) else ""

    def best_sellers(self, count: int) -> dict[str, list[str]]:
        """Return the first items of `popular`, each with the model's own entries among its first of `similar`."""
        found = {}
        for best_seller in self.served.popular(count)["items"]:
            similar = self.served.similar(best_seller["item_id"], COMPANIONS)["items"]
            found[best_seller["item_id"]] = [
                each["item_id"] for each in similar if each["source"] != "popular"
            ]
        return found
