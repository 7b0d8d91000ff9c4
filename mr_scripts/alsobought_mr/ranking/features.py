"""The features by which the trees tell candidates apart."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from alsobought_mr.kernels import ranking
from alsobought_mr.ranking.items import CATEGORY_SHARES, LEVELS, STATISTICS
from alsobought_mr.ranking.lazy import lazy
from alsobought_mr.ranking.sources import SOURCES, Batch
from alsobought_mr.records.arrays import END, Arrays

MOST_OWN = 100
NEVER = 1e9
PAST = {"visits_ago": NEVER, "days_ago": NEVER, "events": 0, "behaviour": -1}
"""These columns of a history are features, with these values for an item that the user has not had."""
NO_PAST = np.array([*PAST.values()], np.float32)[:, None]
DAMPING = (2 ** (-np.arange(256) / 25)).astype(np.float32)
"""This turns the byte `lately` into about one over the square root of the share that it stands for."""


class Candidates:
    """The candidates of a batch's users lie end to end. What several features need is worked out once."""

    def __init__(self, batch: Batch, *, own: np.ndarray) -> None:
        """`own` marks the entries of the histories that may be recommended."""
        self.batch, self.sources = batch, batch.sources
        offers = [SOURCES[name].offer(batch) for name in batch.sources]
        self.bounds, self.number, self.entry = batch.union(offers, own=own, most_own=MOST_OWN)
        """`entry` is the position of the user's own entry for the item, or END."""

    def features(self, names: Sequence[str]) -> np.ndarray:
        """Return a row for each feature."""
        matrix = np.empty((len(names), len(self.number)), np.float32)
        for row, name in enumerate(names):
            matrix[row] = FEATURES[name].values(self)
        ranking.make_relative(
            self.bounds, matrix, np.array([FEATURES[name].relative for name in names], bool)
        )
        return matrix

    @lazy
    def sums(self) -> np.ndarray:
        """Return the kernel's SUMS of what the user's items give to each candidate."""
        voters = self.batch.voters
        return ranking.vote_sums(
            self.bounds,
            self.number,
            voters.bounds,
            voters.number,
            voters.weight,
            self.batch.profiles.visits_ago == 0,
            voters.lists.start,
            voters.lists.size,
            voters.lists.columns["number"],
            voters.lists.votes,
        )

    @lazy
    def past(self) -> np.ndarray:
        own = np.array([getattr(self.batch.profiles, name) for name in PAST], np.float32)
        return np.concatenate([own, NO_PAST], axis=1).take(self.entry, axis=1)

    @lazy
    def two_hop_votes(self) -> np.ndarray:
        if "two_hop" not in self.sources:
            return np.zeros(len(self.number), np.float32)
        return self.batch.two_hop.of(self.bounds, self.number)

    @lazy
    def linear(self) -> np.ndarray:
        if "linear" not in self.sources:
            return np.zeros(len(self.number), np.float32)
        return np.maximum(self.batch.linear.of(self.bounds, self.number), 0)

    @lazy
    def category_lifts(self) -> Arrays:
        """Divide the share that the item's category has of the user's history by its share of the shop's."""
        voters, lifts = self.batch.linear_voters, {}
        for level in LEVELS:
            own, codes = (rows[level].astype(np.int32) for rows in (self.own_rows, self.item_rows))
            shares = ranking.shares(voters.bounds, own, voters.weight, self.bounds, codes)
            lifts[level] = shares / CATEGORY_SHARES.take(self.item_rows[f"{level}_lately"])
        return lifts

    @lazy
    def own_rows(self) -> np.ndarray:
        return self.batch.items.rows.take(self.batch.profiles.number)

    @lazy
    def item_rows(self) -> np.ndarray:
        return self.batch.items.rows.take(self.number)

    @property
    def is_personal(self) -> np.ndarray:
        """Tell which candidates the user's own items lead to."""
        return (self.entry != END) | (self.sums[ranking.WEIGHTED] + self.two_hop_votes + self.linear > 0)


class Feature(NamedTuple):
    values: Callable[[Candidates], np.ndarray]
    rising: bool = False
    """More of it may only raise a score. Trees could otherwise tell single items apart by their statistics,
    and would learn which of them happened to sell in one week."""
    relative: bool = False
    """It is divided by the user's largest, so that trees from a sample also fit the whole shop."""


def _of_votes(row: int, *, relative: bool = True) -> Feature:
    return Feature(lambda found: found.sums[row], relative=relative)


def _of_past(row: int) -> Feature:
    return Feature(lambda found: found.past[row])


def _of_item(name: str) -> Feature:
    return Feature(lambda found: found.item_rows[name], rising=True)


def _embedding_match(found: Candidates) -> np.ndarray:
    own, offered = found.own_rows["embedding"], found.item_rows["embedding"]
    return ranking.matches(found.batch.profiles.bounds, own, found.bounds, offered)


def _category_lift(level: str) -> Feature:
    return Feature(lambda found: found.category_lifts[level], rising=True)


def _lift(found: Candidates) -> np.ndarray:
    """Weigh the votes against the item's popularity."""
    votes = found.sums[ranking.WEIGHTED, None].copy()
    ranking.make_relative(found.bounds, votes, np.ones(1, bool))
    return (votes[0] + np.float64(0.01)) * DAMPING.take(found.item_rows["lately"])


def _history_length(found: Candidates) -> np.ndarray:
    own, offered = found.batch.profiles.bounds, found.bounds
    return (own[1:] - own[:-1]).repeat(offered[1:] - offered[:-1])


FEATURES = {
    "votes": _of_votes(ranking.WEIGHTED),
    "newest_votes": _of_votes(ranking.NEWEST),
    "unweighted_votes": _of_votes(ranking.UNWEIGHTED),
    "largest_vote": _of_votes(ranking.LARGEST),
    "list_shares": _of_votes(ranking.SHARES),
    "two_hop_votes": Feature(lambda found: found.two_hop_votes, relative=True),
    "embedding_match": Feature(_embedding_match, rising=True, relative=True),
    **{name: _of_past(row) for row, name in enumerate(PAST)},
    **{name: _of_item(name) for name in STATISTICS},
    "linear": Feature(lambda found: found.linear, rising=True, relative=True),
    **{f"{level}_lift": _category_lift(level) for level in LEVELS},
    "lift": Feature(_lift),
    "plain_list_shares": _of_votes(ranking.SHARES, relative=False),
    "history_length": Feature(_history_length),
}
"""New rankers learn from all of these. Stored ones name theirs, so a name must keep its meaning."""
