"""A person's list: the stored one, and beyond it or after new events, votes counted on the spot."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from alsobought.generations.tables import NEIGHBOURS, TABLES, Table
from alsobought.generations.texts import LazyIds
from alsobought.serving.taken import Chosen
from alsobought.serving.votes import Votes
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.events import BUY, CART, CLICK, DISLIKE, RETURN, UNCART
from alsobought_mr.model.weights import voter_weights
from alsobought_mr.ranking.lazy import lazy
from alsobought_mr.records.arrays import Arrays

if TYPE_CHECKING:
    from alsobought.serving.ranked import Ranked

Event = tuple[str, int]
"""An item's id and a behaviour."""
UNDOES = {RETURN: BUY, UNCART: CART}


def standing(events: Sequence[Event]) -> tuple[list[Event], set[Event]]:
    """Return the events that no later one undoes, and what the visit undoes of the stored history."""
    kept, undone = [], set[Event]()
    for id, behaviour in reversed(events):
        if behaviour in UNDOES:
            undone.add((id, UNDOES[behaviour]))
        elif (id, behaviour) not in undone:
            kept.append((id, behaviour))
    return kept[::-1], undone


@dataclass(kw_only=True)
class Person:
    """Their items are newest first, and each has the weight of its votes."""

    snapshot: Snapshot
    items: Sequence[str]
    weights: np.ndarray
    hidden: np.ndarray
    """Whether each item stays off the person's own list."""
    voting_table: Table
    facts: Arrays | None = None
    """What a ranker needs to know of each item, if the generation has one and the list is `for-you`."""
    is_stored: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, history: Entries | None, events: Sequence[Event]) -> Self:
        return (
            cls.of_history(snapshot, history)
            if history and not events
            else cls.of_visit(snapshot, history, events)
        )

    @classmethod
    def of_history(cls, snapshot: Snapshot, history: Entries) -> Self:
        """Return the person as the night's run saw them."""
        columns, facts = history.columns, None
        if snapshot.parameters.ranker:
            facts = dict(columns)
            facts["visits_ago"] = np.cumsum(facts.pop("starts_visit")) - 1
        return cls(
            snapshot=snapshot,
            items=history.ids,
            weights=columns["weight"],
            hidden=columns["hidden"],
            voting_table=TABLES[snapshot.parameters.voting_table],
            facts=facts,
            is_stored=True,
        )

    @classmethod
    def of_visit(cls, snapshot: Snapshot, history: Entries | None, events: Sequence[Event]) -> Self:
        """Put the `events`, which are oldest first, after the history, and weigh all items again."""
        parameters, strongest = snapshot.parameters, dict[str, int]()
        events, undone = standing(events)
        for id, behaviour in reversed(events):
            strongest[id] = max(behaviour, strongest.get(id, CLICK))
        ago, counted = list(range(len(strongest))), [True] * len(strongest)
        if history:
            columns = history.columns
            visits = np.cumsum(columns["starts_visit"], dtype=int) + len(ago) - 1
            for id, behaviour, visit, weight in zip(
                history.ids, columns["behaviour"].tolist(), visits.tolist(), columns["weight"], strict=True
            ):
                if (id, behaviour) in undone:
                    continue
                if id not in strongest:
                    ago.append(visit)
                    counted.append(bool(weight))
                strongest[id] = max(behaviour, strongest.get(id, CLICK))
        items, acts = list(strongest), np.array([*strongest.values()], int)
        weights = voter_weights(parameters, np.array(ago, int), acts, np.array([len(ago)]))
        weights *= np.array(counted, bool) & (acts != DISLIKE)
        weights[parameters.max_items_per_user or len(ago) :] = 0
        hidden, facts = parameters.hides(acts), None
        if carted := {id for id, behaviour in events if behaviour == CART}:  # A cart never offers itself.
            hidden |= np.array([id in carted for id in items])
        if parameters.ranker:
            facts = {"weight": weights, "hidden": hidden, "behaviour": acts, "visits_ago": np.array(ago)}
            facts |= _past(items, history, events)
        return cls(
            snapshot=snapshot,
            items=items,
            weights=weights,
            hidden=hidden,
            voting_table=TABLES[parameters.voting_table],
            facts=facts,
            is_stored=bool(history),
        )

    @classmethod
    def of_cart(cls, snapshot: Snapshot, table: Table, events: Sequence[Event]) -> Self:
        """Each item of a cart votes alike, with its list in this table."""
        items = list(dict.fromkeys(id for id, _ in reversed(standing(events)[0])))
        disliked = {id for id, behaviour in events if behaviour == DISLIKE}
        weights, hidden = (
            np.array([id not in disliked for id in items], np.float32),
            np.ones(len(items), bool),
        )
        return cls(snapshot=snapshot, items=items, weights=weights, hidden=hidden, voting_table=table)

    def hidden_ids(self) -> list[str]:
        return [self.items[at] for at in np.flatnonzero(self.hidden).tolist()]

    @lazy
    def ranked(self) -> "Ranked | None":
        """Return None unless the generation has trees for this kind of question."""
        if not self.facts or not self.items or not (ranker := self.snapshot.ranker()):
            return None
        from alsobought.serving.ranked import Ranked
        from alsobought_mr.ranking.ranker import USERS, VISITS

        if (kind := USERS if self.is_stored else VISITS) not in ranker.trees:
            return None
        return Ranked(self.snapshot, ranker, kind=kind, ids=self.items, history=self.facts)

    def cause(self, chosen: Chosen, *, product: str) -> str | None:
        """Return the person's item that did most for a chosen one. The ranker may choose one of their own."""
        if chosen.source == "content" and self.voting_table.name == self.snapshot.parameters.voting_table:
            return self.pages.cause(chosen.number)
        if self.facts and product in self.items:
            return product
        return self.votes.cause(chosen.number) or (self.ranked.cause(chosen.number) if self.ranked else None)

    @lazy
    def pages(self) -> Votes:
        """The lists on the pages of the person's items vote last."""
        return self._votes(NEIGHBOURS)

    @lazy
    def votes(self) -> Votes:
        return self._votes(self.voting_table)

    def rankings(self, *, whole: bool, below: float | None = None) -> Iterator[Entries]:
        """Yield the ranker's candidates, then the items by votes, then what the pages of rare items show.

        Each kind is scored below the one before, and the first below `below`. An item may come again.
        """
        parameters = self.snapshot.parameters
        if not self.items:
            return
        if self.ranked:
            yield self.ranked.entries
            below = float(self.ranked.entries.columns["score"].min(initial=1))
        for ranking in _below(below, self.votes.rankings(whole=whole)):
            yield ranking
            below = float(ranking.columns["score"][-1])
        if parameters.borrowing and self.voting_table.name == parameters.voting_table:
            yield from _below(below, self.pages.rankings(whole=whole))

    def _votes(self, table: Table) -> Votes:
        return Votes(self.snapshot, table, self.items, self.weights)


def _below(score: float | None, rankings: Iterable[Entries]) -> Iterator[Entries]:
    """Scale the scores of further items down, so that they go on from those before them."""
    scale = 1.0 if score is None else None
    for ranking in rankings:
        if len(scores := ranking.columns["score"]):
            scale = scale or (score or 0) / 2 / float(scores[0])
            scaled = (scores * np.float64(scale)).astype(np.float32)
            yield Entries(ranking.ids, ranking.columns | {"score": scaled})


def joined(rankings: Sequence[Entries]) -> list[Entries]:
    """Make one ranking of several. Where one lacks a column that marks fillers, its entries are none."""
    if len(rankings) < 2:
        return list(rankings)
    columns = {
        name: np.concatenate([each.columns.get(name, np.ones(len(each.ids), bool)) for each in rankings])
        for name in {name for each in rankings for name in each.columns}
    }
    ids = LazyIds.joined([each.ids for each in rankings], np.arange(len(columns["number"])))
    return [Entries(ids, columns)]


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
