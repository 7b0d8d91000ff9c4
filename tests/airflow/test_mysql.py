"""Ids stay exact in a real MariaDB, whose default collation ignores case and accents."""

import datetime as dt
import getpass
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from airflows import eventually

from alsobought.pipeline.forget import forget

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    """The URL of a new server, which listens only on a socket in its own folder."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        options = [
            f"--datadir={folder}",
            f"--socket={socket}",
            f"--user={getpass.getuser()}",
            "--skip-networking",
        ]
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        process = subprocess.Popen([program, "--no-defaults", *options, "--skip-grant-tables"])
        try:
            eventually(lambda: socket.exists() or process.poll() is not None, pause=0.1)
            yield sa.make_url(f"mysql+pymysql://shop@localhost/?unix_socket={socket}")
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def database(server):
    name = f"d{uuid.uuid4().hex}"
    with sa.create_engine(server, poolclass=sa.NullPool).connect() as first:
        first.exec_driver_sql(f"CREATE DATABASE {name} COLLATE utf8mb4_general_ci")
    engine = sa.create_engine(server.set(database=name), poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection


@pytest.mark.parametrize("made_by_0_1", [False, True])
def test_a_user_gets_and_loses_only_their_own_list(shop, database, made_by_0_1):
    if made_by_0_1:
        columns = (
            "user_id VARCHAR(256), `rank` BIGINT, item_id VARCHAR(256), score DOUBLE, generation VARCHAR(64)"
        )
        database.exec_driver_sql(f"CREATE TABLE lists ({columns})")
    shop.always += [f"sql.target_url={database.engine.url}", "sql.targets.recommendations=lists"]
    shop.run("u1:A,B; u2:C,D; u3:E,F; ana:A; ANA:C; aña:E")

    def items_of(user):
        return database.scalars(
            sa.text("SELECT item_id FROM lists WHERE user_id = :user"), {"user": user}
        ).all()

    assert [items_of(user) for user in ("ana", "ANA", "aña")] == [["B"], ["D"], ["F"]]
    forget(shop.settings(), ["ANA"])
    assert [items_of(user) for user in ("ana", "ANA", "aña")] == [["B"], [], ["F"]]


def test_binary_ids_are_read_as_text_or_as_hex(shop, database, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from alsobought_airflow.sql_source import SourceTable

    key = uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d400")
    database.exec_driver_sql("CREATE TABLE events (user_id BINARY(16), item_id BINARY(8), day DATE)")
    database.exec_driver_sql("INSERT INTO events VALUES (%s, %s, '2024-03-01')", (key.bytes, "thé"))
    events = SourceTable(
        database, shop.settings("sql.source_conn_id=shop", "sql.source_table=events", "sql.day_column=day")
    )
    events.save(dt.date(2024, 3, 1), tmp_path / "day.parquet")
    assert pl.read_parquet(tmp_path / "day.parquet").rows() == [(f"0x{key.hex}", "thé", "2024-03-01")]
