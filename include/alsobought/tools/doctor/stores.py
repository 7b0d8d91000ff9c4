"""Checks of the places that results are published to. They only read."""

from alsobought.backends import sites
from alsobought.core.errors import Problem
from alsobought.settings import Settings

HBASE_SECONDS = 60


def hive(settings: Settings) -> str:
    from alsobought.stores.hive_session import session

    with session(settings) as server:
        server.cursor.execute("SHOW DATABASES")
        exists = (settings.hive.database.lower(),) in server.cursor.fetchall()
    state = "is there" if exists else "will be made by the first run"
    return f"It answers. The database {settings.hive.database} {state}."


def hbase(settings: Settings) -> str:
    from alsobought.stores.hbase.gateway import Gateway

    gateway = Gateway(settings, HBASE_SECONDS)
    tables = gateway.call(lambda connection: connection.tables())
    exist = f"{settings.hbase.prefix}item_recommendations".encode() in tables
    state = "are there" if exist else "will be made by the first run"
    return f"It answers at {gateway.host}:{gateway.port}. The tables {state}."


def phoenix(settings: Settings) -> str:
    import phoenixdb
    import requests

    url = str(sites.phoenix(settings))
    try:
        requests.head(url)  # phoenixdb prints a traceback for a connection that never opened
        with phoenixdb.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except (phoenixdb.Error, requests.RequestException) as error:
        raise Problem(
            f"Phoenix at {url} failed: {str(error)[:300]}\n"
            "Start its query server, correct phoenix.url, or leave it out with phoenix.enabled=false."
        ) from error
    return f"It answers at {url}."
