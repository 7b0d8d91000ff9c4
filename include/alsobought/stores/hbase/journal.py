"""The journal of a shop that HBase serves. All API hosts share it, so none has a file that a run needs.

Its one table has two families. In `waiting`, a row is a batch of events or lists, until it is gathered into the home's
journal. In `recent`, a row is a person, and each cell is one of their events until it expires.
"""

import copy
import json
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any, Self

from alsobought.backends.traffic import TRAFFIC
from alsobought.core.documents import check_format
from alsobought.core.home import Home
from alsobought.feedback.admission import Admission
from alsobought.feedback.journal import (
    MOST_NEWEST,
    Event,
    Journal,
    JournalFull,
    Shown,
    days_kept,
    stored_id,
)
from alsobought.generations.register import planned_at
from alsobought.settings import Settings
from alsobought.stores.hbase import rows
from alsobought.stores.hbase.gateway import Gateway
from alsobought.stores.hbase.reader import HBaseStore
from alsobought.stores.reading import Unavailable
from alsobought_mr.hbase.cells import Cells, Put
from alsobought_mr.hbase.writing import Writer

FORMAT = 1
WAITING, RECENT, BATCH = b"waiting", b"recent", b"waiting:batch"
BATCH_BYTES, BATCHES_IN_A_SCAN = 500_000, 200
WRITE_SECONDS = 30


class HBaseJournal:
    """The first write makes the table and says so in the pointer, so a shop that sends nothing pays for no read."""

    def __init__(self, settings: Settings, store: HBaseStore) -> None:
        self.home, self.store, self.days = Home(settings.home), store, days_kept(settings)
        self.gateway, self.name = Gateway(settings, WRITE_SECONDS), settings.hbase.prefix + rows.COLLECTED
        self.writer = Writer(self.gateway, threads=0, count_bytes=TRAFFIC.add)
        self._is_ready, self._fetched = False, dict[str, Cells]()

    def add_events(self, admitted: Callable[[], Sequence[Event]]) -> None:
        events, received, recent = admitted(), time.time_ns() // 1000, defaultdict[bytes, Cells](dict)
        for number, each in enumerate(events):
            cell = RECENT + f":{each.time:020} {each.behaviour} {each.item}".encode()
            recent[_key(stored_id(each.user, each.visitor))][cell] = b"%d %09d" % (received, number)
        newest = [(key, dict(sorted(cells.items())[-MOST_NEWEST:])) for key, cells in recent.items()]
        self._put([*_batches("events", events), *newest])

    def add_lists(self, admitted: Callable[[], Sequence[Shown]], *, dropped: int) -> int:
        self._put([*_batches("lists", admitted()), *([_batch("dropped", str(dropped))] if dropped else [])])
        return 0

    def _put(self, puts: list[Put]) -> None:
        try:
            if not self._is_ready:
                self._create()
            self.writer.put(rows.COLLECTED, puts)
            self._is_ready = True
        except Unavailable as failure:
            self._is_ready = False
            raise JournalFull(f"Cannot write the table {self.name}. {failure}") from failure

    def _exists(self) -> bool:
        return self.name.encode() in self.gateway.call(lambda connection: connection.tables())

    def _create(self) -> None:
        self.store.snapshot()  # The pointer's row must not be made before it names a generation.
        expiring = {
            "time_to_live": self.days * 86_400,
            "block_cache_enabled": True,
            "bloom_filter_type": "ROW",
        }
        families = {WAITING.decode(): {"max_versions": 1}, RECENT.decode(): {"max_versions": 1, **expiring}}
        try:
            if not self._exists():
                self.gateway.call(lambda connection: connection.create_table(self.name, families))
        except Unavailable:
            if not self._exists():  # Another worker may have been quicker.
                raise
        self.gateway.on(rows.POINTER, lambda table: table.put(rows.LIVE, {rows.COLLECTS: b"1"}))

    def prepared(self, people: Sequence[str]) -> Self:
        prepared = copy.copy(self)
        prepared._fetched = self._recent(people)
        return prepared

    def newest(self, *, user: str | None, visitor: str | None, since: int) -> list[tuple[str, str]]:
        """A customer's signed-out events count only if their `visitor` is named too, which spares a second call."""
        people = list(filter(None, (user, stored_id("", visitor or ""))))
        fetched = self._fetched if self._fetched.keys() >= set(people) else self._recent(people)
        if not (cells := list(chain.from_iterable(fetched[id].items() for id in people))):
            return []
        with suppress(Unavailable):  # A log's clock may be ahead, and then `since` is too.
            since = min(since, int(planned_at(self.store.snapshot().id).timestamp() * 10**6))
        events = (
            (moment, arrival, item, behaviour)
            for cell, arrival in cells
            if int(arrival.split()[0]) > since
            for moment, behaviour, item in [cell.decode().split(" ", 2)]
        )
        return [(item, behaviour) for *_, item, behaviour in sorted(events)[-MOST_NEWEST:]]

    def _recent(self, people: Sequence[str]) -> dict[str, Cells]:
        """Read these people in one call. Lists are served even if it fails."""
        found: dict[str, Cells] = {id: {} for id in people}
        with suppress(Unavailable):
            if people and self.store.collects():
                found |= zip(
                    people, self.store.get(rows.COLLECTED, list(map(_key, people)), [RECENT]), strict=True
                )
            for id, cells in found.items():
                if (
                    len(cells) > 2 * MOST_NEWEST
                ):  # Otherwise a robot's row would slow the calls that it shares.
                    oldest = methodcaller("delete", _key(id), sorted(cells)[:-MOST_NEWEST][:1000])
                    self.store.gateway.on(rows.COLLECTED, oldest)
        return found

    def gather(self) -> None:
        """Move what waits into the home's journal. A batch that is moved twice is still stored once."""
        if not self._exists():
            return
        journal, admit, start = Journal(self.home), Admission(self.home), b""
        while True:
            found = self.gateway.on(rows.COLLECTED, partial(_scan, start=start))
            batches = [json.loads(cells[BATCH]) for _, cells in found]
            if not batches:
                return
            check_format(max(each["format"] for each in batches), known=FORMAT, what=f"The table {self.name}")
            events = [Event(*row) for each in batches for row in each.get("events", ())]
            lists = [Shown(*row) for each in batches for row in each.get("lists", ())]
            journal.add_events(partial(admit, events))
            journal.add_lists(partial(admit, lists), dropped=sum(each.get("dropped", 0) for each in batches))
            # Another host does not know who is forgotten.
            self._delete_recent(_people(events) - _people(admit(events)))
            self.writer.delete(rows.COLLECTED, [key for key, _ in found], family=WAITING)
            if len(found) < BATCHES_IN_A_SCAN:
                return
            start = found[-1][0] + b"\0"

    def forget(self, users: Collection[str]) -> None:
        if self._exists():
            self.gather()
            self._delete_recent(users)

    def _delete_recent(self, people: Collection[str]) -> None:
        self.writer.delete(rows.COLLECTED, map(_key, people), family=RECENT)


def _key(person: str) -> bytes:
    return rows.key(person, "")


def _people(events: Sequence[Event]) -> set[str]:
    return {id for each in events for id in (each.user, stored_id("", each.visitor)) if id}


def _batches(kind: str, given: Sequence[Event] | Sequence[Shown]) -> Iterator[Put]:
    text = json.dumps(given)
    if len(text) > BATCH_BYTES and (half := len(given) // 2):
        yield from chain(_batches(kind, given[:half]), _batches(kind, given[half:]))
    elif given:
        yield _batch(kind, text)


def _batch(name: str, text: str) -> Put:
    """Keys sort by time, so batches are gathered in the order in which they came."""
    key = f"{time.time_ns():020}-{secrets.token_hex(8)}".encode()
    return key, {BATCH: f'{{"format": {FORMAT}, "{name}": {text}}}'.encode()}


def _scan(table: Any, *, start: bytes) -> list[Put]:
    return list(table.scan(start, columns=[WAITING], limit=BATCHES_IN_A_SCAN, batch_size=BATCHES_IN_A_SCAN))
