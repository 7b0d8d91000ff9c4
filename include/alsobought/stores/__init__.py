"""Where generations are served from: the home's embedded store, or HBase. Readers see both alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from alsobought.backends import sites
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

POPULAR_ITEMS = 100_000
"""How far down the ranking by popularity a short list looks for items."""


class Unavailable(Problem):
    """There is nothing to answer from just now."""


@dataclass(slots=True)
class Entries:
    """A list of items, best or newest first. Its columns always include the items' `number`."""

    ids: Sequence[str]
    columns: dict[str, np.ndarray]


@dataclass(slots=True)
class Customer:
    recommendations: Entries
    history: Entries


class Snapshot(Protocol):
    """One generation. An answer is made from one snapshot, so it never mixes two."""

    id: str
    model: dict[str, Any]

    def neighbours(self, items: Sequence[str]) -> list[Entries | None]: ...

    def customers(self, users: Sequence[str]) -> list[Customer | None]: ...

    def popular(self) -> Entries:
        """With the column `users`."""


class Store(Protocol):
    remote: bool
    """Reading may wait for the network."""

    def snapshot(self, generation: str | None = None) -> Snapshot:
        """The live generation, or another that is still kept."""


def store_for(settings: Settings) -> Store:
    choice = settings.api.store
    if choice == "hbase" or (choice == "auto" and settings.backend == "hadoop"):
        if sites.hbase(settings):
            from alsobought.stores.hbase.reader import HBaseStore

            return HBaseStore(settings)
        if choice == "hbase":
            raise Refusal("api.store=hbase needs backend=hadoop, and hbase.host or `alsobought cluster up`.")
    from alsobought.stores.embedded import EmbeddedStore

    return EmbeddedStore(settings.home)
