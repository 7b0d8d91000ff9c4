"""The one scorer behind the nightly lists, the holdout and the API: voters add up the votes of their lists."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from alsobought_mr.kernels.votes import recommendations, tallied, votes_cast
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists


@dataclass
class Voters:
    """The voters of some users lie end to end. Each votes with one of the `lists`."""

    bounds: np.ndarray
    number: np.ndarray
    weight: np.ndarray
    lists: Lists

    @classmethod
    def own_items(
        cls, histories: Histories, *, items: np.ndarray, neighbours: Lists, parameters: Parameters
    ) -> Self:
        """In the item-based model, a user's items vote for their neighbours. `items` numbers each entry."""
        weight = entry_weights(histories, parameters)
        return cls(arrays.offsets(histories.kept), items[histories.counted], weight, neighbours)

    @classmethod
    def similar_users(cls, users: np.ndarray, *, neighbours: Lists, baskets: Lists) -> Self:
        """In the user-based model, the neighbours of the `users` vote for the items in their baskets."""
        similar = neighbours.rows(users)
        return cls(arrays.offsets(neighbours.size[users]), similar["number"], similar["score"], baskets)


@dataclass
class Hidden:
    """The items that must stay off each user's list lie end to end."""

    bounds: np.ndarray
    number: np.ndarray

    @classmethod
    def of(cls, histories: Histories, *, items: np.ndarray, parameters: Parameters) -> Self:
        return cls.marked(parameters.hides(histories.behaviour), bounds=histories.bounds, number=items)

    @classmethod
    def marked(cls, hidden: np.ndarray, *, bounds: np.ndarray, number: np.ndarray) -> Self:
        """Take the `hidden` entries of histories that lie end to end."""
        return cls(arrays.offsets(hidden)[bounds], number[hidden])


def entry_weights(histories: Histories, parameters: Parameters) -> np.ndarray:
    """Return how much each counted entry's neighbours count for its user."""
    if parameters.counts_suffice:
        return np.ones(len(histories.counted), np.float32)
    behaviour = histories.behaviour[histories.counted]
    return weights.voter_weights(parameters, histories.ago, behaviour, histories.kept)


def best_items(voters: Voters, hidden: Hidden, *, users: slice, length: int, items: int) -> arrays.Arrays:
    """Return the `size` of these users' lists, and their entries' `number` and `score`. Numbers are under `items`."""
    return _add_up(voters, hidden, users=users, length=length, items=items, tallies=False)[0]


class Tally:
    """The `best` items of all the voters' users, as from `best_items`, and what any other item was given."""

    def __init__(self, voters: Voters, hidden: Hidden, *, length: int, items: int) -> None:
        everyone = slice(0, len(voters.bounds) - 1)
        self.best, self._sums = _add_up(
            voters, hidden, users=everyone, length=length, items=items, tallies=True
        )

    def of(self, bounds: np.ndarray, number: np.ndarray) -> np.ndarray:
        """Return the votes for some distinct items of each user, without an item's vote for itself."""
        return tallied(bounds, number, *self._sums)


def _add_up(
    voters: Voters, hidden: Hidden, *, users: slice, length: int, items: int, tallies: bool
) -> tuple[arrays.Arrays, list[np.ndarray]]:
    edges, lists = slice(users.start, users.stop + 1), voters.lists
    size, number, score, *sums = recommendations(
        *(voters.bounds[edges], voters.number, voters.weight),
        *(lists.start, lists.size, lists.columns["number"], lists.votes),
        *(hidden.bounds[edges], hidden.number, length, items, tallies),
    )
    return {"size": size, "number": number, "score": score}, sums


def as_shares(best: arrays.Arrays, voters: Voters, *, users: slice) -> arrays.Arrays:
    """Divide the scores of `best_items` by all the votes that each user's voters cast."""
    bounds, lists = voters.bounds[users.start : users.stop + 1], voters.lists
    cast = votes_cast(bounds, voters.number, voters.weight, lists.start, lists.size, lists.votes)
    return best | {"score": (best["score"] / cast.repeat(best["size"])).astype(np.float32)}
