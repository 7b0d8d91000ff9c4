"""Load generations into HBase, switch between them and remove them.

A generation's record is written before its lists, and gets `cf:model` only after them. So a load
that died is known, and is never served. Nothing has a TTL: that would run from the time of
writing, and empty the shelves after a failed night.
"""

import datetime as dt
import itertools
import json
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from alsobought.backends import Counters, storage_for
from alsobought.backends.jobs import Jobs, lent_or_own
from alsobought.backends.traffic import TRAFFIC
from alsobought.core.errors import Problem
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.generations.tables import CUSTOMER, ITEM, NEIGHBOURS
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought.stores.hbase import phoenix, rows, splitting
from alsobought.stores.hbase.gateway import Gateway
from alsobought.stores.hbase.journal import HBaseJournal
from alsobought.stores.hbase.reader import TRUST_SECONDS, HBaseSnapshot, HBaseStore
from alsobought.stores.lists import lists_of, over_lists, size_of
from alsobought.stores.reading import Snapshot
from alsobought.stores.target import Target
from alsobought_mr.hbase.cells import Cells
from alsobought_mr.hbase.writing import Writer
from alsobought_mr.records.streaming import shard_key

GRACE_SECONDS = 3
"""Answers begun just before a switch get this long. Unlike mapped files, HBase's rows vanish under a reader."""
TIMEOUT_SECONDS = 600
SAMPLE = 200
WARM_ROWS = {ITEM: 60_000, CUSTOMER: 30_000}
WARM_BATCH = 16
TABLES = (rows.ITEMS, rows.USERS, rows.GENERATIONS, rows.POINTER)
FAMILY = {"max_versions": 1, "block_cache_enabled": True, "bloom_filter_type": "ROW"}
CLIENTS = (
    "happybase",
    "ijson",
    "importlib-resources",
    "kerberos",
    "ply",
    "pure-sasl",
    "pyhive",
    "six",
    "thriftpy2",
)
"""Tasks need these packages to reach the gateway."""


class HBase(Target):
    def __init__(self, settings: Settings, jobs: Jobs | None = None) -> None:
        super().__init__(settings)
        self.gateway = Gateway(settings, TIMEOUT_SECONDS)
        self.writer = Writer(self.gateway, threads=settings.hbase.writers, count_bytes=TRAFFIC.add)
        self.jobs = jobs

    def stage(self, generation: Generation) -> Counters:
        """A generation that is too old to go live is loaded only if a rollback asks for it."""
        archive = Archive(self.settings.home)
        with archive.home.locked(Lock.GENERATIONS):
            self.create_tables(generation)
            phoenix.create_views(self.settings)
        too_old = generation.id < (archive.register().live or "")
        if too_old or self.has(generation.id):
            return {}
        counts = self.load(generation)
        self._warm_up(generation)
        return counts

    def _warm_up(self, generation: Generation) -> None:
        """Read the most popular items and some customers as the API will, so that no shopper meets a cold HBase.

        This fills its block cache, and has a server that was just started compile its code for reading.
        """
        at_home = generation.at_home()

        def read(table: str, cells: list[bytes] | None, keys: list[bytes]) -> int:
            found = self.gateway.on(table, lambda opened: opened.rows(keys, cells))
            return sum(len(cell) for _, row in found for cell in row.values())

        with ThreadPoolExecutor(self.settings.hbase.writers) as pool:
            for key, cells in {CUSTOMER: None, ITEM: rows.item_cells(NEIGHBOURS)}.items():
                dictionary = at_home.dictionary(key.dictionary)
                ids = dictionary.text(np.sort(dictionary.columns["number"])[: WARM_ROWS[key]])
                keys = [rows.key(id, generation.id) for id in ids]
                batches = (keys[at : at + WARM_BATCH] for at in range(0, len(keys), WARM_BATCH))
                TRAFFIC.add(sum(pool.map(partial(read, rows.HBASE_TABLES[key], cells), batches)))

    def missing_tables(self) -> list[str]:
        present = self.gateway.call(lambda connection: connection.tables())
        names = (self.settings.hbase.prefix + table for table in TABLES)
        return [name for name in names if name.encode() not in present]

    def create_tables(self, generation: Generation) -> None:
        """Tables that the site has made itself, pre-split or compressed, are used as they are."""
        if not (missing := self.missing_tables()):
            return
        texts, prefix = EmbeddedSnapshot(generation.at_home()).texts, self.settings.hbase.prefix
        samples = {prefix + name: _sample(texts[key.dictionary]) for key, name in rows.HBASE_TABLES.items()}
        splitting.create_split(self.settings, {name: ids for name, ids in samples.items() if name in missing})
        with ThreadPoolExecutor(len(TABLES)) as pool:  # HBase takes over a second for each.
            list(pool.map(self._create_table, self.missing_tables()))

    def _create_table(self, name: str) -> None:
        self.gateway.call(lambda connection: connection.create_table(name, {"cf": FAMILY}))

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
        counts = self._load_lists(generation)
        for table in generation.tables:
            for page in () if table.entry else rows.pages(generation, table):
                self._record(generation.id, page)
        if ranker := generation.ranker():
            for page in rows.ranker_pages(*ranker):
                self._record(rows.ranker_key(generation.id), page)
        self._record(generation.id, {b"cf:model": json.dumps(vars(generation.manifest.model)).encode()})
        return counts

    def _load_lists(self, generation: Generation) -> Counters:
        """Return the number of rows of each of HBase's tables."""
        keys = {
            key.column: {"table": name, "main": rows.MAIN_TABLES[key].name}
            for key, name in rows.HBASE_TABLES.items()
        }
        tables = [table for key in rows.HBASE_TABLES for table in lists_of(generation, key)]
        with self._jobs() as jobs:
            options = self._job_options(jobs, generation=generation.id, keys=keys)
            _, counters = over_lists(jobs, generation, "hbase_load", tables=tables, **options)
        return {name: counters.get(name, 0) for name in rows.HBASE_TABLES.values()}

    def _jobs(self) -> AbstractContextManager[Jobs]:
        return lent_or_own(self.jobs, self.settings, storage_for(self.settings), folder="hbase")

    def _job_options(self, jobs: Jobs, **params: object) -> dict[str, Any]:
        params |= {"gateway": vars(self.gateway.address), "writers": self.settings.hbase.writers}
        return {
            "params": params,
            "clients": CLIENTS,
            "client": self.writer,
            "secret": lambda: self.gateway.ticket(scratch=jobs.work),
        }

    def verify(self, generation: Generation) -> None:
        """HBase has acknowledged every write, so reading an even sample back is enough."""
        self.create_tables(generation)
        if not self.has(generation.id):
            self.load(generation)
        store = HBaseStore(self.settings)
        store.gateway = self.gateway
        here = EmbeddedSnapshot(generation.at_home())
        samples = {key: _sample(here.texts[key.dictionary]) for key in rows.HBASE_TABLES}

        def read(snapshot: Snapshot) -> list[list[str]]:
            """Read as the API does."""
            customers = snapshot.rows(CUSTOMER, samples[CUSTOMER])
            found = [
                row and row.entries(table) for table in lists_of(generation, CUSTOMER) for row in customers
            ]
            for table in lists_of(generation, ITEM):
                found += snapshot.item_lists(table, samples[ITEM])
            return [list(entries.ids) if entries else [] for entries in found]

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

    def _remove(self, id: str) -> float:
        record = self.gateway.on(rows.GENERATIONS, lambda table: table.row(id, [b"cf:replaced"]))
        since_replaced = max(0, time.time() - float(record.get(b"cf:replaced", 0)))
        time.sleep(max(0, GRACE_SECONDS - since_replaced))
        self._mark_incomplete(id)
        removed = self._clear(id)
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(rows.ranker_key(id)))
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id))
        return removed

    def _clear(self, id: str) -> float:
        """Return the number of rows removed. The live generation tells about how many there are, and where."""
        live, ranges = Archive(self.settings.home).live(), []
        for key, table in rows.HBASE_TABLES.items():
            ids = _sample(EmbeddedSnapshot(live.at_home()).texts[key.dictionary]) if live else []
            edges = itertools.pairwise([b"", *splitting.split_points(ids), b""])
            ranges += [json.dumps([table, start.hex(), stop.hex()]).encode() for start, stop in edges]
        with self._jobs() as jobs:
            job = jobs.job(
                "hbase_expire",
                inputs=[],
                records=lambda: [(shard_key(shard), each) for shard, each in enumerate(ranges)],
                shards=len(ranges),
                **self._job_options(jobs, generation=id),
            )
            return jobs.run(job, size=size_of(live) if live else 0).counters.get("removed", 0)

    def forget(self, users: Collection[str]) -> None:
        if self.missing_tables():
            return
        keys = [rows.key(user, id) for id in self.generations() for user in users]
        self.writer.delete(rows.USERS, keys)
        HBaseJournal(self.settings, HBaseStore(self.settings)).forget(users)

    def _record(self, id: str, cells: Cells) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.put(id, cells))

    def _mark_incomplete(self, id: str) -> None:
        self.gateway.on(rows.GENERATIONS, lambda table: table.delete(id, [b"cf:model"]))


def _sample(texts: Any) -> list[str]:
    count = len(texts.places)
    return [texts[at] for at in np.linspace(0, count - 1, min(count, SAMPLE), dtype=int)]
