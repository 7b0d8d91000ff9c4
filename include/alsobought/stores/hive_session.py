"""A connection to HiveServer2."""

import getpass
import importlib
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import alsobought_hql
from alsobought.backends import sites
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

Connect = Callable[[], Any]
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
    address = sites.hive(settings)
    if not address:
        raise Refusal("There is no Hive. It needs backend=hadoop, and hive.host or `alsobought cluster up`.")
    importlib.import_module("alsobought.backends.hadoop.hdfs")  # It explains a missing hadoop extra.
    from pyhive.exc import Error
    from thrift.Thrift import TException

    connect = _connect.get() or partial(_from_settings, settings, *address)
    try:
        with closing(connect()) as connection, closing(connection.cursor()) as cursor:
            yield Session(cursor, settings.hive.database)
    except (Error, TException, ConnectionError) as error:
        said = re.search(r"errorMessage=(['\"])(.*?)(?:\\n|\1[,)])", str(error))
        remedy = "Check the hive.* settings" if settings.hive.host else "Run `alsobought cluster up`"
        raise Problem(
            f"Hive failed: {said[2] if said else str(error)[:300]}. {remedy}, or leave it out with hive.enabled=false."
        ) from error


def _from_settings(settings: Settings, host: str, port: int) -> Any:
    from pyhive.hive import connect

    auth = settings.hive.auth
    return connect(
        *(host, port),
        username=settings.hadoop.user or getpass.getuser(),
        auth=auth,
        password=settings.hive.password.get_secret_value() if auth == "LDAP" else None,
        kerberos_service_name="hive" if auth == "KERBEROS" else None,
    )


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
