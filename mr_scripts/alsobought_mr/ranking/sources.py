"""Candidate sources. Each offers some items to every user of a batch, whose own items are candidates anyway."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alsobought_mr.events import DISLIKE
from alsobought_mr.kernels import ranking
from alsobought_mr.model.scorer import Hidden, Tally, Voters, best_items
from alsobought_mr.ranking.items import BEST_SELLERS, Items
from alsobought_mr.ranking.lazy import lazy
from alsobought_mr.ranking.linear import recency
from alsobought_mr.ranking.profiles import Profiles
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Lists

Sources = dict[str, int]
"""A ranker names its sources, each with the most candidates that it offers to a user."""
NOTHING = np.empty(0, np.int32)
SECOND_VOTERS = 10
"""So many of the best new items by votes pass them on to their own neighbours."""


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Some users, and all that sources and features may read about them."""

    profiles: Profiles
    lists: Lists
    """The neighbour lists that vote."""
    items: Items
    sources: Sources
    top_n: int

    @lazy
    def voters(self) -> Voters:
        return Voters(self.profiles.bounds, self.profiles.number, self.profiles.weight, self.lists)

    @lazy
    def own(self) -> Hidden:
        return Hidden(self.profiles.bounds, self.profiles.number)

    @lazy
    def most_voted(self) -> Arrays:
        everyone, length = slice(0, len(self.profiles)), max(self.sources["votes"], self.top_n)
        return best_items(self.voters, self.own, users=everyone, length=length, items=len(self.items.rows))

    @lazy
    def second_voters(self) -> Voters:
        best = self.most_voted
        bounds, number, weight = ranking.heads(best["size"], best["number"], best["score"], SECOND_VOTERS)
        return Voters(bounds, number, weight, self.lists)

    @lazy
    def linear_voters(self) -> Voters:
        """The whole history votes in the linear model, also past the cap."""
        profiles = self.profiles
        weight = recency(profiles.days_ago) * (profiles.behaviour != DISLIKE)
        return Voters(profiles.bounds, profiles.number, weight, self.items.linear)

    @lazy
    def two_hop(self) -> Tally:
        """Its best items are neither the users' own nor among the most voted."""
        offered = Hidden(*self.union([self.most_voted], own=np.ones(len(self.own.number), bool))[:2])
        return Tally(self.second_voters, offered, length=self.sources["two_hop"], items=len(self.items.rows))

    @lazy
    def linear(self) -> Tally:
        return Tally(self.linear_voters, self.own, length=self.sources["linear"], items=len(self.items.rows))

    def union(
        self, offers: Sequence[Arrays], *, own: np.ndarray, most_own: int = 2**31
    ) -> tuple[np.ndarray, ...]:
        """Join the entries of the histories that are marked `own` with the offers of new items."""
        size = np.concatenate([offer["size"] for offer in offers] or [NOTHING], dtype=np.int32)
        number = np.concatenate([offer["number"] for offer in offers] or [NOTHING], dtype=np.int32)
        return ranking.union(self.profiles.bounds, self.profiles.number, own, most_own, size, number)


def votes(batch: Batch) -> Arrays:
    """Offer the neighbours of the user's items."""
    return batch.most_voted


def two_hop(batch: Batch) -> Arrays:
    """Offer the neighbours of the best neighbours."""
    return batch.two_hop.best


def linear(batch: Batch) -> Arrays:
    """Offer the best items of the linear model."""
    return batch.linear.best


def best_sellers(batch: Batch) -> Arrays:
    """Offer recent best-sellers, but not to a history without votes: they would bury its content neighbours."""
    best, has_votes = batch.items.best_sellers[: batch.sources["best_sellers"]], batch.most_voted["size"] > 0
    return {
        "size": has_votes * len(best),
        "number": best[None].repeat(np.count_nonzero(has_votes), axis=0).ravel(),
    }


class Source(NamedTuple):
    offer: Callable[[Batch], Arrays]
    """It returns the `size` of each user's offer, and the items' `number`s end to end."""
    most: int
    """A new ranker takes so many candidates from it."""


SOURCES = {
    "votes": Source(votes, most=30),
    "two_hop": Source(two_hop, most=20),
    "linear": Source(linear, most=30),
    "best_sellers": Source(best_sellers, most=BEST_SELLERS),
}


def all_sources() -> Sources:
    """Return the sources with which training begins."""
    return {name: source.most for name, source in SOURCES.items()}
