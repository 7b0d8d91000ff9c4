"""Look-ups in the home's own generations, straight from their memory-mapped files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from alsobought.core.errors import Problem
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.generations.tables import CUSTOMER, ITEM, Ids, Table
from alsobought.generations.texts import LazyIds, Texts
from alsobought.stores.reading import RANKED_ITEMS, Entries, Unavailable, load_ranker
from alsobought_mr.records.tables import Lists

Fetch = Callable[[Generation], None]
"""This brings a generation's customers home from HDFS, when one of them is first looked up."""


class EmbeddedStore:
    remote = False

    def __init__(self, home: Path, *, fetch: Fetch | None = None) -> None:
        self.archive, self.fetch = Archive(home), fetch
        self._opened: dict[str | None, tuple[list[str], list, EmbeddedSnapshot]] = {}

    def snapshot(self, generation: str | None = None) -> "EmbeddedSnapshot":
        """A snapshot is opened again when the register changes, or the manifest, which `forget` replaces."""
        if opened := self._opened.get(generation):
            watched, stamps, snapshot = opened
            if list(map(_stamp, watched)) == stamps:
                return snapshot
        self._opened = {None: live} if (live := self._opened.get(None)) else {}
        home = self.archive.home
        while True:
            before = _stamp(str(home.register))
            id = self.archive.get(generation).id if generation else self.archive.register().live
            if not id:
                raise Unavailable(
                    f"There is no generation in {home.path}. Build one with `alsobought run LOGS`."
                )
            watched = [str(home.register), str(home.generations / id / "manifest.json")]
            stamps = [before, _stamp(watched[1])]
            try:
                snapshot = EmbeddedSnapshot(Generation(home.generations / id), fetch=self.fetch)
            except (Problem, OSError, KeyError, ValueError) as error:
                if opened and not generation and opened[2].id != id and _stamp(opened[0][1]) == opened[1][1]:
                    return opened[2]  # The pointer was copied to this host before its generation.
                if list(map(_stamp, watched)) == stamps:
                    cause = (
                        str(error).rstrip(".")
                        if (home.generations / id).exists()
                        else f"{home.generations / id} is gone"
                    )
                    raise Unavailable(
                        f"Cannot read generation {id}: {cause}. "
                        "Go back with `alsobought rollback`, or build another with `alsobought run`."
                    ) from error
            else:
                self._opened[generation] = watched, stamps, snapshot
                return snapshot


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 (Every look-up comes here, and a Path is slower.)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


class EmbeddedSnapshot:
    """Every file is mapped at the start, so a snapshot can still be read after its generation has been removed."""

    def __init__(self, generation: Generation, *, fetch: Fetch | None = None) -> None:
        self.id, self.parameters = generation.id, generation.manifest.model
        self._path, self._fetch, self._has_customers = generation.path, fetch, generation.has_customers
        generation = generation.at_home()
        dictionaries = {key.dictionary: generation.dictionary(key.dictionary) for key in (ITEM, CUSTOMER)}
        self.texts = {name: Texts.mapped(each.file) for name, each in dictionaries.items()}
        self.numbers = {name: each.columns["number"] for name, each in dictionaries.items()}
        self.id_of = self.texts[ITEM.dictionary].by_number(dictionaries[ITEM.dictionary].columns["position"])
        published = [table for table in generation.tables if table.published]
        self.lists = {table.name: generation.lists(table) for table in published if table.entry}
        generation.verify()
        stored = generation.ranker()
        self.ranker = cache(lambda: load_ranker(*stored) if stored else None)
        self.rankings = {
            table.name: self.items(
                {name: each[:RANKED_ITEMS] for name, each in generation.ranking(table).items()}
            )
            for table in published
            if not table.entry
        }

    def rows(self, key: Ids, ids: Sequence[str]) -> "list[EmbeddedRow | None]":
        if not self._has_customers and key == CUSTOMER:
            return self._with_customers.rows(key, ids)
        places, numbers = map(self.texts[key.dictionary].find, ids), self.numbers[key.dictionary]
        return [None if at is None else EmbeddedRow(self, numbers.item(at)) for at in places]

    def item_lists(self, table: Table, ids: Sequence[str]) -> list[Entries | None]:
        return [row.entries(table) if row else None for row in self.rows(ITEM, ids)]

    def ranking(self, table: Table) -> Entries:
        return self.rankings[table.name]

    def whole(self, table: Table) -> tuple[Lists, Callable[[int], str]]:
        if not self._has_customers and table.key == CUSTOMER:
            return self._with_customers.whole(table)
        return self.lists[table.name], self.id_of

    @cached_property
    def _with_customers(self) -> "EmbeddedSnapshot":
        generation = Generation(self._path)
        if self._fetch:
            self._fetch(generation)
        generation.check_whole(CUSTOMER.dictionary)
        return EmbeddedSnapshot(generation)

    def items(self, columns: dict[str, np.ndarray]) -> Entries:
        return Entries(LazyIds(columns["number"], self.id_of), columns)


@dataclass(slots=True)
class EmbeddedRow:
    snapshot: EmbeddedSnapshot
    number: int

    def entries(self, table: Table) -> Entries | None:
        lists = self.snapshot.lists.get(table.name)
        if not lists or not (size := lists.size.item(self.number)):
            return None
        start = lists.start.item(self.number)
        return self.snapshot.items(
            {name: column[start : start + size] for name, column in lists.columns.items()}
        )
