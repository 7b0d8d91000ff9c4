"""One list in the making. It is offered items, best first, and takes those that the rules allow."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from alsobought.catalogue.products import Condition
from alsobought.generations.tables import POPULARITY, Table
from alsobought.serving.answers import Item
from alsobought.serving.rules import Policy
from alsobought.serving.shelf import Shelf
from alsobought.stores.reading import Entries, Snapshot

NO_NUMBER = -1


class Chosen(NamedTuple):
    id: str
    number: int
    row: int
    """Its row in the catalogue, if there is one."""
    score: float
    source: str
    cooccurrence: int


class Choice:
    def __init__(
        self, snapshot: Snapshot, policy: Policy, shelf: Shelf | None, *, length: int, unwanted: set[str]
    ) -> None:
        policy.check(has_catalogue=bool(shelf))
        self.snapshot, self.policy, self.shelf, self.length = snapshot, policy, shelf, length
        self.unwanted = unwanted
        self.hidden: set[int] = set()
        """The numbers of further items to leave out."""
        self.chosen: list[Chosen] = []
        self._limits = [
            (shelf.catalogue.column(header), most, Counter[int]()) for header, most in policy.limits if shelf
        ]

    @property
    def is_full(self) -> bool:
        return len(self.chosen) >= self.length

    def pin(self) -> None:
        if self.policy.pinned:
            self.take_ids(self.policy.pinned, source="pinned")

    def take_ids(self, ids: Iterable[str], *, source: str) -> None:
        for id in ids:
            row = self.shelf.catalogue.row(id) if self.shelf else 0
            if not self.is_full and len(self._allowed(np.array([row]))) and self._admits(id, row):
                self.chosen.append(Chosen(id, NO_NUMBER, row, 0.0, source, 0))

    def append(self, ids: Iterable[str], *, source: str) -> None:
        """Add the items that are still missing, whatever the rules say."""
        taken = {each.id for each in self.chosen}
        for id in dict.fromkeys(ids):
            if id not in taken:
                self.chosen.append(
                    Chosen(id, NO_NUMBER, self.shelf.catalogue.row(id) if self.shelf else 0, 0.0, source, 0)
                )

    def take(self, entries: Entries | None) -> None:
        """Take from one of the model's lists. An entry that no users back was borrowed by its name."""
        if entries and not self.is_full:
            rows = self.shelf.rows(entries) if self.shelf else None
            places = np.arange(len(entries.ids)) if rows is None else self._allowed(rows)
            self._take(entries, rows, places, scores=entries.columns["score"], source="cf")

    def take_ranking(self, table: Table, *, scored: bool, within: Condition | None = None) -> None:
        if self.is_full:
            return
        ranking, rows = self.snapshot.ranking(table), None
        places: np.ndarray | range = range(len(ranking.ids))
        if not places:
            return
        if self.shelf:
            rows, places = self.shelf.allowed_in_ranking(
                table.name,
                ranking,
                self.policy.conditions,
                within=within,
                show_missing=self.policy.show_missing,
            )
        scores = ranking.columns[next(iter(table.columns))] if scored else None
        self._take(
            ranking, rows, places, scores=scores, source="popular" if table == POPULARITY else table.name
        )

    def fill(self, like: str | None = None) -> None:
        """Fill up with the best-sellers of an item's category, from its narrowest level out, then the shop's."""
        if like and self.shelf and not self.is_full:
            levels = self.shelf.catalogue.label(self.shelf.catalogue.row(like))[1] or ""
            while levels.strip() and not self.is_full:
                self.take_ranking(POPULARITY, scored=False, within=Condition("category", "=", (levels,)))
                levels = levels[: max(0, *map(levels.rfind, ">/,;|"))]
        self.take_ranking(POPULARITY, scored=False)

    def item(self, chosen: Chosen) -> Item:
        item: Item = {"item_id": chosen.id, "score": chosen.score, "source": chosen.source}
        if self.shelf:
            item["name"], item["category"] = self.shelf.catalogue.label(chosen.row)
        return item

    def _allowed(self, rows: np.ndarray) -> np.ndarray:
        if not self.shelf:
            return np.arange(len(rows))
        return self.shelf.allowed(rows, self.policy.conditions, show_missing=self.policy.show_missing)

    def _take(
        self,
        entries: Entries,
        rows: np.ndarray | None,
        places: np.ndarray | range,
        *,
        scores: np.ndarray | None,
        source: str,
    ) -> None:
        if self.policy.boosts and self.shelf and rows is not None:
            factor = np.ones(len(rows), np.float32)
            for condition, boost in self.policy.boosts:
                factor[self.shelf.meets(rows, condition)] *= boost
            if scores is not None:
                scores = scores.astype(np.float32) * factor
                places = np.asarray(places)[np.argsort(-scores[places], kind="stable")]
        numbers, shared = entries.columns["number"], entries.columns.get("cooccurrence")
        personal = entries.columns.get("personal")
        for at in places.data if isinstance(places, np.ndarray) else places:
            number, row = numbers.item(at), 0 if rows is None else rows.item(at)
            if number not in self.hidden and self._admits(id := entries.ids[at], row):
                # By way of text, a float32 gets its shortest decimal, as in the exported tables.
                score = 0.0 if scores is None else float(str(scores[at]))
                users = 0 if shared is None else shared.item(at)
                is_borrowed = shared is not None and not users
                is_best_seller = personal is not None and not personal.item(at)
                origin = "content" if is_borrowed else "popular" if is_best_seller else source
                self.chosen.append(Chosen(id, number, row, score, origin, users))
                if len(self.chosen) >= self.length:
                    return

    def _admits(self, id: str, row: int) -> bool:
        """Tell whether an item may be added, and if so count it as added."""
        if id in self.unwanted or (self.policy.blocked and any(id in ids for ids in self.policy.blocked)):
            return False
        if self._limits:
            values = [(column, column.codes.item(row), most, seen) for column, most, seen in self._limits]
            if any(seen[code] >= most and column.texts[code] for column, code, most, seen in values):
                return False
            for _, code, _, seen in values:
                seen[code] += 1
        self.unwanted.add(id)
        return True
