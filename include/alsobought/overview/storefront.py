"""The lists as the shop gets them: from the API's own code, with its store, its catalogue and its rules."""

from functools import cached_property

from alsobought.generations.tables import PLACEMENTS
from alsobought.overview.question import Kind, Question
from alsobought.serving import search
from alsobought.serving.answers import Item
from alsobought.serving.recommender import FOR_A_USER, FOR_A_VISIT, FOR_AN_ITEM, FOR_THE_SHOP, Recommender
from alsobought.settings import Settings
from alsobought.settings.placements import Rules
from alsobought.settings.serving import Catalogue
from alsobought.stores import store_for

BUILT_IN = {"item": FOR_AN_ITEM, "user": FOR_A_USER, "visit": FOR_A_VISIT, "shop": FOR_THE_SHOP}
COMPANIONS = 5


class Storefront:
    """This stays on the generation that the store served when it was opened, so a page never mixes two."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, store_for(settings)
        self.snapshot = self.store.snapshot()
        self.served = Recommender(settings, generation=self.snapshot.id, store=self.store)
        self.catalogue = self.served.catalogue.current()
        own = {name: placement.list or name for name, placement in settings.placements.items()}
        self.lists = {name: name for name in PLACEMENTS} | own
        """Every placement, with the built-in one whose list it shows."""

    @cached_property
    def unruled(self) -> Recommender:
        """This gives the model's own lists, with neither rules nor a catalogue."""
        bare = self.settings.model_copy(update={"rules": Rules(), "placements": {}, "catalogue": Catalogue()})
        return Recommender(bare, generation=self.snapshot.id, store=self.store)

    @cached_property
    def users(self) -> dict[str, int]:
        return search.users_of(self.snapshot)

    def placements(self, kind: Kind) -> list[str]:
        """Return those that can answer a kind of question. The first is the API's default."""
        suitable = [name for name, shown in self.lists.items() if shown in BUILT_IN[kind]]
        return sorted(suitable, key=lambda name: name != BUILT_IN[kind][0])

    def name(self, item: str) -> str:
        product = self.served.product(item)
        return (product and product.name) or item

    def best_sellers(self, count: int) -> dict[str, list[str]]:
        """Return the first items of `popular`, each with the model's own entries among its first of `similar`."""
        found = {}
        for best_seller in self.served.popular(count)["items"]:
            similar = self.served.similar(best_seller["item_id"], COMPANIONS)["items"]
            found[best_seller["item_id"]] = [
                each["item_id"] for each in similar if each["source"] != "popular"
            ]
        return found


def ask(recommender: Recommender, question: Question, *, n: int, explain: bool = False) -> list[Item]:
    """Make the call that the API's route for this question makes."""
    placement = question.placement
    match question.kind:
        case "item":
            answer = recommender.similar(question.q, n, placement=placement)
        case "user":
            answer = recommender.recommend(question.q, n, placement=placement, explain=explain)
        case "visit":
            user = question.user or None
            answer = recommender.cart(question.events, n, user=user, placement=placement, explain=explain)
        case "shop":
            answer = recommender.popular(n, placement=placement)
    return answer["items"]
