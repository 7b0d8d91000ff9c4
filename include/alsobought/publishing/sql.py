"""The live generation as tables in a SQL database. Readers see the old rows until all the new ones are committed."""

import datetime as dt
import itertools
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from alsobought.backends import Counters
from alsobought.core.documents import Document
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import Home
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.serving import campaigns
from alsobought.settings import Settings
from alsobought.stores.target import Target
from alsobought_mr.parsing.text import ID_LIMIT

log = logging.getLogger(__name__)

BATCH_ROWS = 50_000
NAMES = {"name", "category"}
"""A table has these columns only with a catalogue, so they may be added later."""
EXACT = "utf8mb4_bin"
"""MySQL's default collations ignore case and accents, and so would give one user another's list."""


class PersonalTable(BaseModel):
    table: str
    database: str = ""
    """Its URL without the user and password, if that is known."""
    generation: str = ""
    """By this the table is recognised when its database is reached under another URL."""


class WrittenTables(Document):
    """The home remembers these, so that a command which lacks the DAG's settings still knows of them."""

    format: int = 2
    targets: dict[str, str] = {}
    personal: list[PersonalTable] = []
    """Every table that was given customers' lists, even if it is no longer a target."""


class SqlTables(Target):
    switches_last = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.file = Home(settings.home).sql_tables
        written = WrittenTables.read_or_new(self.file)
        self.targets, self.personal = settings.sql.targets or written.targets, written.personal
        known = {each.table for each in self.personal}
        self.personal += [
            PersonalTable(table=table)
            for name, table in {*written.targets.items(), *self.targets.items()}
            if table not in known and self._may_be_personal(name)
        ]

    def _may_be_personal(self, name: str) -> bool:
        with suppress(Refusal):  # A placement that has left the settings could have been of any kind.
            return bool(campaigns.table_of(self.settings, name).people)
        return True

    def switch(self, live: Generation, days: Collection[dt.date]) -> Counters:
        counters: Counters = dict.fromkeys(self.targets, 0)
        with self._transaction() as database:
            batches = {name: campaigns.batches(self.settings, live, name) for name in self.targets}
            first = {name: next(each) for name, each in batches.items()}
            tables = {
                name: _table(database, target, first[name].schema) for name, target in self.targets.items()
            }
            for table in tables.values():
                held = database.scalar(sa.select(table.c.generation).limit(1).with_for_update())
                if held and held > live.id and held not in Archive(self.settings.home).ids():
                    log.warning(
                        "%s holds another home's newer generation %s, so it stays.", table.fullname, held
                    )
                    return {}
            former = [
                each
                for each in self.personal
                if each.table not in self.targets.values() or not _is_in(database, each)
            ]
            written = [
                PersonalTable(table=table, database=_address(database), generation=live.id)
                for name, table in self.targets.items()
                if self._may_be_personal(name)
            ]
            WrittenTables(targets=self.targets, personal=former + written).write(self.file)
            for name, table in tables.items():
                database.execute(table.delete())  # TRUNCATE would block readers, or commit at once.
                slices = (
                    batch.iter_slices(BATCH_ROWS) for batch in itertools.chain([first[name]], batches[name])
                )
                for rows in itertools.chain.from_iterable(slices):
                    database.execute(table.insert(), rows.with_columns(generation=pl.lit(live.id)).to_dicts())
                    counters[name] += len(rows)
        return counters

    def forget(self, users: Collection[str]) -> None:
        if not self.personal:
            return
        with self._transaction() as database:
            elsewhere = [each for each in self.personal if not _is_in(database, each)]
            for table in {each.table for each in self.personal if each not in elsewhere}:
                _delete(database, table, users)
        if elsewhere:
            raise Problem(
                f"The table {elsewhere[0].table} was written to {elsewhere[0].database}, which is no target now. "
                f"Drop it there, and remove its entry from {self.file}."
            )

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        if not (url := self.settings.sql.target_url.get_secret_value()):
            tables = {*self.targets.values(), *(each.table for each in self.personal)}
            raise Problem(
                f"The SQL tables {', '.join(sorted(tables))} were not reached, because commands do not see "
                f"Airflow's connections. Set ALSOBOUGHT_SQL_TARGET_URL to the database's URL. If the tables are gone, "
                f"remove sql.targets from the settings and delete {self.file}."
            )
        if url.startswith("hive"):
            raise Refusal(
                "Hive cannot be the database of sql.targets. The hive settings load results into it."
            )
        try:
            engine = sa.create_engine(url)
        except (sa.exc.ArgumentError, ImportError, ValueError) as error:
            raise Refusal(
                f"Check sql.target_url, and that its driver is installed: {type(error).__name__}."
            ) from None
        with transaction(engine, "sql.targets") as database:
            yield database


@contextmanager
def transaction(engine: sa.Engine, name: str) -> Iterator[sa.Connection]:
    try:
        with engine.begin() as database:
            yield database
    except sa.exc.DBAPIError as error:  # Its own text would list the rows that were being written.
        said = str(error.orig).strip().partition("\n")[0][:500]
        raise Problem(f"The database of {name} said: {said}\nCheck it and the sql settings.") from None
    finally:
        engine.dispose()


def _address(database: sa.Connection) -> str:
    url = database.engine.url
    return str(sa.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))


def _is_in(database: sa.Connection, written: PersonalTable) -> bool:
    """Tell whether this is the database to which a table was written."""
    if written.database in ("", _address(database)):
        return True
    schema, name = split(written.table)
    if not sa.inspect(database).has_table(name, schema):
        return False
    held = database.scalar(
        sa.select(sa.column("generation")).select_from(sa.table(name, schema=schema)).limit(1)
    )
    return held in (None, written.generation)


def _delete(database: sa.Connection, name: str, users: Collection[str]) -> None:
    schema, table = split(name)
    if not (inspector := sa.inspect(database)).has_table(table, schema):
        return
    _compare_exactly(database, name)
    columns = {column["name"] for column in inspector.get_columns(table, schema)}
    for column in columns & {"user_id", "neighbour_id"} if {"user_id", "generation"} <= columns else ():
        rows = sa.table(table, schema=schema).delete().where(sa.column(column) == sa.bindparam("user"))
        database.execute(rows, [{"user": user} for user in users])


def split(name: str) -> tuple[str | None, str]:
    """Return the schema, if there is one, and the table."""
    schema, _, table = name.rpartition(".")
    return schema or None, table


def _table(database: sa.Connection, name: str, schema: pl.Schema) -> sa.Table:
    """Create it if it is missing. One with other columns is someone else's, and is never emptied."""
    columns = [
        sa.Column(column, sa.UnicodeText() if column in NAMES else _type(dtype))
        for column, dtype in schema.items()
    ]
    within, own = split(name)
    collation: dict[str, Any] = {"mysql_collate": EXACT, "mariadb_collate": EXACT}
    table = sa.Table(
        own, sa.MetaData(), *columns, sa.Column("generation", sa.String(64)), schema=within, **collation
    )
    inspector = sa.inspect(database)
    if not inspector.has_table(own, within):
        sa.Index(None, columns[0])
        table.create(database)
    elif (
        (held := {column["name"] for column in inspector.get_columns(own, within)}) ^ set(table.c.keys())
    ) - NAMES:
        raise Refusal(
            f"The table {name} exists, and its columns are not {', '.join(table.c.keys())}. "
            "It was left alone. Give sql.targets a table that does not exist yet."
        )
    else:
        _compare_exactly(database, name)
        for column in sorted(set(table.c.keys()) - held):
            added = sa.schema.CreateColumn(table.c[column]).compile(database)
            database.exec_driver_sql(
                f"ALTER TABLE {database.dialect.identifier_preparer.format_table(table)} ADD {added}"
            )
    return table


def _compare_exactly(database: sa.Connection, name: str) -> None:
    """Mend a MySQL table that 0.1.0 made with the database's own collation."""
    if (dialect := database.dialect.name) in ("mysql", "mariadb"):
        schema, table = split(name)
        if sa.inspect(database).get_table_options(table, schema).get(f"{dialect}_collate") != EXACT:
            quoted = ".".join(
                database.dialect.identifier_preparer.quote(part) for part in (schema, table) if part
            )
            database.exec_driver_sql(f"ALTER TABLE {quoted} CONVERT TO CHARACTER SET utf8mb4 COLLATE {EXACT}")


def _type(dtype: pl.DataType) -> sa.types.TypeEngine:
    if dtype.is_float():
        return sa.Double()
    return sa.BigInteger() if dtype.is_integer() else sa.Unicode(ID_LIMIT)
