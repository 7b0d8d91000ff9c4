"""The ledger's tables, as the SQL that leads from each format to the next."""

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

MIGRATIONS = (FORMAT_1, FORMAT_2)
