"""Load generations into HBase, switch between them and remove them.

A generation's record is written before its lists, and gets `cf:model` only after them. So a load
that died is known, and is never served. Nothing has a TTL: that would run from the time of
writing, and empty the shelves after a failed night.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from alsobought.core.errors import Problem
from alsobought.generations.generation import Generation
from alsobought.settings import Settings
from alsobought.stores import Entries
from alsobought.stores.embedded import Tables
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.gateway import Gateway
from alsobought.stores.hbase.reader import TRUST_SECONDS, HBaseStore, Rows

TIMEOUT_SECONDS = 600
BATCH_ROWS, BATCH_BYTES = 2_000, 2_000_000
PAGE_ITEMS = 10_000
SAMPLE = 200
TABLES = (rows.ITEMS, rows.USERS, rows.GENERATIONS, rows.POINTER)
FAMILY = {"max_versions": 1, "block_cache_enabled": True, "bloom_filter_type": "ROW"}
KEYS_ONLY = "FirstKeyOnlyFilter() AND KeyOnlyFilter()"


class HBase:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.gateway = settings, Gateway(settings, TIMEOUT_SECONDS)

    def missing_tables(self) -> list[str]:
        present = self.gateway.call(lambda connection: connection.tables())
        names = (self.settings.hbase.prefix + table for table in TABLES)
        return [name for name in names if name.encode() not in present]

    def create_tables(self) -> None:
        """Tables that the site has made itself, pre-split or compressed, are used as they are."""
        for name in self.missing_tables():
            self.gateway.call(lambda connection, name=name: connection.create_table(name, {"cf": FAMILY}))  # type: ignore[misc]

    def live(self) -> str | None:
        pointer = self.gateway.on(rows.POINTER, lambda table: table.row(rows.LIVE))
        return pointer[b"cf:generation"].decode() if pointer else None

    def generations(self) -> dict[str, float]:
        """Every generation, whole or not, and when it was replaced; 0 if it never was."""
        columns = [b"cf:format", b"cf:replaced"]
        records = self.gateway.on(rows.GENERATIONS, lambda table: list(table.scan(columns=columns)))
        return {id.decode(): float(cells.get(b"cf:replaced", 0)) for id, cells in records}

    def has(self, id: str) -> bool:
        return bool(self.gateway.on(rows.GENERATIONS, lambda table: table.row(id, [b"cf:model"])))

    def load(self, generation: Generation) -> dict[str, int | float]:
        self._record(generation.id, {b"cf:format": str(rows.FORMAT).encode()})
        counts: dict[str, int | float] = {}
        for table in (rows.ITEMS, rows.USERS):
            batches = (cut for batch in rows.encode(generation, table) for cut in _cut(batch))
            counts[table] = self._together(table, _put, batches)
        ranking = Tables(generation).popular()
        ids, users = list(ranking.ids), ranking.columns["users"].tolist()
        for at in range(0, len(ids), PAGE_ITEMS):
            page = {"id": ids[at : at + PAGE_ITEMS], "users": users[at : at + PAGE_ITEMS]}
            self._record(
                generation.id, {b"cf:popular%09d" % at: json.dumps(page, ensure_ascii=False).encode()}
            )
        self._record(generation.id, {b"cf:model": json.dumps(generation.manifest.model).encode()})
        return counts

    def verify(self, generation: Generation) -> None:
        """HBase has acknowledged every write. Read an even sample back, as the API would."""
        store = HBaseStore(self.settings)
        store.gateway = self.gateway
        here, there = Tables(generation), Rows(store, generation.id, {})
        items, users = (_sample(each.texts) for each in (here.items, here.users))

        def read(snapshot: Tables | Rows) -> list:
            customers = [each.recommendations if each else None for each in snapshot.customers(users)]
            return [_plain(entries) for entries in (*snapshot.neighbours(items), *customers)]

        if read(here) != read(there):
            self._unvouch(generation.id)
            raise Problem(
                f"HBase does not return generation {generation.id} as written. A retry loads it again."
            )

    def switch(self, id: str) -> None:
        """On return, every reader's next answer is from this generation."""
        if (before := self.live()) and before != id:
            self._record(before, {b"cf:replaced": str(time.time()).encode()})
        self.gateway.on(rows.POINTER, lambda table: table.put(rows.LIVE, {b"cf:generation": id.encode()}))
        time.sleep(TRUST_SECONDS)

    def remove(self, id: str) -> int:
        """The keys come from a scan, so this also clears a load that died."""
        self._unvouch(id)
        theirs = f"RowFilter(=, 'substring:{id}') AND {KEYS_ONLY}"
        removed = 0
        for table in (rows.ITEMS, rows.USERS):
            batches = (
                [k for k in keys if k.endswith(rows.key("", id))] for keys in self._keys(table, theirs)
            )
            removed += self._together(table, _delete, batches)
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id))
        return removed

    def forget(self, users: Sequence[str]) -> None:
        keys = [rows.key(user, id) for id in self.generations() for user in users]
        self._together(
            rows.USERS, _delete, (keys[at : at + BATCH_ROWS] for at in range(0, len(keys), BATCH_ROWS))
        )

    def _record(self, id: str, cells: rows.Cells) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.put(id, cells))

    def _unvouch(self, id: str) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id, [b"cf:model"]))

    def _keys(self, table: str, filter: str) -> Iterator[list[bytes]]:
        """A short scan for each batch, so that no scanner has to outlive a slow delete."""
        start = b""

        def scan(opened: Any) -> list[bytes]:
            found = opened.scan(start, filter=filter, limit=BATCH_ROWS, batch_size=BATCH_ROWS)
            return [key for key, _ in found]

        while keys := self.gateway.on(table, scan):
            yield keys
            start = keys[-1] + b"\0"

    def _together(self, table: str, write: Callable[[Any, list], None], batches: Iterable[list]) -> int:
        """Send batches over several connections, with only a few in memory. Returns the number of rows."""
        writers, count = self.settings.hbase.writers, 0
        pending: set[Future] = set()

        def send(batch: list) -> None:
            self.gateway.on(table, lambda opened: write(opened, batch))

        with ThreadPoolExecutor(writers) as pool:
            for batch in batches:
                if len(pending) > 2 * writers:
                    done, pending = wait(pending, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
                pending.add(pool.submit(send, batch))
                count += len(batch)
            for future in pending:
                future.result()
        return count


def _cut(batch: list[rows.Row]) -> Iterator[list[rows.Row]]:
    size = sum(len(cell) for _, cells in batch for cell in cells.values())
    step = max(1, min(BATCH_ROWS, len(batch) * BATCH_BYTES // size))
    return (batch[at : at + step] for at in range(0, len(batch), step))


def _put(table: Any, some: list[rows.Row]) -> None:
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


def _plain(entries: Entries | None) -> list:
    return list(zip(entries.ids, entries.columns["score"].tolist(), strict=True)) if entries else []
