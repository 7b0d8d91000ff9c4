"""The ranker: counting finds about a hundred candidates for a history, and small trees put them in order.

The nightly lists, the holdout and the API all go through `Ranker.rank`.
"""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from alsobought_mr.events import BUY
from alsobought_mr.kernels import ranking
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import entry_weights
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Lists

USERS, VISITS, BUY_AGAIN = "users", "visits", "buy-again"
"""Each of these kinds of question may have trees of its own."""
MOST_OWN, MOST_VOTED, MOST_RELAYED = 100, 50, 20
RELAYS = 10
"""So many of the best items by votes pass them on to their own neighbours."""
BATCH_USERS = 200


@dataclass(frozen=True, kw_only=True)
class Questions:
    """The histories that are asked about lie end to end, each with its newest entry first."""

    bounds: np.ndarray
    number: np.ndarray
    weight: np.ndarray
    hidden: np.ndarray
    visits_ago: np.ndarray
    days_ago: np.ndarray
    events: np.ndarray
    behaviour: np.ndarray

    @classmethod
    def of(cls, histories: Histories, *, items: np.ndarray, parameters: Parameters) -> Self:
        weight = np.zeros(len(items), np.float32)
        weight[histories.counted] = entry_weights(histories, parameters)
        return cls(
            bounds=histories.bounds,
            number=items,
            weight=weight,
            hidden=parameters.hides(histories.behaviour),
            visits_ago=weights.visits_ago(histories.time, histories.size),
            days_ago=((parameters.now - histories.time.clip(0, parameters.now)) / weights.DAY).astype(
                np.float32
            ),
            events=histories.events,
            behaviour=histories.behaviour,
        )

    def only(self, users: slice) -> Self:
        return replace(self, bounds=self.bounds[users.start : users.stop + 1])


def prior_odds(votes: np.ndarray) -> np.ndarray:
    """The trees only correct these odds, so that with little to learn from they keep near the tuned votes."""
    return np.sqrt(votes + np.float32(0.05))


@dataclass(frozen=True)
class Trees:
    """Complete binary trees of one depth. Each has a row in these matrices, with its nodes level by level."""

    feature: np.ndarray
    threshold: np.ndarray
    leaf: np.ndarray

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        feature = [[ranking.FEATURES.index(name) for name in tree] for tree in plain["feature"]]
        return cls(
            feature=np.array(feature, np.int32).reshape(len(feature), ranking.NODES),
            threshold=np.array(plain["threshold"], np.float32).reshape(len(feature), ranking.NODES),
            leaf=np.array(plain["leaf"], np.float32).reshape(len(feature), ranking.NODES + 1),
        )

    def order(self, found: Arrays, *, length: int) -> Arrays:
        """Return the `size` of each user's list, and its entries' `number` and `score`, and which are `personal`."""
        total = ranking.tree_sums(
            found["features"], len(found["number"]), self.feature, self.threshold, self.leaf
        )
        odds = prior_odds(found["features"][ranking.VOTES, : len(total)]) * np.exp(total, dtype=np.float64)
        best = ranking.best_first(found["size"], found["number"], found["personal"], odds, length)
        return dict(zip(("size", "number", "score", "personal"), best, strict=True))


@dataclass(frozen=True, kw_only=True)
class Ranker:
    trees: dict[str, Trees]
    traits: np.ndarray
    """Each item has a row of bytes: the kernel's TRAITS, and then its factors of taste."""
    best_sellers: np.ndarray
    best_seller_ids: dict[int, str] = field(default_factory=dict)
    _scratch: threading.local = field(default_factory=threading.local)

    @classmethod
    def of(cls, document: bytes, traits: np.ndarray) -> Self:
        trees, best_sellers = itemgetter("trees", "best_sellers")(json.loads(document))
        return cls(
            trees={kind: Trees.of(plain) for kind, plain in trees.items()},
            traits=traits.reshape(-1, ranking.ITEM_BYTES),
            best_sellers=np.array(list(best_sellers.values()), np.int32),
            best_seller_ids={number: id for id, number in best_sellers.items()},
        )

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls.of((folder / "ranker.json").read_bytes(), arrays.load(folder)["traits"])

    def candidates(self, kind: str, questions: Questions, lists: Lists, *, top_n: int) -> Iterator[Arrays]:
        """Yield the `size`, `number`, `personal` and `features` of the candidates, for a few users at a time."""
        facts = np.empty((len(questions.number), len(ranking.FACTS)), np.float32)
        for column, name in enumerate(ranking.FACTS):
            facts[:, column] = getattr(questions, name)
        if not vars(self._scratch):  # Each thread keeps its own, so that a request need not make them.
            self._scratch.row_of = np.zeros(len(self.traits), np.int32)
            self._scratch.sums = np.zeros((len(self.traits) + 1, len(ranking.SUMS)), np.float32)
        new = kind != BUY_AGAIN
        hidden = questions.hidden if new else questions.behaviour != BUY
        for first in range(0, len(questions.bounds) - 1, BATCH_USERS):
            found = ranking.candidates(
                bounds=questions.bounds[first : first + BATCH_USERS + 1],
                own=questions.number,
                weights=questions.weight,
                hidden=hidden,
                facts=facts.ravel(),
                start=lists.start,
                length=lists.size,
                listed=lists.columns["number"],
                votes=lists.votes,
                traits=self.traits.ravel(),
                best_sellers=self.best_sellers if new else self.best_sellers[:0],
                most_own=MOST_OWN,
                most_voted=max(MOST_VOTED, top_n) * new,
                relays=RELAYS,
                most_relayed=MOST_RELAYED,
                row_of=self._scratch.row_of,
                sums=self._scratch.sums,
            )
            yield dict(zip(("size", "number", "personal", "features"), found, strict=True))

    def rank(self, kind: str, questions: Questions, lists: Lists, *, top_n: int, length: int) -> Arrays:
        """Return the best `length` candidates of each question, as `Trees.order` does."""
        parts = [
            self.trees[kind].order(found, length=length)
            for found in self.candidates(kind, questions, lists, top_n=top_n)
        ]
        return arrays.joined(parts)
