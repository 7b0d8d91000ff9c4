"""The ledger says which logs were taken in, and which files hold their events."""

import datetime as dt
import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from alsobought.backends import Storage
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import Home
from alsobought.ingest import schema
from alsobought.ingest.deliveries import Delivery, Holders, Holdings, Log, Part
from alsobought.settings import Settings
from alsobought_mr.events import COUNTED

PART = "day, name, events, size, kind"
IS_KEPT = "events AND coalesce(holders, former) IS NOT NULL"


class Ledger:
    """Hold the home's EVENTS lock while changing it."""

    def __init__(self, settings: Settings, storage: Storage) -> None:
        self.home = Home(settings.home)
        self.home.create()
        self.file = self.home.ledger(settings.backend)
        self.storage, self.is_local = storage, settings.backend == "local"
        with self._transaction() as db:
            schema.migrate(db, what=self.file, storage=storage, home=self.home)
            db.execute("BEGIN IMMEDIATE")
            self._claim(db, root="." if self.is_local else storage.root)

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

    def versions(self) -> dict[str, set[str]]:
        """Return all the deliveries that have come under each log's name."""
        found = defaultdict(set)
        for log, delivery in self._rows("SELECT log, delivery FROM versions"):
            found[log].add(delivery)
        return found

    def deliveries(self) -> dict[str, Delivery]:
        """Return them by id, in the order in which they first came."""
        query = "SELECT id, log, state, tally, ends, arrival, replaced_at FROM deliveries ORDER BY number"
        return {
            id: Delivery(
                id=id,
                log=log,
                state=state,
                tally=json.loads(tally),
                ends=tuple(json.loads(ends)),
                arrival=arrival,
                replaced_at=replaced_at,
            )
            for id, log, state, tally, ends, arrival, replaced_at in self._rows(query)
        }

    def set_aside(self) -> dict[str, tuple[str, str]]:
        """Return the version and the reason of each log that was refused, by its name."""
        return {log: (version, reason) for log, version, reason in self._rows("SELECT * FROM set_aside")}

    def has_clicks(self) -> bool:
        query = (
            "SELECT 1 FROM deliveries WHERE state != 'withdrawn' AND json_extract(tally, '$.clicks') LIMIT 1"
        )
        return bool(self._rows(query))

    def parts(
        self, first: dt.date = dt.date.min, last: dt.date = dt.date.max, *, kinds: Collection[str] = COUNTED
    ) -> list[Part]:
        """Return the parts that count, oldest first."""
        found = self._parts("day BETWEEN ? AND ? AND events AND holders IS NOT NULL", str(first), str(last))
        return [part for part in found if part.kind in kinds]

    def kept_parts(self) -> list[Part]:
        """Return the parts of all kinds, with those that were replaced and can still be restored."""
        return self._parts(IS_KEPT)

    def stray_parts(self) -> list[Part]:
        """Return the parts that no delivery holds, such as those of a run that died before its commit."""
        return self._parts(f"NOT ({IS_KEPT})")

    def _parts(self, condition: str, *values: object) -> list[Part]:
        rows = self._rows(f"SELECT {PART} FROM parts WHERE {condition} ORDER BY day, name", *values)
        return [Part(dt.date.fromisoformat(day), *rest) for day, *rest in rows]

    def holdings(self) -> Holdings:
        with self._transaction() as db:
            db.execute("BEGIN")
            ids = dict(db.execute("SELECT number, id FROM deliveries"))
            rows = db.execute(f"SELECT holders, former, {PART} FROM parts WHERE {IS_KEPT} ORDER BY day, name")
            return {
                Part(dt.date.fromisoformat(day), *rest): Holders(
                    *(frozenset(ids[number] for number in schema.unpack(each)) for each in (current, former))
                )
                for current, former, day, *rest in rows
            }

    def timezone(self) -> str | None:
        """Return the zone by whose days the events are filed, if that is known."""
        return self._rows("SELECT timezone FROM storage")[0][0]

    def unseparated_days(self) -> set[dt.date]:
        return {dt.date.fromisoformat(day) for (day,) in self._rows("SELECT day FROM unseparated")}

    def expired_days(self, first: dt.date, last: dt.date) -> list[str]:
        """Return the days whose events were removed under retention, and have not come again."""
        query = "SELECT day FROM expired WHERE day BETWEEN ? AND ? EXCEPT SELECT day FROM parts ORDER BY 1"
        return [day for (day,) in self._rows(query, str(first), str(last))]

    def note(self, parts: Iterable[Part]) -> None:
        """Call this before writing the parts' files, so that no file is ever unknown."""
        with self._transaction() as db:
            db.executemany(
                f"INSERT INTO parts ({PART}) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET events = excluded.events, size = excluded.size",
                ((str(part.day), part.name, part.events, part.size, part.kind) for part in parts),
            )

    def delete(self, parts: Sequence[Part]) -> None:
        """Remove the parts' files, and then the parts. The day of one that still counted has expired."""
        for part in parts:
            self.storage.delete(part.path)
        for folder in {f"events/{part.day}" for part in parts}:
            if not self.storage.walk(folder):
                self.storage.delete(folder)
        with self._transaction() as db:
            keys = [(str(part.day), part.name) for part in parts]
            db.executemany(
                "INSERT OR IGNORE INTO expired SELECT day FROM parts "
                "WHERE day = ? AND name = ? AND events AND holders IS NOT NULL",
                keys,
            )
            db.executemany("DELETE FROM parts WHERE day = ? AND name = ?", keys)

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
        holdings: Holdings,
        separated: Iterable[dt.date] = (),
        timezone: str | None = None,
    ) -> None:
        """Make all these changes at once. An `erased` delivery is unknown afterwards, so it can be read again."""
        with self._transaction() as db:
            db.execute("UPDATE storage SET timezone = coalesce(?, timezone)", [timezone])
            for id in erased:
                db.execute("DELETE FROM deliveries WHERE id = ?", [id])
                db.execute("DELETE FROM logs WHERE delivery = ?", [id])
                db.execute("DELETE FROM versions WHERE delivery = ?", [id])
            for each in deliveries:
                db.execute(
                    "INSERT INTO deliveries VALUES (NULL, :id, :log, :state, :tally, :ends, :arrival, :replaced_at) "
                    "ON CONFLICT DO UPDATE SET (state, tally, ends, arrival, replaced_at) = "
                    "(:state, :tally, :ends, :arrival, :replaced_at)",
                    vars(each) | {"tally": json.dumps(each.tally), "ends": json.dumps(each.ends)},
                )
                if each.state == "restored":
                    db.execute("DELETE FROM logs WHERE delivery = ?", [each.id])
            for log in logs:
                db.execute("REPLACE INTO logs VALUES (?, ?, ?)", (log.name, log.stamp, log.delivery))
                db.execute("INSERT OR IGNORE INTO versions VALUES (?, ?)", (log.name, log.delivery))
                db.execute("DELETE FROM set_aside WHERE log = ?", [log.name])
            numbers = dict(db.execute("SELECT id, number FROM deliveries"))
            for part, holders in holdings.items():
                current, former = (
                    schema.pack(map(numbers.__getitem__, ids)) for ids in vars(holders).values()
                )
                db.execute(
                    "UPDATE parts SET holders = ?, former = ? WHERE day = ? AND name = ?",
                    (current, former, str(part.day), part.name),
                )
            db.executemany("DELETE FROM unseparated WHERE day = ?", ([str(day)] for day in separated))
