"""Reading generations from HBase. It needs nothing in the home, so an API host can be any machine."""

import json
import threading
import time
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.stores import Customer, Entries, Unavailable
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.gateway import Gateway

TRUST_SECONDS = 0.25
"""How long a reader goes by what it last learned: which generation is live, or that HBase is down."""


class HBaseStore:
    remote = True

    def __init__(self, settings: Settings) -> None:
        self.gateway = Gateway(settings, settings.hbase.timeout)
        self.cached_lists = settings.hbase.cached_lists
        self._opened: dict[str | None, tuple[float, Rows]] = {}
        self._failure = 0.0, ""

    def snapshot(self, generation: str | None = None) -> "Rows":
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
            opened = Rows(self, id, json.loads(record[b"cf:model"]))
        self._opened[generation] = asked + TRUST_SECONDS, opened
        return opened

    def _live(self) -> str:
        [pointer] = self.get(rows.POINTER, [rows.LIVE])
        if not pointer:
            raise self.gateway.empty()
        return pointer[b"cf:generation"].decode()

    def get(self, table: str, keys: list[bytes], columns: list[bytes] | None = None) -> list[rows.Cells]:
        """One call for all the keys. Just after a failure it fails at once, so that no queue builds up."""
        until, message = self._failure
        if time.monotonic() < until:
            raise Unavailable(message)
        try:
            found = dict(self.gateway.on(table, lambda opened: opened.rows(keys, columns))) if keys else {}
        except Unavailable as failure:
            self._failure = time.monotonic() + TRUST_SECONDS, str(failure)
            raise
        return [found.get(key, {}) for key in keys]


class Rows:
    """A snapshot. Item lists never change, so they are cached; `forget` may remove a user's at any time."""

    def __init__(self, store: HBaseStore, id: str, model: dict) -> None:
        self.store, self.id, self.model = store, id, model
        self._cache: LRUCache[str, Entries | None] = LRUCache(store.cached_lists)
        self._lock = threading.Lock()
        self._ranking: Entries | None = None

    def neighbours(self, items: Sequence[str]) -> list[Entries | None]:
        with self._lock:
            found = {item: self._cache[item] for item in items if item in self._cache}
        missing = [item for item in items if item not in found]
        for item, cells in zip(missing, self._get(rows.ITEMS, missing), strict=True):
            found[item] = rows.neighbours(cells) if cells else None
        if missing and self._cache.maxsize:
            with self._lock:
                self._cache.update(found)
        return [found[item] for item in items]

    def customers(self, users: Sequence[str]) -> list[Customer | None]:
        return [rows.customer(cells) if cells else None for cells in self._get(rows.USERS, users)]

    def popular(self) -> Entries:
        if not self._ranking:
            [record] = self.store.get(rows.GENERATIONS, [self.id.encode()])
            pages = [json.loads(record[name]) for name in sorted(record) if name.startswith(b"cf:popular")]
            ids, users = ([each for page in pages for each in page[name]] for name in ("id", "users"))
            self._ranking = Entries(ids, {"number": np.arange(len(ids)), "users": np.array(users)})
        return self._ranking

    def _get(self, table: str, ids: Sequence[str]) -> list[rows.Cells]:
        return self.store.get(table, [rows.key(id, self.id) for id in ids])
