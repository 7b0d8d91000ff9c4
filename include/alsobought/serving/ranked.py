"""Rank one history on the spot, with the ranker of the nightly lists, so that both give the same result."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from alsobought.generations.tables import VOTES
from alsobought.generations.texts import LazyIds
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.model.scorer import Voters
from alsobought_mr.ranking.lazy import lazy
from alsobought_mr.ranking.profiles import Profiles
from alsobought_mr.ranking.ranker import Ranker
from alsobought_mr.ranking.sources import Batch
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays
from alsobought_mr.records.tables import Lists


class Ranked:
    """The `history` has the columns of `Profiles` for some `ids`, newest first. It may lack their `number`."""

    def __init__(
        self, snapshot: Snapshot, ranker: Ranker, *, kind: str, ids: Sequence[str], history: Arrays
    ) -> None:
        self.snapshot, self.ranker, self.kind = snapshot, ranker, kind
        self.sources, self.fetched = ranker.trees[kind].sources, list[Entries]()
        if "number" not in history:  # Every item's list of votes begins with the item itself.
            numbers = [entries.columns["number"][0] if entries else END for entries in self._fetch(ids)]
            history = history | {"number": np.array(numbers, np.int32)}
            known = history["number"] != END
            ids, history = list(compress(ids, known)), {name: each[known] for name, each in history.items()}
        self.profile = Profiles(bounds=np.array([0, len(history["number"])]), **history)

        self.id_of: Callable[[int], str]
        if whole := snapshot.whole(VOTES):
            lists, self.id_of = whole
            self._use(lists)
        else:
            self._fetch_lists(ids)

    @lazy
    def entries(self) -> Entries:
        """Return all of the ranker's candidates, best first."""
        top_n, every = self.snapshot.parameters.top_n, np.iinfo(np.int32).max
        best = self.ranker.rank(self.kind, self.profile, self.batch.lists, top_n=top_n, length=every)
        del best["size"]
        return Entries(LazyIds(best["number"], self.id_of), best)

    def cause(self, number: int) -> str | None:
        """Return the user's item that gave most to one that is no neighbour of theirs."""
        batch, voter = self.batch, None
        if "two_hop" in self.sources and (between := _giver(batch.second_voters, number)) is not None:
            voter = _giver(batch.voters, between)
        if voter is None:
            voter = _giver(batch.linear_voters, number)
        return None if voter is None else self.id_of(voter)

    def _use(self, lists: Lists) -> None:
        self.batch = Batch(
            profiles=self.profile, lists=lists, items=self.ranker.items, sources=self.sources, top_n=0
        )

    def _fetch(self, ids: Sequence[str]) -> Sequence[Entries | None]:
        found = self.snapshot.item_lists(VOTES, ids)
        self.fetched += filter(None, found)
        return found

    def _fetch_lists(self, ids: Sequence[str]) -> None:
        """A remote store is asked for the voters' lists, and then for those of any second hop."""
        own = dict(zip(self.profile.number.tolist(), ids, strict=True))
        self.id_of = lambda number: own.get(number) or self.ranker.ids.get(number) or self._listed_id(number)
        if not self.fetched:
            self._fetch([id for id, weight in zip(ids, self.profile.weight, strict=True) if weight])
        self._lay_out()
        if "two_hop" in self.sources:
            self._fetch(list(map(self.id_of, self.batch.second_voters.number.tolist())))
            self._lay_out()

    def _listed_id(self, number: int) -> str:
        return self._listed[(self.batch.lists.columns["number"] == number).argmax()]

    def _lay_out(self) -> None:
        """Put the fetched lists into a table in which all others are empty."""
        items = len(self.ranker.items.rows)
        start, size = np.empty(items, np.int64), np.zeros(items, np.int32)
        owners = [each.columns["number"].item(0) for each in self.fetched]
        sizes = [len(each.ids) for each in self.fetched]
        start[owners], size[owners] = arrays.offsets(sizes)[:-1], sizes
        self._listed = LazyIds.joined([each.ids for each in self.fetched], np.arange(sum(sizes)))
        nothing = {"number": np.empty(0, np.int32), "vote": np.empty(0, np.float32)}
        entries = arrays.joined([nothing, *(each.columns for each in self.fetched)])
        self._use(Lists(start=start, size=size, **entries))


def _giver(voters: Voters, number: int) -> int | None:
    """Return the voter that gives an item most, if any gives it something."""
    entries = voters.lists.rows(voters.number)
    owner = np.repeat(np.arange(len(voters.number)), voters.lists.size[voters.number])
    given = voters.weight[owner] * entries["vote"] * (entries["number"] == number)
    return int(voters.number[owner[given.argmax()]]) if given.max(initial=0) > 0 else None
