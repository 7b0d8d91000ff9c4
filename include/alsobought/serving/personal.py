"""A person's list: the stored one, and beyond it or after new events, votes counted on the spot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from alsobought.generations.tables import BUY_AGAIN, HISTORIES, NEIGHBOURS, RECOMMENDATIONS, TABLES, Table
from alsobought.serving.choice import Choice
from alsobought.stores.reading import Entries, Row, Snapshot
from alsobought_mr.model.parameters import BUY, CLICK
from alsobought_mr.model.weights import voter_weights

if TYPE_CHECKING:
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

    @classmethod
    def of(cls, choice: Choice, history: Entries | None, events: Sequence[Event]) -> Self:
        """Put the `events`, which are oldest first, after the history. Tell the choice what it must leave out."""
        snapshot, parameters = choice.snapshot, choice.snapshot.parameters
        table, again = TABLES[parameters.voting_table], choice.policy.table == BUY_AGAIN
        if history and not events:
            hidden = np.flatnonzero(history.columns["hidden"]) if not again else np.empty(0, int)
            choice.hidden.update(history.columns["number"][hidden].tolist())
            if choice.policy.pinned:
                choice.unwanted.update(history.ids[at] for at in hidden.tolist())
            return cls(snapshot, history.ids, history.columns["weight"], table)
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
        return cls(snapshot, list(strongest), weights, table)

    @cached_property
    def votes(self) -> "Votes":
        return self._votes(self.voting_table)

    def vote(self, choice: Choice, *, among: set[str] | None = None) -> None:
        """Items that are too rare to vote still lead to what their own pages show."""
        borrows = choice.policy.table == RECOMMENDATIONS and self.snapshot.parameters.borrowing
        for table in (self.voting_table, NEIGHBOURS) if borrows else (self.voting_table,):
            if choice.is_full:
                return
            votes = self.votes if table == self.voting_table else self._votes(table)
            for ranking in votes.rankings(whole=bool(choice.policy.boosts) or among is not None):
                if among is not None:
                    choice.unwanted.update(set(ranking.ids) - among)
                choice.take(ranking)
                if choice.is_full:
                    return

    def _votes(self, table: Table) -> "Votes":
        from alsobought.serving.votes import Votes  # This loads numba, which a stored list does not need.

        return Votes(self.snapshot, table, self.items, self.weights)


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
