"""A SQLAlchemy connection from an Airflow one. SQLAlchemy then quotes every name and binds every value."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from airflow.sdk.exceptions import AirflowException

from alsobought.core.errors import Problem, Refusal
from alsobought_airflow.context import connection

BATCH_ROWS = 50_000


@contextmanager
def transaction(conn_id: str, setting: str) -> Iterator[sa.Connection]:
    engine = _engine(conn_id, setting)
    try:
        with engine.begin() as database:
            yield database
    except sa.exc.DBAPIError as error:  # its own text would list the rows that were being written
        said = str(error.orig).strip().partition("\n")[0][:500]
        raise Problem(f"The database of {conn_id!r} said: {said}\nCheck it and the sql settings.") from None
    finally:
        engine.dispose()


def _engine(conn_id: str, setting: str) -> sa.Engine:
    found = connection(conn_id, setting)
    try:
        hook: Any = found.get_hook()
    except (AirflowException, ImportError):
        raise Refusal(
            f"Connection {conn_id!r} has the type {found.conn_type!r}. Install the Airflow provider for it, "
            "such as apache-airflow-providers-postgres."
        ) from None
    if found.conn_type == "hiveserver2":
        return sa.create_engine("hive://", creator=hook.get_conn)
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise Refusal(f"Connection {conn_id!r} is not one to a SQL database. Correct {setting}.")
    return hook.get_sqlalchemy_engine()


def split(name: str) -> tuple[str | None, str]:
    """The schema, if there is one, and the table."""
    schema, _, table = name.rpartition(".")
    return schema or None, table
