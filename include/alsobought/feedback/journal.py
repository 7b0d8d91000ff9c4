"""The journal holds what the API has collected and recorded, until a run has stored it and a while longer.

It is one SQLite file in the home. All workers write to it, and read a person's newest events from it.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol, Self

from alsobought.core.documents import check_format
from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.settings import Settings
from alsobought_mr.parsing.guests import VISITOR

FORMAT = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, visitor TEXT, item TEXT, behaviour TEXT, time INTEGER,
    "order" TEXT, quantity REAL, price REAL, request TEXT, received INTEGER
);
CREATE UNIQUE INDEX IF NOT EXISTS events_by_person ON events (user, visitor, time, item, behaviour, "order");
CREATE INDEX IF NOT EXISTS sign_ins ON events (visitor, user) WHERE visitor != '' AND user != '';
CREATE TABLE IF NOT EXISTS lists (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, visitor TEXT, request TEXT, time INTEGER,
    placement TEXT, experiment TEXT, arm TEXT, items TEXT
);
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL)
"""
NEWEST = """
SELECT item, behaviour FROM (
    SELECT * FROM events WHERE user = :user AND user != ''
    UNION ALL
    SELECT * FROM events WHERE user = '' AND visitor IN (
        SELECT :visitor UNION
        SELECT visitor FROM (SELECT DISTINCT visitor FROM events WHERE user = :user AND user != '' LIMIT -1) AS own
        WHERE NOT EXISTS (
            SELECT 1 FROM events WHERE visitor = own.visitor AND user != :user AND visitor != '' AND user != ''
        )
    )
) WHERE received > :since OR id > (SELECT coalesce(max(value), 0) FROM counters WHERE name = 'events')
ORDER BY time DESC, id DESC LIMIT :most
"""
"""`LIMIT -1` makes SQLite ask once for each visitor, and not for each event, whether the browser is shared."""
MOST_NEWEST = 100
KEPT_DAYS = 3
"""Stored events stay in the journal for so long, and count at once until a model has them."""
MAKE_ROOM = """
DELETE FROM events WHERE id IN (
    SELECT id FROM events WHERE id <= (SELECT value FROM counters WHERE name = 'events') ORDER BY id LIMIT ?
)
"""
CROWDED, NO_LISTS = 0.5, 0.75
"""From these shares of its limit, the journal gives up the events that a run has stored, and takes no more lists."""
WAIT_SECONDS = 60
"""A writer waits for its turn for this long."""
LOOK_SECONDS = 0.2
"""While there is no journal, a reader looks for one no more often than this."""


class Event(NamedTuple):
    """An id that is missing is an empty text. Times are in microseconds."""

    user: str
    visitor: str
    item: str
    behaviour: str
    time: int
    order: str
    quantity: float | None
    price: float | None
    request: str


class Shown(NamedTuple):
    user: str
    visitor: str
    request: str
    time: int
    placement: str
    experiment: str
    arm: str
    items: str


class JournalFull(Problem):
    """The journal cannot be written just now."""


class AnyJournal(Protocol):
    """What the API needs of a journal, which lies in the home, or in HBase where that serves."""

    home: Home

    def add_events(self, admitted: Callable[[], Sequence[Event]]) -> None: ...

    def add_lists(self, admitted: Callable[[], Sequence[Shown]], *, dropped: int) -> int: ...

    def newest(self, *, user: str | None, visitor: str | None, since: int) -> list[tuple[str, str]]: ...

    def prepared(self, people: Sequence[str]) -> Self:
        """Return a journal that has read ahead for these people, if that saves calls."""
        return self


class Journal(AnyJournal):
    """Each thread has its own connection. The file is made by the first write."""

    def __init__(self, home: Home, *, limit: int = 0) -> None:
        self.home, self.file, self.limit = home, home.journal, limit
        self._own, self._absent_until = threading.local(), 0.0

    def _connection(self) -> sqlite3.Connection:
        if getattr(self._own, "process", None) != os.getpid():
            self.home.create()
            db = sqlite3.connect(self.file, timeout=WAIT_SECONDS, isolation_level=None)
            [(found,)] = db.execute("PRAGMA user_version")
            check_format(found, known=FORMAT, what=self.file)
            if not found:
                # SQLite does not wait for its turn to switch to WAL.
                with self.home.locked(Lock.JOURNAL, timeout=WAIT_SECONDS):
                    db.execute("PRAGMA journal_mode = WAL").fetchall()
                    db.executescript(f"BEGIN IMMEDIATE; {SCHEMA}; PRAGMA user_version = {FORMAT}; COMMIT")
            db.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216"
            )
            if self.limit:
                [(page,)] = db.execute("PRAGMA page_size")
                db.execute(f"PRAGMA max_page_count = {self.limit // page}")
            self._own.db, self._own.process = db, os.getpid()
        return self._own.db

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """All that is written inside is on disk at the end, or else none of it is."""
        if (
            not self.file.exists()
            and self.home.register.exists()
            and not any(self.home.path.glob("ledger-*"))
        ):
            raise JournalFull(
                f"{self.home.path} has only copies of generations, so no run would take in its events and lists. "
                "Use the host that has the run's home for those, or serve from HBase."
            )
        try:
            db = self._connection()
            # SQLite's own waiting sleeps for longer and longer, while another worker takes turn after turn.
            with self.home.locked(Lock.JOURNAL, timeout=WAIT_SECONDS), db:
                db.execute("BEGIN IMMEDIATE")
                yield db
        except (sqlite3.DatabaseError, OSError) as error:
            raise JournalFull(
                f"Cannot write {self.file}: {error}. Check the disk and api.journal_limit, and that runs take it in."
            ) from error

    def add_events(self, admitted: Callable[[], Sequence[Event]]) -> None:
        """`admitted` is asked once no other process can write, so that a `forget` comes wholly before or after."""
        with self._writing() as db:
            events, received = admitted(), time.time_ns() // 1000
            self._make_room(db, rows=len(events))
            db.executemany(
                f"INSERT OR IGNORE INTO events VALUES (NULL, {'?, ' * len(Event._fields)} {received})", events
            )

    def add_lists(self, admitted: Callable[[], Sequence[Shown]], *, dropped: int) -> int:
        """Return how many were dropped to leave room for events. They are counted with those `dropped` earlier."""
        with self._writing() as db:
            lists = admitted()
            kept = lists if self._make_room(db, rows=len(lists)) < NO_LISTS else []
            db.executemany(f"INSERT INTO lists VALUES (NULL{', ?' * len(Shown._fields)})", kept)
            db.execute(
                "INSERT INTO counters VALUES ('dropped', ?1) ON CONFLICT DO UPDATE SET value = value + ?1",
                [dropped + len(lists) - len(kept)],
            )
        return len(lists) - len(kept)

    def _make_room(self, db: sqlite3.Connection, *, rows: int) -> float:
        """Make room for some rows if the journal is crowded, and return the share of its limit that it takes."""

        def share() -> float:
            [(pages,)], [(free,)], [(size,)] = (
                db.execute(f"PRAGMA {name}") for name in ("page_count", "freelist_count", "page_size")
            )
            return (pages - free) * size / self.limit if self.limit else 0

        if (taken := share()) < CROWDED:
            return taken
        db.execute(MAKE_ROOM, [1000 + 10 * rows])
        return share()

    def newest(self, *, user: str | None, visitor: str | None, since: int) -> list[tuple[str, str]]:
        """Return the item and behaviour of a person's events that wait or came after some time, oldest first."""
        if not hasattr(self._own, "db"):
            if time.monotonic() < self._absent_until:
                return []
            if not self.file.exists():
                self._absent_until = time.monotonic() + LOOK_SECONDS
                return []
        try:
            asked = {"user": user, "visitor": visitor, "since": since, "most": MOST_NEWEST}
            return self._connection().execute(NEWEST, asked).fetchall()[::-1]
        except (sqlite3.DatabaseError, OSError, UnicodeError):
            return []  # Lists are served even if the disk is full or damaged.

    def counter(self, name: str) -> int:
        [(value,)] = self._connection().execute(
            "SELECT coalesce(max(value), 0) FROM counters WHERE name = ?", [name]
        )
        return value

    def waiting(self, table: str) -> range:
        """Return the ids of the rows that no run has stored."""
        [(last,)] = self._connection().execute(f"SELECT coalesce(max(id), 0) FROM {table}")
        return range(self.counter(table) + 1, last + 1)

    def rows(self, table: str, ids: range) -> list[tuple]:
        columns = ", ".join(f'"{name}"' for name in (Event if table == "events" else Shown)._fields)
        query = f"SELECT {columns} FROM {table} WHERE id >= ? AND id < ? ORDER BY id"
        return self._connection().execute(query, (ids.start, ids.stop)).fetchall()

    def settle(self, *, events: range, lists: range, keep_since: int) -> None:
        """Note that a run has stored these rows. Events that came lately stay, since a model may not have them yet."""
        with self._writing() as db:
            for table, ids in (("events", events), ("lists", lists)):
                db.execute(
                    "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = max(value, ?2)",
                    (table, ids.stop - 1),
                )
            db.execute("DELETE FROM lists WHERE id < ?", [lists.stop])
            db.execute("DELETE FROM events WHERE id < ? AND received < ?", (events.stop, keep_since))

    def of_people(self, table: str, users: Collection[str]) -> list[tuple]:
        """Return the rows that no run has stored of some people, who are named as a run would store them."""
        return [
            row
            for some in in_parts(self.waiting(table))
            for row in self.rows(table, some)
            if stored_id(*row[:2]) in users
        ]

    def sign_ins(self) -> set[tuple[str, str]]:
        """Return each customer with each visitor id that was seen beside theirs, as that is stored."""
        query = "SELECT DISTINCT user, visitor FROM {} WHERE user != '' AND visitor != ''"
        pairs = (
            row for table in ("events", "lists") for row in self._connection().execute(query.format(table))
        )
        return {(user, VISITOR + visitor) for user, visitor in pairs}

    def forget(self, users: Collection[str]) -> int:
        """Return how many events went that no run had stored."""
        waiting = len(self.of_people("events", set(users)))
        with self._writing() as db:
            for table in ("events", "lists"):
                db.execute("CREATE TEMP TABLE gone (id TEXT PRIMARY KEY ON CONFLICT IGNORE)")
                db.executemany("INSERT INTO gone VALUES (?)", ([user] for user in users))
                db.execute(
                    f"DELETE FROM {table} WHERE iif(user = '', ?1 || visitor, user) IN gone", [VISITOR]
                )
                db.execute(
                    f"UPDATE OR REPLACE {table} SET visitor = '' WHERE ?1 || visitor IN gone", [VISITOR]
                )
                db.execute("DROP TABLE gone")
        self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return waiting


def days_kept(settings: Settings) -> int:
    return min(KEPT_DAYS, settings.retention.event_days or KEPT_DAYS)


def stored_id(user: str, visitor: str) -> str:
    return user or (visitor and VISITOR + visitor)


def in_parts(ids: range, size: int = 100_000) -> Iterator[range]:
    return (ids[first : first + size] for first in range(0, len(ids), size))
