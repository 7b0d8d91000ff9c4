"""The ledger says which logs were taken in, and which files hold their events.

A log is a file, and a delivery is what that file held at one time. A part is a file of one day's events.
Each event lies in exactly one part, and counts for as long as some delivery holds that part.
"""

import datetime as dt
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal

from alsobought.backends import Entry, Storage
from alsobought.core.documents import check_format
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import Home
from alsobought.ingest.schema import MIGRATIONS
from alsobought.settings import Settings

CONTENT_DIGITS = 16
HELD = "events AND (day, name) IN (SELECT day, part FROM holdings)"


@dataclass(frozen=True)
class Log:
    """A file as it was last seen."""

    name: str
    stamp: str
    """Stands for its size, its time of change and the input settings. While it holds, the file is not read."""
    delivery: str


@dataclass(frozen=True)
class Delivery:
    id: str
    """A hash of the content, then one of the input settings. A moved or compressed copy has the same id."""
    log: str
    """The name under which it was first seen."""
    state: Literal["stored", "corrected", "withdrawn"]
    tally: dict[str, int]
    """What became of its rows."""
    ends: tuple[int, ...]
    """The fingerprints of its first and last event, in the file's order."""

    @property
    def content(self) -> str:
        return self.id[:CONTENT_DIGITS]


@dataclass(frozen=True)
class Part:
    day: dt.date
    name: str
    events: int
    size: int

    @property
    def path(self) -> str:
        return f"events/{self.day}/{self.name}.seq"

    def entry(self, storage: Storage) -> Entry:
        return Entry(path=f"{storage.root}/{self.path}", size=self.size, modified=0)


Holders = dict[Part, set[str]]
"""For each part, the ids of the deliveries that have its events."""


def volume(parts: Iterable[Part]) -> int:
    return sum(part.events for part in parts)


def volume_by_day(parts: Iterable[Part]) -> Counter[dt.date]:
    events: Counter[dt.date] = Counter()
    for part in parts:
        events[part.day] += part.events
    return events


def parts_by_delivery(holders: Holders) -> dict[str, set[Part]]:
    held = defaultdict(set)
    for part, deliveries in holders.items():
        for delivery in deliveries:
            held[delivery].add(part)
    return held


class Ledger:
    """Hold the home's EVENTS lock while changing it."""

    def __init__(self, settings: Settings, storage: Storage) -> None:
        self.home = Home(settings.home)
        self.home.create()
        self.file = self.home.ledger(settings.backend)
        self.storage, self.is_local = storage, settings.backend == "local"
        with self._transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            self._migrate(db)
            self._claim(db, root="." if self.is_local else storage.root)

    def _migrate(self, db: sqlite3.Connection) -> None:
        [(found,)] = db.execute("PRAGMA user_version")
        check_format(found, known=len(MIGRATIONS), what=self.file)
        for format, script in enumerate(MIGRATIONS[found:], start=found + 1):
            for statement in [*script.split(";"), f"PRAGMA user_version = {format}"]:
                db.execute(statement)

    def _claim(self, db: sqlite3.Connection, root: str) -> None:
        roots = [known for (known,) in db.execute("SELECT root FROM storage")]
        if root in roots:
            return
        if db.execute("SELECT 1 FROM parts").fetchone():
            raise Refusal(
                f"This home's events are under {roots[0]}, not {root}. Set hadoop.root back, or use another home."
            )
        db.execute("DELETE FROM storage")
        db.execute("INSERT INTO storage (root) VALUES (?)", [root])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.file, timeout=120)) as db, db:
                yield db
        except sqlite3.OperationalError as error:
            raise Problem(
                f"Cannot use {self.file}: {error}. Check the disk's space and permissions."
            ) from error
        except sqlite3.DatabaseError as error:
            raise self.damaged(self.file) from error

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def damaged(self, file: object) -> Problem:
        return Problem(
            f"{file} is missing or damaged. Restore it, or delete {self.file} and {self.storage.root}/events "
            "and take all logs in again. If `forget` was interrupted, just call it again."
        )

    def verify(self, parts: Iterable[Part]) -> None:
        """Check the sizes of local files. HDFS has checksums and replicas of its own."""
        for part in parts if self.is_local else ():
            if [entry.size for entry in self.storage.walk(part.path)] != [part.size]:
                raise self.damaged(part.entry(self.storage).path)

    def logs(self) -> dict[str, Log]:
        return {row[0]: Log(*row) for row in self._rows("SELECT name, stamp, delivery FROM logs")}

    def deliveries(self) -> dict[str, Delivery]:
        """Return them by id, in the order in which they came."""
        return {
            id: Delivery(id=id, log=log, state=state, tally=json.loads(tally), ends=tuple(json.loads(ends)))
            for id, log, state, tally, ends in self._rows("SELECT * FROM deliveries ORDER BY rowid")
        }

    def set_aside(self) -> dict[str, tuple[str, str]]:
        """Return the version and the reason of each log that was refused, by its name."""
        return {log: (version, reason) for log, version, reason in self._rows("SELECT * FROM set_aside")}

    def has_clicks(self) -> bool:
        query = (
            "SELECT 1 FROM deliveries WHERE state != 'withdrawn' AND json_extract(tally, '$.clicks') LIMIT 1"
        )
        return bool(self._rows(query))

    def parts(self, first: dt.date = dt.date.min, last: dt.date = dt.date.max) -> list[Part]:
        """Return the parts that count, oldest first."""
        return self._parts(f"day BETWEEN ? AND ? AND {HELD}", str(first), str(last))

    def stray_parts(self) -> list[Part]:
        """Return the parts that no delivery holds, such as those of a run that died before its commit."""
        return self._parts(f"NOT ({HELD})")

    def _parts(self, condition: str, *values: object) -> list[Part]:
        rows = self._rows(f"SELECT * FROM parts WHERE {condition} ORDER BY day, name", *values)
        return [Part(dt.date.fromisoformat(day), *rest) for day, *rest in rows]

    def holders(self) -> Holders:
        query = """
            SELECT parts.*, group_concat(delivery) FROM parts JOIN holdings ON (parts.day, name) = (holdings.day, part)
            WHERE events GROUP BY parts.day, name
        """
        return {
            Part(dt.date.fromisoformat(day), *rest): set(deliveries.split(","))
            for day, *rest, deliveries in self._rows(query)
        }

    def timezone(self) -> str | None:
        """Return the zone by whose days the events are filed, if that is known."""
        return self._rows("SELECT timezone FROM storage")[0][0]

    def unseparated_days(self) -> set[dt.date]:
        return {dt.date.fromisoformat(day) for (day,) in self._rows("SELECT day FROM unseparated")}

    def removed_days(self, first: dt.date, last: dt.date) -> list[str]:
        """Return the days on which stored deliveries had events, though none is kept any more."""
        query = """
            SELECT substr(key, 5) FROM deliveries, json_each(tally)
            WHERE key BETWEEN ? AND ? AND value AND state = 'stored' EXCEPT SELECT day FROM parts ORDER BY 1
        """
        return [day for (day,) in self._rows(query, f"day:{first}", f"day:{last}")]

    def note(self, parts: Iterable[Part]) -> None:
        """Call this before writing the parts' files, so that no file is ever unknown."""
        with self._transaction() as db:
            rows = ((str(part.day), part.name, part.events, part.size) for part in parts)
            db.executemany("REPLACE INTO parts VALUES (?, ?, ?, ?)", rows)

    def delete(self, parts: Sequence[Part]) -> None:
        """Remove the parts' files, and then the parts."""
        for part in parts:
            self.storage.delete(part.path)
        for folder in {f"events/{part.day}" for part in parts}:
            if not self.storage.walk(folder):
                self.storage.delete(folder)
        with self._transaction() as db:
            keys = [(str(part.day), part.name) for part in parts]
            db.executemany("DELETE FROM parts WHERE day = ? AND name = ?", keys)
            db.executemany("DELETE FROM holdings WHERE day = ? AND part = ?", keys)

    def refuse(self, logs: Mapping[str, tuple[str, str]]) -> None:
        """Set logs aside, each with its version and the reason."""
        with self._transaction() as db:
            rows = ((name, version, reason) for name, (version, reason) in logs.items())
            db.executemany("REPLACE INTO set_aside VALUES (?, ?, ?)", rows)

    def commit(
        self,
        *,
        logs: Iterable[Log] = (),
        deliveries: Iterable[Delivery] = (),
        erased: Iterable[str] = (),
        holders: Holders,
        separated: Iterable[dt.date] = (),
        timezone: str | None = None,
    ) -> None:
        """Make all these changes at once. An `erased` delivery is unknown afterwards, so it can be read again."""
        with self._transaction() as db:
            db.execute("UPDATE storage SET timezone = coalesce(?, timezone)", [timezone])
            for id in erased:
                db.execute("DELETE FROM deliveries WHERE id = ?", [id])
                db.execute("DELETE FROM logs WHERE delivery = ?", [id])
            for each in deliveries:
                db.execute(
                    "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET state = excluded.state",
                    (each.id, each.log, each.state, json.dumps(each.tally), json.dumps(each.ends)),
                )
            for log in logs:
                db.execute("REPLACE INTO logs VALUES (?, ?, ?)", (log.name, log.stamp, log.delivery))
                db.execute("DELETE FROM set_aside WHERE log = ?", [log.name])
            for part, ids in holders.items():
                key = str(part.day), part.name
                db.execute("DELETE FROM holdings WHERE day = ? AND part = ?", key)
                db.executemany("INSERT INTO holdings VALUES (?, ?, ?)", ((*key, id) for id in ids))
            db.executemany("DELETE FROM unseparated WHERE day = ?", ([str(day)] for day in separated))
