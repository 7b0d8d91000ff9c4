"""Rank one history on the spot, with the ranker of the nightly lists, so that both give the same result."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from alsobought.generations.tables import VOTES
from alsobought.generations.texts import LazyIds
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.model.scorer import Voters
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
        self.fetched: list[Entries] = []
        if "number" not in history:  # Every item's list of votes begins with the item itself.
            numbers = [entries.columns["number"][0] if entries else END for entries in self._fetch(ids)]
            history = history | {"number": np.array(numbers, np.int32)}
            known = history["number"] != END
            ids, history = list(compress(ids, known)), {name: each[known] for name, each in history.items()}
        self.profile = Profiles(bounds=np.array([0, len(history["number"])]), **history)

        self.id_of: Callable[[int], str]
        if whole := snapshot.whole(VOTES):
            self.lists, self.id_of = whole
        else:
            self._fetch_lists(ids)

    @cached_property
    def entries(self) -> Entries:
        """Return all of the ranker's candidates, best first."""
        top_n, every = self.snapshot.parameters.top_n, np.iinfo(np.int32).max
        best = self.ranker.rank(self.kind, self.profile, self.lists, top_n=top_n, length=every)
        del best["size"]
        return Entries(LazyIds(best["number"], self.id_of), best)

    def cause(self, number: int) -> str | None:
        """Return the item itself if the user had it, and else their item that gave most, in one hop or two."""
        if number in self.profile.number:
            return self.id_of(number)
        voter = self._giver(self.profile.number, self.profile.weight, number)
        if (
            voter is None
            and (between := self._giver(self._second_voters.number, self._second_voters.weight, number))
            is not None
        ):
            voter = self._giver(self.profile.number, self.profile.weight, between)
        return None if voter is None else self.id_of(voter)

    def _giver(self, voters: np.ndarray, weights: np.ndarray, number: int) -> int | None:
        entries, owner = self.lists.rows(voters), np.repeat(np.arange(len(voters)), self.lists.size[voters])
        given = weights[owner] * entries["vote"] * (entries["number"] == number)
        return int(voters[owner[given.argmax()]]) if given.any() else None

    @cached_property
    def _second_voters(self) -> Voters:
        batch = Batch(profiles=self.profile, lists=self.lists, items=self.ranker.items, top_n=0)
        return batch.second_voters

    def _fetch(self, ids: Sequence[str]) -> Sequence[Entries | None]:
        found = self.snapshot.item_lists(VOTES, ids)
        self.fetched += filter(None, found)
        return found

    def _fetch_lists(self, ids: Sequence[str]) -> None:
        """A remote store is asked twice: for the voters' lists, and then for those of the second hop."""
        names = dict(zip(self.profile.number.tolist(), ids, strict=True)) | self.ranker.ids
        self.id_of = names.__getitem__
        if not self.fetched:
            self._fetch([id for id, weight in zip(ids, self.profile.weight, strict=True) if weight])
        self._lay_out(names)
        self._fetch([names[number] for number in self._second_voters.number.tolist()])
        self._lay_out(names)

    def _lay_out(self, names: dict[int, str]) -> None:
        """Put the fetched lists into a table in which all others are empty, and note the ids of their items."""
        start, size = (np.zeros(len(self.ranker.items.rows), dtype) for dtype in (np.int64, np.int32))
        owners, sizes = (
            [each.columns["number"][0] for each in self.fetched],
            [len(each.ids) for each in self.fetched],
        )
        start[owners], size[owners] = arrays.offsets(sizes)[:-1], sizes
        nothing = {"number": np.empty(0, np.int32), "vote": np.empty(0, np.float32)}
        self.lists = Lists(
            start=start, size=size, **arrays.joined([nothing, *(each.columns for each in self.fetched)])
        )
        for each in self.fetched:
            names.update(zip(each.columns["number"].tolist(), each.ids, strict=True))
