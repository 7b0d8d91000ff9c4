"""Score one history on the spot, with the scorer of the nightly lists, so that both give the same result."""

from collections.abc import Iterator, Sequence

import numpy as np

from alsobought.generations.tables import VOTES, Table
from alsobought.generations.texts import LazyIds
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists

FIRST_DEPTH = 16


class Votes:
    """The neighbour lists of a user's items, fetched from a store and put end to end."""

    def __init__(self, snapshot: Snapshot, table: Table, items: Sequence[str], weights: np.ndarray) -> None:
        self.as_shares = snapshot.parameters.scores_shares and table == VOTES
        counted = np.flatnonzero(weights).tolist()
        lists = snapshot.item_lists(table, [items[at] for at in counted])
        found = {at: entries for at, entries in zip(counted, lists, strict=True) if entries}
        self.voters, self.weights = [items[at] for at in found], weights[list(found)]
        self.lists = list(found.values())
        votes = (each.columns["vote" if "vote" in each.columns else "score"] for each in self.lists)
        self.vote = np.concatenate([np.empty(0, np.float32), *votes])
        self.number = np.concatenate(
            [np.empty(0, np.int32), *(each.columns["number"] for each in self.lists)]
        )
        self.size = np.array([len(each.ids) for each in self.lists], np.int32)
        self.bounds = arrays.offsets(self.size)

    def rankings(self, *, whole: bool) -> Iterator[Entries]:
        """Yield the items by score. Few are usually wanted, so they come in ever larger parts unless `whole`."""
        # This loads numba, which a cause does not need.
        from alsobought_mr.model.scorer import Hidden, Voters, as_shares, best_items

        nothing = Hidden(bounds=np.zeros(2, np.int64), number=np.empty(0, np.int32))
        # The items are renumbered in the same order, which gives each a place in the arrays below.
        numbers, first, renumbered = np.unique(self.number, return_index=True, return_inverse=True)
        lists = Lists(start=self.bounds, size=self.size, number=renumbered.astype(np.int32), vote=self.vote)
        count = len(self.lists)
        voters = Voters(np.array([0, count]), np.arange(count, dtype=np.int32), self.weights, lists)
        given = 0
        while given < len(numbers):
            length = len(numbers) if whole else min(max(FIRST_DEPTH, 8 * given), len(numbers))
            best = best_items(voters, nothing, users=slice(0, 1), length=length, items=len(numbers))
            if self.as_shares:
                best = as_shares(best, voters, users=slice(0, 1))
            found = best["number"][given:]
            columns = {"number": numbers[found], "score": best["score"][given:]}
            if "cooccurrence" in self.lists[0].columns:
                shared = np.concatenate([each.columns["cooccurrence"] for each in self.lists])
                columns["cooccurrence"] = np.bincount(renumbered, shared)[found].astype(np.int32)
            yield Entries(LazyIds.joined([each.ids for each in self.lists], first[found]), columns)
            given = length

    def cause(self, number: int) -> str | None:
        """Return the voter that gave this item most."""
        places = np.flatnonzero(self.number == number)
        owners = self.bounds.searchsorted(places, "right") - 1
        return (
            self.voters[owners[(self.weights[owners] * self.vote[places]).argmax()]] if len(places) else None
        )
