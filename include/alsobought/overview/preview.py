"""One placement's list as it is served, with its reasons, what the rules removed and what has changed."""

from contextlib import suppress
from dataclasses import dataclass

from alsobought.core.errors import Problem
from alsobought.generations.tables import ITEM, PLACEMENTS
from alsobought.overview.question import Question
from alsobought.overview.rulings import Rulings
from alsobought.overview.storefront import Storefront, ask
from alsobought.serving import search
from alsobought.serving.answers import MAX_N, Item
from alsobought.serving.recommender import Recommender
from alsobought_mr.parsing.text import normalise_id

FURTHER_PLACES = 100
"""An item is followed so far past the end of a list, so that one that only moved is not called new or gone."""
SHOWN_MATCHES = 500


@dataclass(frozen=True, kw_only=True)
class Search:
    asked: Question
    count: int
    items: list[str]
    """The first SHOWN_MATCHES, of which the very first is previewed."""

    @classmethod
    def of(cls, storefront: Storefront, asked: Question) -> "Search":
        found = search.matches(asked.q, catalogue=storefront.catalogue, users=storefront.users)
        items, id = found[:SHOWN_MATCHES].to_list(), normalise_id(asked.q)
        if id not in items and any(storefront.snapshot.rows(ITEM, [id])):  # It is too rare to be ranked.
            return cls(asked=asked, count=len(found) + 1, items=[id, *items])
        return cls(asked=asked, count=len(found), items=items)


@dataclass(frozen=True, kw_only=True)
class Removal:
    item: str
    place: int | None
    """Its place in the model's own list. A pinned item may have none."""
    rule: str


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Both generations are asked with today's rules and stock, so every change is the model's."""

    places_before: dict[str, int]
    gone: dict[str, int | None]
    """The items that have left the list, each with its place now if it has one within reach."""


class Preview:
    def __init__(self, storefront: Storefront, question: Question, *, previous: str | None) -> None:
        self.storefront, self.question = storefront, question
        self.n = question.n
        self.reach = min(self.n + FURTHER_PLACES, MAX_N)
        self.items = ask(storefront.served, question, n=self.n, explain=True)
        self.built_in = storefront.lists[question.placement]
        self.rulings = Rulings(storefront, question.placement)
        unruled = ask(storefront.unruled, question.but(placement=self.built_in), n=self.reach)
        self.model_has_items = any(map(self.is_the_models, unruled))
        self.removals = self._removals(unruled)
        self.changes = self._changes(previous) if previous else None
        self.shared_users = self._shared_users() if question.kind == "item" else {}
        self.user = question.q if question.kind == "user" else question.user
        self.history = storefront.served.history(self.user) if self.user else []

    def is_the_models(self, item: Item) -> bool:
        """Tell whether an item is neither pinned nor a best-seller that only fills the list."""
        return item["source"] != "pinned" and (item["source"] != "popular" or self.built_in == "popular")

    @property
    def shows_the_models_items(self) -> bool:
        return any(map(self.is_the_models, self.items))

    def _removals(self, unruled: list[Item]) -> list[Removal]:
        """Go down the model's own list until enough of its items are allowed, and note those that are not shown."""
        policy, shown = self.rulings.policy, [item["item_id"] for item in self.items]
        places = _places([item for item in unruled if item["score"]])
        rules = {
            item: self.rulings.against(item, beside=shown) for item in policy.pinned if item not in shown
        }
        allowed = 0
        for item in places:
            if allowed == self.n:
                break
            rule = None if item in shown else self.rulings.against(item, beside=shown)
            if not rule:
                allowed += 1
            if item not in shown:
                rules[item] = rule or "pushed down by pins or boosts"
        return [Removal(item=item, place=places.get(item), rule=rule) for item, rule in rules.items() if rule]

    def _changes(self, previous: str) -> Changes | None:
        storefront = self.storefront
        with suppress(Problem):  # That generation has just expired, or it lacks this placement.
            earlier = Recommender(storefront.settings, generation=previous, store=storefront.store)
            before = _places(ask(earlier, self.question, n=self.reach))
            now, shown = _places(ask(storefront.served, self.question, n=self.reach)), _places(self.items)
            gone = {item: now.get(item) for item in list(before)[: self.n] if item not in shown}
            return Changes(places_before=before, gone=gone)
        return None

    def _shared_users(self) -> dict[str, int]:
        """These are lower bounds, because the model counts only each user's newest items."""
        [entries] = self.storefront.snapshot.item_lists(PLACEMENTS[self.built_in], [self.question.q])
        return (
            dict(zip(entries.ids, entries.columns["cooccurrence"].tolist(), strict=True)) if entries else {}
        )


def _places(items: list[Item]) -> dict[str, int]:
    return {item["item_id"]: place for place, item in enumerate(items, start=1)}
