"""Hive's tables over the Parquet in HDFS, and the views that show the live generation."""

import datetime as dt
import getpass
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

FORMAT = 1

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
def session(settings: Settings) -> Iterator["Hive"]:
    address = sites.hive(settings)
    if not address:
        raise Refusal("There is no Hive. It needs backend=hadoop, and hive.host or `alsobought cluster up`.")
    from alsobought.backends.hadoop.hdfs import Hdfs  # first, as it explains a missing hadoop extra

    url = Hdfs(settings).url
    from pyhive.exc import Error
    from thrift.Thrift import TException

    connect = _connect.get() or partial(_from_settings, settings, *address)
    try:
        with closing(connect()) as connection, closing(connection.cursor()) as cursor:
            yield Hive(cursor, settings.hive.database, url)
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


class Hive:
    def __init__(self, cursor: Any, database: str, url: Callable[[str], str]) -> None:
        self.cursor, self.database, self.url = cursor, database, url
        cursor.execute("SET hive.variable.substitute=false")  # or `${...}` in a path would be expanded

    def run(self, file: str, **values: object) -> list[tuple]:
        """Run a file of `alsobought_hql`, and return the rows of its last statement."""
        for statement in alsobought_hql.statements(file, database=self.database, **values):
            self.cursor.execute(statement)
        return self.cursor.fetchall() if self.cursor.description else []

    def create_tables(self) -> None:
        root = self.url("tables")
        properties = dict(self.run("tables.hql", root=root, format=FORMAT))
        if int(properties.get("alsobought.format", FORMAT)) > FORMAT:
            raise Refusal(f"The Hive database {self.database} is from a newer alsobought. Upgrade this one.")
        if properties.get("alsobought.root") != root:
            raise Refusal(
                f"The table {self.database}.events is not over {root}. "
                "Choose another hive.database, or drop that one."
            )

    def set_event_days(self, days: set[dt.date]) -> None:
        shown = {dt.date.fromisoformat(name.removeprefix("day=")) for (name,) in self.run("event_days.hql")}
        self.run("event_partitions.hql", added=sorted(days - shown), dropped=sorted(shown - days))

    def set_day(self, day: dt.date, id: str | None) -> None:
        """Point a day's partitions at a generation's files, or drop them."""
        self.run("day.hql", day=day, folder=id and self.url(f"generations/{id}"))

    def add_evaluation(self, day: dt.date) -> None:
        self.run("evaluation_partition.hql", day=day)

    def switch(self, day: dt.date, id: str) -> None:
        self.run("views.hql", day=day, generation=id)
