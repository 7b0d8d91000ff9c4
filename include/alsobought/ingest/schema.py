"""The ledger's tables, as the SQL that leads from each format to the next."""

import itertools
import json
import sqlite3
import zlib
from collections.abc import Iterable

from alsobought.backends import Storage
from alsobought.core.documents import check_format
from alsobought.core.home import Home

FORMAT_1 = """
CREATE TABLE storage (root TEXT PRIMARY KEY);
CREATE TABLE logs (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, source TEXT NOT NULL);
CREATE INDEX logs_by_source ON logs (source);
CREATE TABLE sources (source TEXT PRIMARY KEY, tally TEXT NOT NULL);
CREATE TABLE parts (
    day TEXT, source TEXT, events INTEGER NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (day, source)
);
"""

FORMAT_2 = """
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY, log TEXT NOT NULL, state TEXT NOT NULL, tally TEXT NOT NULL, ends TEXT NOT NULL
);
CREATE TABLE holdings (day TEXT, part TEXT, delivery TEXT, PRIMARY KEY (day, part, delivery));
CREATE TABLE set_aside (log TEXT PRIMARY KEY, version TEXT NOT NULL, reason TEXT NOT NULL);
-- The parts of format 1 may repeat events. The next run separates those of these days.
CREATE TABLE unseparated (day TEXT PRIMARY KEY);
ALTER TABLE storage ADD COLUMN timezone TEXT;

INSERT INTO deliveries
    SELECT source, min(name), 'stored', tally, '[]' FROM sources JOIN logs USING (source) GROUP BY source;
INSERT INTO holdings SELECT day, source, source FROM parts WHERE source IN (SELECT id FROM deliveries);
INSERT INTO unseparated SELECT DISTINCT day FROM holdings;
DROP TABLE sources;
DROP INDEX logs_by_source;
ALTER TABLE logs RENAME COLUMN source TO delivery;
ALTER TABLE parts RENAME COLUMN source TO name;
"""

FORMAT_3 = """
ALTER TABLE deliveries RENAME TO earlier;
CREATE TABLE deliveries (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, log TEXT NOT NULL, state TEXT NOT NULL,
    tally TEXT NOT NULL, ends TEXT NOT NULL, arrival INTEGER NOT NULL, replaced_at REAL
);
CREATE TABLE versions (log TEXT, delivery TEXT, PRIMARY KEY (log, delivery)) WITHOUT ROWID;
CREATE TABLE expired (day TEXT PRIMARY KEY);
ALTER TABLE parts ADD COLUMN kind TEXT NOT NULL DEFAULT 'events';
ALTER TABLE parts ADD COLUMN holders BLOB;
ALTER TABLE parts ADD COLUMN former BLOB;

-- Keys with a colon list days, and cells that may hold a person's id.
INSERT INTO deliveries
    SELECT rowid, id, log, iif(state = 'corrected', 'replaced', state),
        (SELECT json_group_object(key, value) FROM json_each(tally) WHERE NOT instr(key, ':')), ends, rowid, NULL
    FROM earlier;
INSERT INTO versions SELECT name, delivery FROM logs UNION SELECT log, id FROM earlier;
INSERT INTO expired
    SELECT substr(key, 5) FROM earlier, json_each(tally) WHERE key GLOB 'day:*' AND value AND state = 'stored'
    EXCEPT SELECT day FROM parts;
UPDATE parts SET holders = (
    SELECT pack(json_group_array(number)) FROM holdings JOIN deliveries ON delivery = id
    WHERE holdings.day = parts.day AND part = parts.name
);
DROP TABLE holdings;
DROP TABLE earlier;
"""

MIGRATIONS = (FORMAT_1, FORMAT_2, FORMAT_3)


def migrate(db: sqlite3.Connection, *, what: object, storage: Storage, home: Home) -> None:
    db.execute("BEGIN IMMEDIATE")
    [(found,)] = db.execute("PRAGMA user_version")
    check_format(found, known=len(MIGRATIONS), what=what)
    if (
        found == 2
    ):  # Version 0.3.0 carried histories from night to night, which `forget` would no longer reach.
        storage.delete("carried")
        for file in home.path.glob("carried-*.json"):
            file.unlink()
    db.create_function("pack", 1, lambda numbers: pack(json.loads(numbers)))
    for format, script in enumerate(MIGRATIONS[found:], start=found + 1):
        for statement in [*script.split(";"), f"PRAGMA user_version = {format}"]:
            db.execute(statement)
    db.commit()
    if 0 < found < len(MIGRATIONS):
        db.execute("VACUUM")  # What was dropped must not linger in free pages.


def pack(numbers: Iterable[int]) -> bytes | None:
    """Store a set of deliveries' numbers. A run of any length takes a few bytes, as the gaps in it repeat."""
    gaps = [later - earlier for earlier, later in itertools.pairwise([0, *sorted(numbers)])]
    return zlib.compress(json.dumps(gaps).encode()) if gaps else None


def unpack(packed: bytes | None) -> Iterable[int]:
    return itertools.accumulate(json.loads(zlib.decompress(packed))) if packed else ()
