"""The ranker: sources find about 100 candidates for a user, and small trees put them in order.

The nightly lists, the backtest and the API all go through `candidates` and `Trees.order`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from alsobought_mr.events import BUY
from alsobought_mr.kernels import ranking
from alsobought_mr.ranking import linear
from alsobought_mr.ranking.features import Candidates
from alsobought_mr.ranking.items import Items
from alsobought_mr.ranking.profiles import Profiles
from alsobought_mr.ranking.sources import Batch, Sources
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Lists

USERS, VISITS, BUY_AGAIN = "users", "visits", "buy-again"
"""Each of these kinds of query may have trees of its own."""
BATCH_USERS = 500


def candidates(
    kind: str, profiles: Profiles, *, lists: Lists, items: Items, sources: Sources, top_n: int
) -> Iterator[Candidates]:
    """Yield the candidates of a few users at a time, whose features then stay in the processor's cache."""
    for first in range(0, len(profiles), BATCH_USERS):
        some = profiles.only(slice(first, first + BATCH_USERS)) if len(profiles) > BATCH_USERS else profiles
        own = some.behaviour == BUY if kind == BUY_AGAIN else ~some.hidden
        yield Candidates(
            Batch(profiles=some, lists=lists, items=items, sources=sources, top_n=top_n), own=own
        )


@dataclass(frozen=True, kw_only=True)
class Trees:
    """A blend of features, or complete binary trees. Each tree has a row, with its nodes level by level."""

    sources: Sources
    features: list[str]
    """The first is always `votes`."""
    blend: np.ndarray
    """Each feature's weight."""
    split: np.ndarray
    """The feature that each node tests, as a position in `features`."""
    threshold: np.ndarray
    leaf: np.ndarray

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        blend = plain.get("blend", {})
        features = ["votes", *sorted(set(blend).union(*plain["split"]) - {"votes"})]
        split = [[features.index(name) for name in tree] for tree in plain["split"]]
        return cls(
            sources=plain["sources"],
            features=features,
            blend=np.array([blend.get(name, 0) for name in features], np.float32),
            split=np.array(split, np.int32).reshape(-1, ranking.NODES),
            threshold=np.array(plain["threshold"], np.float32).reshape(-1, ranking.NODES),
            leaf=np.array(plain["leaf"], np.float32).reshape(-1, ranking.NODES + 1),
        )

    def odds(self, features: np.ndarray) -> np.ndarray:
        """The blend and the trees only correct the votes, so that with little to learn from they keep near them."""
        total = ranking.tree_sums(features, self.blend, self.split, self.threshold, self.leaf)
        return np.sqrt(features[0] + 0.05) * np.exp(total, dtype=np.float64)

    def order(self, found: Candidates, *, length: int) -> Arrays:
        """Return the `size` of each user's list, and its entries' `number` and `score`, and which are `personal`."""
        odds = self.odds(found.features(self.features))
        size, number, score, personal = ranking.best_first(
            found.bounds, found.number, found.is_personal, odds, length
        )
        return {"size": size, "number": number, "score": score, "personal": personal}


@dataclass(frozen=True, kw_only=True)
class Ranker:
    trees: dict[str, Trees]
    items: Items
    ids: dict[int, str] = field(default_factory=dict)
    """The ids of the items that sources offer without a neighbour list, which a remote store could not name."""

    @classmethod
    def of(cls, document: dict[str, Any], rows: np.ndarray) -> Self:
        """Read what `models/rankers.py` wrote: a document, and the bytes of the items' rows."""
        trees, best_sellers, model = document["trees"], document["best_sellers"], document["linear"]
        rows = rows.view([tuple(column) for column in document["row"]])
        items = Items(
            rows=rows,
            best_sellers=np.array([*best_sellers.values()], np.int32),
            linear=linear.lists_of(model, numbers=np.array(model["numbers"], np.int32), items=len(rows)),
        )
        ids = {number: id for id, number in best_sellers.items()}
        ids.update(zip(model["numbers"], model["ids"], strict=True))
        return cls(trees={kind: Trees.of(plain) for kind, plain in trees.items()}, items=items, ids=ids)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls.of(json.loads((folder / "ranker.json").read_bytes()), arrays.load(folder)["traits"])

    def rank(self, kind: str, profiles: Profiles, lists: Lists, *, top_n: int, length: int) -> Arrays:
        """Return the best `length` candidates of each user, as `Trees.order` does."""
        trees = self.trees[kind]
        batches = candidates(
            kind, profiles, lists=lists, items=self.items, sources=trees.sources, top_n=top_n
        )
        parts = [trees.order(found, length=length) for found in batches]
        return parts[0] if len(parts) == 1 else arrays.joined(parts)
