"""Reading generations from HBase. It needs nothing in the home, so an API host can be any machine."""

import json
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cachetools import LRUCache

from alsobought.core.errors import Refusal
from alsobought.generations.tables import ITEM, Ids, Table
from alsobought.settings import Settings
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.gateway import Gateway
from alsobought.stores.hbase.rows import HBaseRow, StoredList
from alsobought.stores.reading import Entries, Unavailable, load_ranker
from alsobought_mr.hbase.cells import Cells
from alsobought_mr.model.parameters import Parameters

if TYPE_CHECKING:
    from alsobought_mr.ranking.ranker import Ranker

TRUST_SECONDS = 0.25
"""For so long, a reader goes by what it last learned: which generation is live, or that HBase is down."""


class HBaseStore:
    remote = True

    def __init__(self, settings: Settings) -> None:
        self.gateway = Gateway(settings, settings.hbase.timeout)
        self.cached_lists, self._collects = settings.hbase.cached_lists, False
        self._opened: dict[str | None, tuple[float, HBaseSnapshot]] = {}
        self._failure: tuple[float, str, object] = 0.0, "", None
        """Until when, with which message, and for which call if not for all."""

    def snapshot(self, generation: str | None = None) -> "HBaseSnapshot":
        asked = time.monotonic()
        until, opened = self._opened.get(generation, (0, None))
        if opened and asked < until:
            return opened
        id = generation or self._live()
        [record] = self.get(rows.GENERATIONS, [id.encode()], [b"cf:format", b"cf:model"])
        if b"cf:model" not in record:
            if generation:
                raise Refusal(f"There is no generation {id!r} in HBase. `alsobought generations` lists them.")
            raise Unavailable(
                f"Generation {id} is not whole in HBase. Run `alsobought rollback {id}` to load it."
            )
        if int(record[b"cf:format"]) > rows.FORMAT:
            raise Unavailable(f"Generation {id} in HBase is from a newer alsobought. Upgrade this one.")
        if not opened or opened.id != id:
            opened = HBaseSnapshot(self, id, Parameters.of(json.loads(record[b"cf:model"])))
        self._opened[generation] = asked + TRUST_SECONDS, opened
        return opened

    def _live(self) -> str:
        [pointer] = self.get(rows.POINTER, [rows.LIVE])
        if not pointer:
            raise self.gateway.empty()
        self._collects = rows.COLLECTS in pointer
        return pointer[b"cf:generation"].decode()

    def collects(self) -> bool:
        """Tell whether any API host has written to the journal in HBase."""
        self.snapshot()
        return self._collects

    def get(self, table: str, keys: list[bytes], columns: list[bytes] | None = None) -> list[Cells]:
        """Read all the keys in one call. Just after a failure it fails at once, so that no queue builds up."""
        until, message, lost = self._failure
        if time.monotonic() < until and (lost is None or lost == (table, keys)):
            raise Unavailable(message)
        try:
            found = dict(self.gateway.on(table, lambda opened: opened.rows(keys, columns))) if keys else {}
        except Unavailable as failure:
            # If the pointer can still be read, only the region of some of these keys is away.
            lost = (table, keys) if table != rows.POINTER and self._live() else None
            self._failure = time.monotonic() + TRUST_SECONDS, str(failure), lost
            raise
        return [found.get(key, {}) for key in keys]


class HBaseSnapshot:
    """Items' lists never change, so they are cached. A user's are not, since `forget` may remove them at any time."""

    def __init__(self, store: HBaseStore, id: str, parameters: Parameters) -> None:
        self.store, self.id, self.parameters = store, id, parameters
        self._cache: LRUCache[tuple[str, str], StoredList | None] = LRUCache(store.cached_lists)
        self._lock = threading.Lock()
        self._rankings: dict[str, Entries] = {}
        self._ranker: Ranker | None = None

    def rows(self, key: Ids, ids: Sequence[str]) -> list[HBaseRow | None]:
        return [HBaseRow(cells) if cells else None for cells in self._cells(key, ids)]

    def item_lists(self, table: Table, ids: Sequence[str]) -> list[Entries | None]:
        with self._lock:
            found = {id: self._cache[table.name, id] for id in ids if (table.name, id) in self._cache}
        missing = [id for id in ids if id not in found]
        for id, cells in zip(missing, self._cells(ITEM, missing, rows.item_cells(table)), strict=True):
            found[id] = StoredList.of(cells, table) if cells else None
        if self._cache.maxsize:
            with self._lock:
                for id in missing:
                    self._cache[table.name, id] = found[id]
        return [stored.entries() if (stored := found[id]) else None for id in ids]

    def _cells(self, key: Ids, ids: Sequence[str], names: list[bytes] | None = None) -> list[Cells]:
        return self.store.get(rows.HBASE_TABLES[key], [rows.key(id, self.id) for id in ids], names)

    def ranker(self) -> "Ranker | None":
        if self.parameters.ranker and not self._ranker:
            [record] = self.store.get(rows.GENERATIONS, [rows.ranker_key(self.id).encode()])
            if not record:
                raise Unavailable(f"Generation {self.id} has been removed from HBase.")
            self._ranker = load_ranker(*rows.ranker(record))
        return self._ranker

    def whole(self, table: Table) -> None:
        return None

    def ranking(self, table: Table) -> Entries:
        if table.name not in self._rankings:
            [record] = self.store.get(rows.GENERATIONS, [self.id.encode()])
            self._rankings[table.name] = rows.ranking(record, table)
        return self._rankings[table.name]
