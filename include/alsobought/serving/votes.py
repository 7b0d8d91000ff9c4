"""The `recommend` stage's sum for one history, in the same order and precision, so with the same result."""

from collections.abc import Iterator, Sequence

import numpy as np

from alsobought.stores import Entries, Snapshot
from alsobought_mr.records import arrays


class Votes:
    """What the neighbour lists of some items, newest first, say for each other item."""

    def __init__(self, snapshot: Snapshot, items: Sequence[str], weights: np.ndarray) -> None:
        counted = np.flatnonzero(weights)
        voters = [items[at] for at in counted.tolist()]
        self.voters: list[str] = []
        self.lists: list[Entries] = []
        numbers, votes = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
        for voter, weight, entries in zip(voters, weights[counted], snapshot.neighbours(voters), strict=True):
            if entries:
                self.voters.append(voter)
                self.lists.append(entries)
                numbers.append(entries.columns["number"])
                votes.append(weight * entries.columns.get("vote", entries.columns["score"]))
        self.number, self.vote = np.concatenate(numbers), np.concatenate(votes)
        self.bounds = arrays.offsets([len(entries.ids) for entries in self.lists])

    def ranking(self) -> Iterator[tuple[str, int, np.float32]]:
        """Each item's id, number and total, best first; equal totals go to the smaller number."""
        numbers, first, which = np.unique(self.number, return_index=True, return_inverse=True)
        total = np.zeros(len(numbers), np.float32)
        np.add.at(total, which, self.vote)
        for at in np.argsort(-total, kind="stable"):
            owner = self._owner(first[at])
            yield self.lists[owner].ids[first[at] - self.bounds[owner]], numbers[at], total[at]

    def cause(self, number: int) -> str | None:
        """The voter that gave this item most."""
        places = np.flatnonzero(self.number == number)
        return self.voters[self._owner(places[self.vote[places].argmax()])] if len(places) else None

    def _owner(self, place: int) -> int:
        return int(self.bounds.searchsorted(place, "right")) - 1
