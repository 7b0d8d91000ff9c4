"""Phoenix views of the HBase tables. They never change, so a query is right all through a switch."""

from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests

import alsobought_hql
from alsobought.backends.hadoop.security import Security, distrust_in
from alsobought.core.deadline import within
from alsobought.core.errors import Problem
from alsobought.settings import Settings

SECONDS = 300
"""Phoenix's first connection makes its own tables, which can take minutes."""
REMEDY = "correct phoenix.url, or leave it out with phoenix.enabled=false."


def address_of(settings: Settings) -> str:
    """Return the query server's URL without its query, which may hold a password."""
    return settings.phoenix.url.partition("?")[0]


def execute(settings: Settings, statement: str) -> list[Any]:
    """Run one statement, and return its rows if it has any."""
    late = f"Phoenix at {address_of(settings)} did not answer in {SECONDS} s. Look in its log, {REMEDY}"
    return within(SECONDS, partial(_execute, settings, statement), otherwise=late)


def _execute(settings: Settings, statement: str) -> list[Any]:
    import phoenixdb

    url, security = settings.phoenix.url, Security(settings)
    chosen = parse_qs(urlsplit(url).query)
    options = {"verify": security.ca_file or chosen.get("truststore", [None])[0]}
    if security.kerberos and "authentication" not in chosen:
        security.sign_in()
        options["authentication"] = "SPNEGO"
    try:
        # Without a server, phoenixdb would fail with a second traceback.
        requests.head(address_of(settings), timeout=30, verify=options["verify"])
        with phoenixdb.connect(url, autocommit=True, **options) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []
    except (phoenixdb.Error, requests.RequestException) as error:
        cause = str(error)[:300] if isinstance(error, phoenixdb.Error) else type(error).__name__
        raise Problem(
            f"Phoenix at {address_of(settings)} failed: {distrust_in(error) or cause}. "
            f"Start its query server, {REMEDY}"
        ) from None


def create_views(settings: Settings) -> None:
    if not settings.has_phoenix:
        return
    # Phoenix 5.2.1 loops for ever on CREATE VIEW IF NOT EXISTS of a mapped view that does exist.
    found = execute(settings, "SELECT TABLE_SCHEM, TABLE_NAME FROM SYSTEM.CATALOG WHERE TABLE_TYPE = 'v'")
    views = [":".join(filter(None, row)) for row in found]
    for statement in alsobought_hql.statements("phoenix.sql", prefix=settings.hbase.prefix, views=views):
        execute(settings, statement)
