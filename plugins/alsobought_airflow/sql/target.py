"""Results as SQL tables. Readers see the old rows until the new ones are committed, all at once."""

import itertools
import logging

import polars as pl
import sqlalchemy as sa

from alsobought.backends import Counters
from alsobought.core.errors import Refusal
from alsobought.core.home import locked
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedStore
from alsobought_airflow.sql.database import BATCH_ROWS, split, transaction
from alsobought_mr.parsing.text import ID_LIMIT

log = logging.getLogger(__name__)


def write_back(settings: Settings, generation: str) -> Counters:
    with locked(settings.home, "write-back"):
        live = EmbeddedStore(settings.home).current()
        if not live or live.id != generation:
            log.info("Generation %s is not the live one, so the SQL tables stay as they are.", generation)
            return {}
        counters: Counters = {}
        with transaction(settings.sql.target_conn_id, "sql.target_conn_id") as database:
            if database.dialect.name == "hive":
                raise Refusal("Hive cannot be sql.target_conn_id. The hive settings load results into it.")
            tables = {
                result: _table(database, name, next(live.batches(result), pl.DataFrame()).schema)
                for result, name in settings.sql.targets.items()
            }
            for table in tables.values():
                held = database.scalar(sa.select(table.c.generation).limit(1).with_for_update())
                if held and held > live.id:
                    log.warning("%s holds the newer generation %s, so it stays.", table.fullname, held)
                    return {}
            for result, table in tables.items():
                database.execute(table.delete())  # TRUNCATE would block readers, or commit at once
                slices = (batch.iter_slices(BATCH_ROWS) for batch in live.batches(result))
                counters[result] = 0
                for rows in itertools.chain.from_iterable(slices):
                    database.execute(table.insert(), rows.with_columns(generation=pl.lit(live.id)).to_dicts())
                    counters[result] += len(rows)
        return counters


def _table(database: sa.Connection, name: str, schema: pl.Schema) -> sa.Table:
    """Create it if it is missing. One with other columns is someone else's, and is never emptied."""
    columns = [sa.Column(column, _type(dtype)) for column, dtype in schema.items()]
    within, own = split(name)
    table = sa.Table(own, sa.MetaData(), *columns, sa.Column("generation", sa.String(64)), schema=within)
    inspector = sa.inspect(database)
    if not inspector.has_table(own, within):
        sa.Index(None, columns[0])
        table.create(database)
    elif {column["name"] for column in inspector.get_columns(own, within)} != set(table.c.keys()):
        raise Refusal(
            f"The table {name} exists, and its columns are not {', '.join(table.c.keys())}. "
            "It was left alone. Give sql.targets a table that does not exist yet."
        )
    return table


def _type(dtype: pl.DataType) -> sa.types.TypeEngine:
    if dtype.is_float():
        return sa.Double()
    return sa.BigInteger() if dtype.is_integer() else sa.Unicode(ID_LIMIT)
