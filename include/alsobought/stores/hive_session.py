"""A session with HiveServer2, in which the files of `alsobought_hql` are run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import alsobought_hql
from alsobought.core.errors import Refusal
from alsobought.settings import Settings

Connect = Callable[[str], Any]
"""It is given the database to start in."""
_connect: ContextVar[Connect | None] = ContextVar("connect", default=None)


@contextmanager
def connecting(connect: Connect) -> Iterator[None]:
    """Inside, Hive is reached through this maker of DB-API connections. The DAG gives the Hive provider's."""
    token = _connect.set(connect)
    try:
        yield
    finally:
        _connect.reset(token)


@contextmanager
def session(settings: Settings) -> Iterator["Session"]:
    if not settings.has_hive:
        raise Refusal("There is no Hive. It needs backend=hadoop, and hive.host or `alsobought cluster up`.")
    from alsobought.stores.hiveserver import cursor_of

    with cursor_of(settings, _connect.get()) as cursor:
        yield Session(cursor, settings.hive.database)


class Session:
    def __init__(self, cursor: Any, database: str) -> None:
        self.cursor, self.database = cursor, database
        cursor.execute(
            "SET hive.variable.substitute=false"
        )  # Otherwise `${...}` in a path would be expanded.

    def run(self, file: str, **values: object) -> list[tuple]:
        """Run a file of `alsobought_hql`, and return the rows of its last statement."""
        for statement in alsobought_hql.statements(file, database=self.database, **values):
            self.cursor.execute(statement)
        return self.cursor.fetchall() if self.cursor.description else []
