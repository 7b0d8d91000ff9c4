"""Load generations into HBase, switch between them and remove them.

A generation's record is written before its lists, and gets `cf:model` only after them. So a load
that died is known, and is never served. Nothing has a TTL: that would run from the time of
writing, and empty the shelves after a failed night.
"""

import datetime as dt
import json
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from alsobought.backends import Counters
from alsobought.core.errors import Problem
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought.stores.hbase import phoenix, rows, splitting
from alsobought.stores.hbase.gateway import Gateway
from alsobought.stores.hbase.reader import TRUST_SECONDS, HBaseSnapshot, HBaseStore
from alsobought.stores.reading import Snapshot
from alsobought.stores.target import Target

GRACE_SECONDS = 3
"""Answers begun just before a switch get this long. Unlike mapped files, HBase's rows vanish under a reader."""
TIMEOUT_SECONDS = 600
BATCH_ROWS, BATCH_BYTES = 2_000, 1_500_000
"""A framed gateway takes at most 2 MiB in a call."""
CELL_OVERHEAD = 16
SAMPLE = 200
TABLES = (rows.ITEMS, rows.USERS, rows.GENERATIONS, rows.POINTER)
FAMILY = {"max_versions": 1, "block_cache_enabled": True, "bloom_filter_type": "ROW"}
KEYS_ONLY = "FirstKeyOnlyFilter() AND KeyOnlyFilter()"


class HBase(Target):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.gateway = Gateway(settings, TIMEOUT_SECONDS)

    def stage(self, generation: Generation) -> Counters:
        """A generation that is too old to go live is loaded only if a rollback asks for it."""
        archive = Archive(self.settings.home)
        with archive.home.locked(Lock.GENERATIONS):
            self.create_tables(generation)
            phoenix.create_views(self.settings)
        too_old = generation.id < (archive.register().live or "")
        return {} if too_old or self.has(generation.id) else self.load(generation)

    def missing_tables(self) -> list[str]:
        present = self.gateway.call(lambda connection: connection.tables())
        names = (self.settings.hbase.prefix + table for table in TABLES)
        return [name for name in names if name.encode() not in present]

    def create_tables(self, generation: Generation) -> None:
        """Tables that the site has made itself, pre-split or compressed, are used as they are."""
        if not (missing := self.missing_tables()):
            return
        texts, prefix = EmbeddedSnapshot(generation).texts, self.settings.hbase.prefix
        samples = {prefix + name: _sample(texts[key.dictionary]) for key, name in rows.HBASE_TABLES.items()}
        splitting.create_split(self.settings, {name: ids for name, ids in samples.items() if name in missing})
        for name in self.missing_tables():
            self.gateway.call(lambda connection, name=name: connection.create_table(name, {"cf": FAMILY}))  # type: ignore[misc]

    def live(self) -> str | None:
        pointer = self.gateway.on(rows.POINTER, lambda table: table.row(rows.LIVE))
        return pointer[b"cf:generation"].decode() if pointer else None

    def generations(self) -> set[str]:
        records = self.gateway.on(rows.GENERATIONS, lambda table: list(table.scan(columns=[b"cf:format"])))
        return {id.decode() for id, _ in records}

    def has(self, id: str) -> bool:
        return bool(self.gateway.on(rows.GENERATIONS, lambda table: table.row(id, [b"cf:model"])))

    def load(self, generation: Generation) -> Counters:
        self._record(generation.id, {b"cf:format": str(rows.FORMAT).encode()})
        counts: Counters = {}
        for key, name in rows.HBASE_TABLES.items():
            batches = (some for batch in rows.encode(generation, key) for some in _split(batch))
            counts[name] = self._send_batches(name, _put, batches)
        for table in generation.tables:
            for page in () if table.entry else rows.pages(generation, table):
                self._record(generation.id, page)
        if ranker := generation.ranker():
            for page in rows.ranker_pages(*ranker):
                self._record(rows.ranker_key(generation.id), page)
        self._record(generation.id, {b"cf:model": json.dumps(vars(generation.manifest.model)).encode()})
        return counts

    def verify(self, generation: Generation) -> None:
        """HBase has acknowledged every write, so reading an even sample back is enough."""
        self.create_tables(generation)
        if not self.has(generation.id):
            self.load(generation)
        store = HBaseStore(self.settings)
        store.gateway = self.gateway
        here = EmbeddedSnapshot(generation)
        samples = {key: _sample(here.texts[key.dictionary]) for key in rows.HBASE_TABLES}

        def read(snapshot: Snapshot) -> list[list[str]]:
            return [
                list(entries.ids) if row and (entries := row.entries(table)) else []
                for key, ids in samples.items()
                for row in snapshot.rows(key, ids)
                for table in generation.tables
                if table.key == key and table.entry
            ]

        if read(here) != read(HBaseSnapshot(store, generation.id, here.parameters)):
            self._mark_incomplete(generation.id)
            raise Problem(
                f"HBase does not return generation {generation.id} as written. A retry loads it again."
            )

    def switch(self, live: Generation, days: Collection[dt.date]) -> Counters:
        """When this returns, every reader's next answer is from that generation."""
        if not self.has(live.id):
            self.verify(live)
        if (before := self.live()) and before != live.id:
            self._record(before, {b"cf:replaced": str(time.time()).encode()})
        pointer = {b"cf:generation": live.id.encode()}
        self.gateway.on(rows.POINTER, lambda table: table.put(rows.LIVE, pointer))
        time.sleep(TRUST_SECONDS)
        return {}

    def remove(self, ids: Collection[str]) -> Counters:
        return {"hbase_rows_removed": sum(map(self._remove, ids))}

    def _remove(self, id: str) -> int:
        """Delete a generation's rows. The keys come from a scan, so this also clears a load that died."""
        record = self.gateway.on(rows.GENERATIONS, lambda table: table.row(id, [b"cf:replaced"]))
        since_replaced = max(0, time.time() - float(record.get(b"cf:replaced", 0)))
        time.sleep(max(0, GRACE_SECONDS - since_replaced))
        self._mark_incomplete(id)
        row_filter = f"RowFilter(=, 'substring:{id}') AND {KEYS_ONLY}"
        removed = 0
        for table in rows.HBASE_TABLES.values():
            batches = (
                [k for k in keys if k.endswith(rows.key("", id))] for keys in self._keys(table, row_filter)
            )
            removed += self._send_batches(table, _delete, batches)
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(rows.ranker_key(id)))
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id))
        return removed

    def forget(self, users: Collection[str]) -> None:
        if self.missing_tables():
            return
        keys = [rows.key(user, id) for id in self.generations() for user in users]
        batches = (keys[at : at + BATCH_ROWS] for at in range(0, len(keys), BATCH_ROWS))
        self._send_batches(rows.USERS, _delete, batches)

    def _record(self, id: str, cells: rows.Cells) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.put(id, cells))

    def _mark_incomplete(self, id: str) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id, [b"cf:model"]))

    def _keys(self, table: str, filter: str) -> Iterator[list[bytes]]:
        """Each batch is a short scan of its own, so that no scanner has to outlive a slow delete."""
        start = b""

        def scan(opened: Any) -> list[bytes]:
            found = opened.scan(start, filter=filter, limit=BATCH_ROWS, batch_size=BATCH_ROWS)
            return [key for key, _ in found]

        while keys := self.gateway.on(table, scan):
            yield keys
            start = keys[-1] + b"\0"

    def _send_batches(self, table: str, write: Callable[[Any, list], None], batches: Iterable[list]) -> int:
        """Send batches over several connections, with only a few in memory. Return the number of rows."""
        writers, count = self.settings.hbase.writers, 0
        pending: deque[Future] = deque()

        def send(batch: list) -> None:
            self.gateway.on(table, lambda opened: write(opened, batch))

        with ThreadPoolExecutor(writers) as pool:
            for batch in batches:
                if len(pending) > 2 * writers:
                    pending.popleft().result()
                pending.append(pool.submit(send, batch))
                count += len(batch)
            for future in pending:
                future.result()
        return count


def _split(batch: list[rows.Put]) -> Iterator[list[rows.Put]]:
    some: list[rows.Put] = []
    size = 0
    for key, cells in batch:
        own = len(key) + sum(len(name) + len(cell) + CELL_OVERHEAD for name, cell in cells.items())
        if some and (size + own > BATCH_BYTES or len(some) == BATCH_ROWS):
            yield some
            some, size = [], 0
        some.append((key, cells))
        size += own
    if some:
        yield some


def _put(table: Any, some: list[rows.Put]) -> None:
    with table.batch() as batch:
        for key, cells in some:
            batch.put(key, cells)


def _delete(table: Any, keys: list[bytes]) -> None:
    with table.batch() as batch:
        for key in keys:
            batch.delete(key, [b"cf"])


def _sample(texts: Any) -> list[str]:
    count = len(texts.places)
    return [texts[at] for at in np.linspace(0, count - 1, min(count, SAMPLE), dtype=int)]
