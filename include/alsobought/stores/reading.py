"""How a look-up reads a store. The home's embedded store and HBase look alike to it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from alsobought.core.errors import Problem
from alsobought.generations import upgrades
from alsobought.generations.tables import CUSTOMER, Ids, Table
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.tables import Lists

if TYPE_CHECKING:  # This loads numba, which a stored list does not need.
    from alsobought_mr.ranking.ranker import Ranker

RANKED_ITEMS = 100_000
"""A short list looks only this far down a ranking for items to fill it."""


class Unavailable(Problem):
    """There is nothing to answer from just now."""


@dataclass(slots=True)
class Entries:
    """A list of items, best or newest first. Its columns always include the items' `number`."""

    ids: Sequence[str]
    columns: dict[str, np.ndarray]


class Row(Protocol):
    """All that a generation holds about one item or one customer."""

    def entries(self, table: Table) -> Entries | None: ...


class Snapshot(Protocol):
    """One generation. An answer is made from one snapshot, so it never mixes two."""

    id: str
    parameters: Parameters

    def rows(self, key: Ids, ids: Sequence[str]) -> Sequence[Row | None]: ...

    def item_lists(self, table: Table, ids: Sequence[str]) -> Sequence[Entries | None]:
        """Return these items' lists in one table, which costs less than their rows."""

    def ranking(self, table: Table) -> Entries: ...

    def ranker(self) -> "Ranker | None": ...

    def whole(self, table: Table) -> tuple[Lists, Callable[[int], str]] | None:
        """Return all of a table's lists, and the way from an item's number to its id, unless they are remote."""


class Store(Protocol):
    remote: bool
    """Whether reading may wait for the network."""

    def snapshot(self, generation: str | None = None) -> Snapshot:
        """Open the live generation, or another that is still kept."""


def load_ranker(document: bytes, traits: np.ndarray) -> "Ranker":
    from alsobought_mr.ranking.ranker import Ranker

    return Ranker.of(upgrades.ranker(json.loads(document)), traits)


class Prefetched:
    """This snapshot has read ahead for several requests, in one call for the users and one for each table."""

    def __init__(self, snapshot: Snapshot, *, items: Mapping[Table, list[str]], users: list[str]) -> None:
        self.snapshot, self.id, self.parameters = snapshot, snapshot.id, snapshot.parameters
        self._customers = dict(zip(users, snapshot.rows(CUSTOMER, users), strict=True))
        self._lists: dict[tuple[str, str], Entries | None] = {}
        for table, ids in items.items():
            self.item_lists(table, ids)

    def rows(self, key: Ids, ids: Sequence[str]) -> Sequence[Row | None]:
        if key == CUSTOMER and self._customers.keys() >= set(ids):
            return [self._customers[id] for id in ids]
        return self.snapshot.rows(key, ids)

    def item_lists(self, table: Table, ids: Sequence[str]) -> Sequence[Entries | None]:
        if missing := [id for id in ids if (table.name, id) not in self._lists]:
            found = self.snapshot.item_lists(table, missing)
            self._lists.update(((table.name, id), each) for id, each in zip(missing, found, strict=True))
        return [self._lists[table.name, id] for id in ids]

    def ranking(self, table: Table) -> Entries:
        return self.snapshot.ranking(table)

    def ranker(self) -> "Ranker | None":
        return self.snapshot.ranker()

    def whole(self, table: Table) -> tuple[Lists, Callable[[int], str]] | None:
        return self.snapshot.whole(table)
