"""Phoenix views of the HBase tables. They never change, so a query is right all through a switch."""

import alsobought_hql
from alsobought.backends import sites
from alsobought.core.errors import Problem
from alsobought.settings import Settings


def create_views(settings: Settings) -> None:
    url = sites.phoenix(settings)
    if not url:
        return
    import phoenixdb
    import requests

    prefix = settings.hbase.prefix
    try:
        requests.head(url, timeout=30)  # phoenixdb would wait for ever, or fail with a second traceback
        with phoenixdb.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            # Phoenix 5.2.1 loops for ever on CREATE VIEW IF NOT EXISTS of a mapped view that does exist.
            cursor.execute("SELECT TABLE_SCHEM, TABLE_NAME FROM SYSTEM.CATALOG WHERE TABLE_TYPE = 'v'")
            views = [":".join(filter(None, row)) for row in cursor.fetchall()]
            for statement in alsobought_hql.statements("phoenix.sql", prefix=prefix, views=views):
                cursor.execute(statement)
    except (phoenixdb.Error, requests.RequestException) as error:
        raise Problem(
            f"Phoenix at {url} failed: {str(error)[:300]}. Start it, or leave it out with phoenix.enabled=false."
        ) from error
