"""The ledger of logs taken in. A log counts from the moment its row is committed, and not before."""

import datetime as dt
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from alsobought.backends import Entry, Storage
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import check_format
from alsobought.core.home import prepare
from alsobought.settings import Settings

FORMAT = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS storage (root TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS logs (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, source TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS logs_by_source ON logs (source);
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, tally TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS parts (
    day TEXT, source TEXT, events INTEGER NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (day, source)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
COUNTS = "source IN (SELECT source FROM logs)"
CONTENT_DIGITS = 16


@dataclass(frozen=True)
class Log:
    name: str
    stamp: str
    """Size, time of change and input settings. While these stay the same, the log is not read again."""
    source: str
    """A hash of the content, then one of the input settings. Copies of a log share it, and so count once."""


@dataclass(frozen=True)
class Part:
    """The events that one source has on one day."""

    day: dt.date
    source: str
    events: int
    size: int

    @property
    def path(self) -> str:
        return f"events/{self.day}/{self.source}.seq"

    def entry(self, storage: Storage) -> Entry:
        return Entry(f"{storage.root}/{self.path}", self.size, 0)


class Ledger:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        self.file = prepare(settings.home) / f"ledger-{settings.backend}.db"
        self.storage, self.is_local = storage, settings.backend == "local"
        root = "." if self.is_local else storage.root
        with self._transaction() as db:
            [(found,)] = db.execute("PRAGMA user_version")
            check_format(found, FORMAT, self.file)
            if not found:
                db.executescript(SCHEMA)
            roots = [known for (known,) in db.execute("SELECT root FROM storage")]
            if root not in roots:
                if db.execute("SELECT 1 FROM parts").fetchone():
                    raise Refusal(
                        f"This home's events are under {roots[0]}, not {root}. "
                        "Set hadoop.root back, or use another home."
                    )
                db.execute("DELETE FROM storage")
                db.execute("INSERT INTO storage VALUES (?)", [root])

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

    def damaged(self, file: object) -> Problem:
        return Problem(
            f"{file} is missing or damaged. Restore it, or delete {self.file} and {self.storage.root}/events "
            "and take all logs in again."
        )

    def verify(self, parts: Iterable[Part]) -> None:
        """HDFS has checksums and copies of its own."""
        for part in parts if self.is_local else ():
            if [entry.size for entry in self.storage.walk(part.path)] != [part.size]:
                problem = self.damaged(part.entry(self.storage).path)
                raise Problem(f"{problem} If `forget` was interrupted, just call it again.")

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def logs(self) -> dict[str, Log]:
        return {row[0]: Log(*row) for row in self._rows("SELECT name, stamp, source FROM logs")}

    def tallies(self, sources: Iterable[str]) -> dict[str, dict[str, int]]:
        """What became of the rows of each of these sources, if it counts."""
        query = (
            f"SELECT source, tally FROM sources WHERE source IN (SELECT value FROM json_each(?)) AND {COUNTS}"
        )
        return {source: json.loads(tally) for source, tally in self._rows(query, json.dumps(list(sources)))}

    def has_clicks(self) -> bool:
        return bool(
            self._rows(f"SELECT 1 FROM sources WHERE json_extract(tally, '$.clicks') AND {COUNTS} LIMIT 1")
        )

    def parts(self, first: dt.date = dt.date.min, last: dt.date = dt.date.max) -> list[Part]:
        return self._parts(f"day BETWEEN ? AND ? AND events AND {COUNTS}", str(first), str(last))

    def removed_days(self, first: dt.date, last: dt.date) -> list[str]:
        """Days on which the logs had events, though none is stored any more."""
        query = f"""
            SELECT substr(key, 5) FROM sources, json_each(tally) WHERE key BETWEEN ? AND ? AND value AND {COUNTS}
            EXCEPT SELECT day FROM parts ORDER BY 1
        """
        return [day for (day,) in self._rows(query, f"day:{first}", f"day:{last}")]

    def stray_parts(self) -> list[Part]:
        """Those of replaced logs, of runs that died before their commit, and those that `forget` emptied."""
        return self._parts(f"NOT (events AND {COUNTS})")

    def _parts(self, condition: str, *values: object) -> list[Part]:
        rows = self._rows(f"SELECT * FROM parts WHERE {condition} ORDER BY day, source", *values)
        return [Part(dt.date.fromisoformat(day), *rest) for day, *rest in rows]

    def note(self, parts: Iterable[Part]) -> None:
        """Call before writing their files, so that no file is ever unknown."""
        with self._transaction() as db:
            rows = ((str(part.day), part.source, part.events, part.size) for part in parts)
            db.executemany("REPLACE INTO parts VALUES (?, ?, ?, ?)", rows)

    def commit(self, logs: Iterable[Log], tallies: dict[str, dict[str, int]]) -> None:
        with self._transaction() as db:
            db.executemany(
                "REPLACE INTO sources VALUES (?, ?)", ((s, json.dumps(t)) for s, t in tallies.items())
            )
            for log in logs:
                # The same content as it was read with other settings, perhaps before it was moved.
                content = log.source[:CONTENT_DIGITS]
                db.execute(
                    "DELETE FROM logs WHERE source BETWEEN ? AND ? AND source != ?",
                    (content, f"{content}~", log.source),
                )
                db.execute("REPLACE INTO logs VALUES (?, ?, ?)", (log.name, log.stamp, log.source))
            db.execute(f"DELETE FROM sources WHERE NOT {COUNTS}")

    def drop(self, parts: Iterable[Part]) -> None:
        with self._transaction() as db:
            rows = ((str(part.day), part.source) for part in parts)
            db.executemany("DELETE FROM parts WHERE day = ? AND source = ?", rows)
