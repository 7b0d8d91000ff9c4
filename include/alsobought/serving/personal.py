"""A person's list: the stored one, and beyond it or after new events, votes counted on the spot."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from alsobought.generations.tables import BUY_AGAIN, HISTORIES, NEIGHBOURS, RECOMMENDATIONS, TABLES, Table
from alsobought.serving.choice import Choice, Chosen
from alsobought.stores.reading import Entries, Row, Snapshot
from alsobought_mr.model.parameters import BUY, CLICK
from alsobought_mr.model.weights import voter_weights
from alsobought_mr.records.arrays import Arrays

if TYPE_CHECKING:
    from alsobought.serving.ranked import Ranked
    from alsobought.serving.votes import Votes

Event = tuple[str, int]
"""An item's id and a behaviour."""


@dataclass
class Person:
    """Their items are newest first, and each has the weight of its votes."""

    snapshot: Snapshot
    items: Sequence[str]
    weights: np.ndarray
    voting_table: Table
    facts: Arrays | None = None
    """What a ranker needs to know of each item, if the generation has one and the list is `for-you`."""
    is_stored: bool = False

    @classmethod
    def of(cls, choice: Choice, history: Entries | None, events: Sequence[Event]) -> Self:
        """Put the `events`, which are oldest first, after the history. Tell the choice what it must leave out."""
        snapshot, parameters = choice.snapshot, choice.snapshot.parameters
        table, again = TABLES[parameters.voting_table], choice.policy.table == BUY_AGAIN
        if history and not events and (again or choice.policy.table == RECOMMENDATIONS):
            hidden = np.flatnonzero(history.columns["hidden"]) if not again else np.empty(0, int)
            choice.hidden.update(history.columns["number"][hidden].tolist())
            if choice.policy.pinned:
                choice.unwanted.update(history.ids[at] for at in hidden.tolist())
            facts = dict(history.columns) if parameters.ranker and not again else None
            if facts:
                facts["visits_ago"] = np.cumsum(facts.pop("starts_visit")) - 1
            return cls(snapshot, history.ids, history.columns["weight"], table, facts, is_stored=True)
        strongest: dict[str, int] = {}
        for id, behaviour in reversed(events):
            strongest[id] = max(behaviour, strongest.get(id, CLICK))
        ago, counted = list(range(len(strongest))), [True] * len(strongest)
        if choice.policy.table != RECOMMENDATIONS:
            choice.unwanted.update(id for id, behaviour in strongest.items() if behaviour == BUY or not again)
            return cls(snapshot, list(strongest), np.ones(len(strongest), np.float32), choice.policy.table)
        if history:
            columns = history.columns  # A generation of format 1 knows neither behaviours nor visits.
            behaviours = (
                columns.get("behaviour", np.where(columns["hidden"], BUY, CLICK)).astype(int).tolist()
            )
            visits = (
                np.cumsum(columns.get("starts_visit", np.ones(len(behaviours))), dtype=int) + len(ago) - 1
            )
            for id, behaviour, visit, weight in zip(
                history.ids, behaviours, visits.tolist(), columns["weight"], strict=True
            ):
                if id not in strongest:
                    ago.append(visit)
                    counted.append(bool(weight))
                strongest[id] = max(behaviour, strongest.get(id, CLICK))
        weights = voter_weights(
            parameters, np.array(ago, int), np.array([*strongest.values()], int), np.array([len(ago)])
        )
        weights *= np.array(counted, bool)
        weights[parameters.max_items_per_user or len(ago) :] = 0
        choice.unwanted.update(id for id, behaviour in strongest.items() if parameters.hides(behaviour))
        facts = None
        if parameters.ranker:
            acts = np.array([*strongest.values()], int)
            facts = {"weight": weights, "hidden": parameters.hides(acts), "behaviour": acts}
            facts |= {"visits_ago": np.array(ago), **_past(list(strongest), history, events)}
        return cls(snapshot, list(strongest), weights, table, facts, is_stored=bool(history))

    @cached_property
    def ranked(self) -> "Ranked | None":
        """Return None unless the generation has trees for this kind of question."""
        if not self.facts or not self.items or not (ranker := self.snapshot.ranker()):
            return None
        from alsobought.serving.ranked import Ranked
        from alsobought_mr.model.ranker import USERS, VISITS

        if (kind := USERS if self.is_stored else VISITS) not in ranker.trees:
            return None
        return Ranked(self.snapshot, ranker, kind=kind, ids=self.items, history=self.facts)

    def cause(self, chosen: Chosen) -> str | None:
        """Return the person's item that did most for a chosen one."""
        if chosen.source == "content" and self.voting_table.name == self.snapshot.parameters.voting_table:
            return self.pages.cause(chosen.number)
        return (self.ranked or self.votes).cause(chosen.number)

    @cached_property
    def pages(self) -> "Votes":
        """The lists on the pages of the person's items vote last."""
        return self._votes(NEIGHBOURS)

    @cached_property
    def votes(self) -> "Votes":
        return self._votes(self.voting_table)

    def vote(self, choice: Choice, *, among: set[str] | None = None) -> None:
        """Items that are too rare to vote still lead to what their own pages show."""
        if not choice.is_full and self.ranked:
            if among is not None:
                choice.unwanted.update(set(self.ranked.entries.ids) - among)
            choice.take(self.ranked.entries)
        borrows = choice.policy.table == RECOMMENDATIONS and self.snapshot.parameters.borrowing
        for table in (self.voting_table, NEIGHBOURS) if borrows else (self.voting_table,):
            if choice.is_full:
                return
            votes = self.votes if table == self.voting_table else self.pages
            rankings = votes.rankings(whole=bool(choice.policy.boosts) or among is not None)
            judged = [each.score for each in choice.chosen if each.score]
            if table != self.voting_table and judged:
                rankings = _below(min(judged), rankings)
            elif self.ranked:
                rankings = _below(float(self.ranked.entries.columns["score"].min(initial=1)), rankings)
            for ranking in rankings:
                if among is not None:
                    choice.unwanted.update(set(ranking.ids) - among)
                choice.take(ranking)
                if choice.is_full:
                    return

    def _votes(self, table: Table) -> "Votes":
        from alsobought.serving.votes import Votes  # This loads numba, which a stored list does not need.

        return Votes(self.snapshot, table, self.items, self.weights)


def _below(score: float, rankings: Iterable[Entries]) -> Iterator[Entries]:
    """Scale the scores of further items down, so that they go on from those before them."""
    scale = None
    for ranking in rankings:
        scores = ranking.columns["score"]
        scale = scale or score / 2 / float(scores[0])
        yield Entries(
            ranking.ids, ranking.columns | {"score": (scores * np.float64(scale)).astype(np.float32)}
        )


def _past(items: list[str], history: Entries | None, events: Sequence[Event]) -> Arrays:
    """Return how often the person had each item, and how many days ago. The new events are of today."""
    counts = Counter(id for id, _ in events)
    days: dict[str, float] = dict.fromkeys(counts, 0)
    if history:
        stored = (history.columns[name].tolist() for name in ("events", "days_ago"))
        for id, count, days_ago in zip(history.ids, *stored, strict=True):
            counts[id] += count
            days.setdefault(id, days_ago)
    return {
        "events": np.array([counts[id] for id in items]),
        "days_ago": np.array([days[id] for id in items]),
    }


def choose(choice: Choice, customer: Row | None, events: Sequence[Event] = ()) -> Person:
    """Make a person's list, without filling it up."""
    table, parameters = choice.policy.table, choice.snapshot.parameters
    person = Person.of(choice, customer.entries(HISTORIES) if customer else None, events)
    stored = customer.entries(table) if customer and table in (RECOMMENDATIONS, BUY_AGAIN) else None
    if table == BUY_AGAIN:
        choice.take_ids((id for id in choice.policy.pinned if stored and id in stored.ids), source="pinned")
        choice.take(stored)
        return person
    choice.pin()
    items_vote = parameters.algorithm == "item"
    if not items_vote or not (events or choice.policy.boosts):
        choice.take(stored)
    if events or (items_vote and person.items):
        person.vote(choice)
    return person


def choose_among(
    choice: Choice, candidates: set[str], customer: Row | None, events: Sequence[Event]
) -> Person:
    """Take the candidates that the model can judge, best first."""
    table = choice.policy.table
    person = Person.of(choice, customer.entries(HISTORIES) if customer else None, events)
    choice.take_ids((id for id in choice.policy.pinned if id in candidates), source="pinned")
    is_stored = table == BUY_AGAIN or choice.snapshot.parameters.algorithm != "item"
    if is_stored and customer and (stored := customer.entries(table)):
        choice.unwanted.update(set(stored.ids) - candidates)
        choice.take(stored)
    if table != BUY_AGAIN:
        person.vote(choice, among=candidates)
    return person
