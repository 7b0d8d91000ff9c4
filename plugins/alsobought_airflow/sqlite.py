"""Make Airflow's writers wait for each other when its own database is SQLite, which allows one at a time.

Left alone, Airflow answers "database is locked" in two cases, and a longer timeout cures neither.
"""

import asyncio
import sqlite3
from typing import Any

from airflow.configuration import conf

IN_USE = conf.get_mandatory_value("database", "sql_alchemy_conn").startswith("sqlite")
WAIT_SECONDS = 300
"""A long backfill is created in one transaction, which the other writers must outwait."""


class Cursor(sqlite3.Cursor):
    """This cursor takes the write lock before a savepoint.

    Airflow creates each run of a backfill in a savepoint, where it first reads and then writes. SQLite
    refuses that write at once if the scheduler has written since the read.
    """

    def execute(self, sql: str, parameters: Any = (), /) -> "Cursor":
        if sql.startswith("SAVEPOINT") and not self.connection.in_transaction:
            super().execute("BEGIN IMMEDIATE")
        return super().execute(sql, parameters)


class Connection(sqlite3.Connection):
    def cursor(self, factory: Any = Cursor) -> Any:
        return super().cursor(factory)


CONNECT_ARGS = {"factory": Connection, "timeout": WAIT_SECONDS} if IN_USE else {}
"""This is Airflow's `[database] sql_alchemy_connect_args` under `alsobought up`."""


def one_write_at_a_time(app: Any) -> Any:
    """Wrap the API server so that requests which may write take turns.

    Airflow writes its audit log on the server's event loop. If another request holds the write lock, the
    loop stops to wait for it, while that request needs the loop in order to commit.
    """
    if not IN_USE:
        return app
    from starlette.middleware.base import BaseHTTPMiddleware  # Only the API server needs to load this.

    turn = asyncio.Lock()

    async def in_turn(request: Any, call_next: Any) -> Any:
        if request.method in ("GET", "HEAD"):
            return await call_next(request)
        await request.body()  # A client that sends slowly must not hold up the others.
        async with turn:
            return await call_next(request)

    return BaseHTTPMiddleware(app, dispatch=in_turn)
