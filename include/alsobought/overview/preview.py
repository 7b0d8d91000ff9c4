"""One placement's list as it is served, with its reasons, what the rules removed and what has changed."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from alsobought.core.errors import Problem
from alsobought.generations.tables import ITEM
from alsobought.overview.question import Question
from alsobought.overview.storefront import Storefront
from alsobought.overview.trial import Trial
from alsobought.serving import explanations, search
from alsobought.serving.answers import Explanation, Item
from alsobought.serving.lookup import LookUp
from alsobought.serving.query import MAX_N
from alsobought.serving.recommender import Recommender
from alsobought.serving.rules import Rules
from alsobought.serving.selection import Removal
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
class Changes:
    """What tried rules change, or else the model. Both generations are asked with today's rules and stock."""

    places_before: dict[str, int]
    gone: dict[str, int | None]
    """The items that have left the list, each with its place now if it has one within reach."""


class Preview:
    def __init__(self, storefront: Storefront, question: Question, *, previous: str | None) -> None:
        self.storefront, self.question = storefront, question
        self.n = question.n
        self.reach = min(self.n + FURTHER_PLACES, MAX_N)
        self.served, self.trial = storefront.served, None
        if question.rules:
            saved = self.served.state()[1].settings
            self.trial = Trial(saved, placement=question.placement, rules=question.rules)
            self.served = self.served.under(self.trial.settings)
        self.found = found = self.served.look_up(question.as_query(n=self.n), trace=True)
        self.items, self.built_in = found.answer()["items"], found.rules.policy.name
        self.removals = [
            each for each in (found.selection.removals or {}).values() if each.item != question.q
        ]
        self.removals += self._displaced()
        self.shows_the_models_items = any(self._is_the_models(item["source"]) for item in self.items)
        self.model_has_items = any(self._is_the_models(each.source) for each in self.removals)
        self.changes = self._changes(storefront.served) if self.trial else self._changes_since(previous)
        self.why = self._why(question.why.strip()) if question.why.strip() else None
        self.user = question.q if question.kind == "user" else question.user
        self.history = storefront.served.history(self.user) if self.user else []

    def _is_the_models(self, source: str) -> bool:
        """Tell whether an item is neither pinned nor one that only fills the list."""
        return source not in ("pinned", "catalogue") and (source != "popular" or self.built_in == "popular")

    def _displaced(self) -> list[Removal]:
        """Return the items that the list would have but for its pins and boosts."""
        found, policy = self.found, self.found.rules.policy
        if not (policy.pinned or policy.boosts):
            return []
        plain = LookUp(
            found.snapshot,
            Rules(replace(policy, pinned=(), boosts=()), found.index),
            found.query,
            past=found.past,
        )
        told = {each.id for each in found.page} | {each.item for each in self.removals}
        return [
            Removal(each.id, "pushed down by pins or boosts", each.source)
            for each in plain.page
            if each.id not in told
        ]

    def reason(self, place: int) -> str:
        cause = self.items[place].get("because")
        return explanations.reason(self.found.page[place], self.found, cause=cause, name=self.storefront.name)

    def boosts(self, place: int) -> list[str]:
        row = self.found.index.rows(np.array([self.found.page[place].key]))
        return [
            f"{condition}*{factor:g}"
            for condition, factor in self.found.rules.policy.boosts
            if self.found.index.meets(row, condition)
        ]

    def _why(self, words: str) -> Explanation:
        named = Search.of(self.storefront, self.question.but(q=words)).items
        return self.served.explain(
            named[0] if named else normalise_id(words), self.question.as_query(n=self.n)
        )

    def _changes_since(self, previous: str | None) -> Changes | None:
        storefront = self.storefront
        with suppress(Problem):  # That generation has just expired, or it lacks this placement.
            if previous:
                return self._changes(
                    Recommender(storefront.settings, generation=previous, store=storefront.store)
                )
        return None

    def _changes(self, earlier: Recommender) -> Changes:
        query = self.question.as_query(n=self.reach).model_copy(update={"explain": False})
        before, now = (_places(each.answer(query)["items"]) for each in (earlier, self.served))
        shown = _places(self.items)
        gone = {item: now.get(item) for item in list(before)[: self.n] if item not in shown}
        return Changes(places_before=before, gone=gone)


def _places(items: list[Item]) -> dict[str, int]:
    return {item["item_id"]: place for place, item in enumerate(items, start=1)}
