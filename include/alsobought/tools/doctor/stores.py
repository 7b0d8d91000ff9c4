"""Checks of the places that results are published to. Each writes a little, as a night would, and removes it."""

import shlex
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path, PurePosixPath

import polars as pl

import alsobought_hql
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.core.errors import Problem
from alsobought.settings import Settings
from alsobought.stores.hbase import phoenix as query_server
from alsobought.stores.hive_session import session

HBASE_SECONDS = 60


def hive(settings: Settings) -> str:
    """Hive reads our files as its own user, unless the server has doAs on. So make a table over one, and read it."""
    from alsobought.stores.hiveserver import HiveFailed

    hdfs, name, acts_as_us = Hdfs(settings), f"doctor_{uuid.uuid4().hex}", True
    folder = f"tables/{name}"
    with tempfile.TemporaryDirectory() as scratch:
        pl.DataFrame({"word": [name]}).write_parquet(Path(scratch, "file"), compression="snappy")
        hdfs.put(Path(scratch, "file"), f"{folder}/part-00000.parquet")
    try:
        with session(settings) as server:
            server.cursor.execute("SET hive.server2.enable.doAs")
            acts_as_us = server.cursor.fetchall() != [("hive.server2.enable.doAs=false",)]
            values = {"database": settings.hive.database, "table": name, "folder": hdfs.url(folder)}
            *create, select, drop = alsobought_hql.statements("doctor.hql", **values)
            try:
                for statement in (*create, select):
                    server.cursor.execute(statement)
                found = server.cursor.fetchall()
            finally:
                server.cursor.execute(drop)
    except HiveFailed as failure:
        if acts_as_us:
            raise
        raise Problem(
            f"Hive could not make and read a table over {hdfs.root}: {failure.cause}.\n"
            f"It works as its own user, usually hive, because doAs is off. To let that user in, run:\n{_acls(hdfs)}"
        ) from failure
    finally:
        with suppress(Problem):
            hdfs.delete(folder)
    if found != [(name,)]:
        raise Problem(
            f"Hive's table over {hdfs.url(folder)} does not show that folder's rows. Check hadoop.root."
        )
    return f"It made and read a table over {hdfs.root}, in the database {settings.hive.database}."


def _acls(hdfs: Hdfs) -> str:
    """Hive makes folders of its own under ours, so the default entries name both users."""
    above = [str(folder) for folder in reversed(PurePosixPath(hdfs.root).parents)]
    closed = [path for path in above if not int(hdfs.status(path)["permission"], 8) & 1]
    entries = f"user:hive:rwx,default:user:hive:rwx,default:user:{hdfs.site.user}:rwx"
    commands = [f"-m user:hive:--x {shlex.quote(hdfs.url(path))}" for path in closed]
    commands.append(f"-R -m {entries} {shlex.quote(hdfs.url(''))}")
    return "\n".join(f"hdfs dfs -setfacl {command}" for command in commands)


def hbase(settings: Settings) -> str:
    """Write to our table of pointers. If there is none yet, the first night must make tables, so make one."""
    from alsobought.stores.hbase import rows
    from alsobought.stores.hbase.gateway import Gateway

    gateway, prefix, name = (
        Gateway(settings, HBASE_SECONDS),
        settings.hbase.prefix,
        f"doctor_{uuid.uuid4().hex}",
    )
    exists = (prefix + rows.POINTER).encode() in gateway.call(lambda connection: connection.tables())
    table = rows.POINTER if exists else name
    if not exists:
        gateway.call(lambda connection: connection.create_table(prefix + name, {"cf": {}}))
    try:
        gateway.on(table, lambda opened: opened.put(name, {b"cf:probe": b""}))
        gateway.on(table, lambda opened: opened.delete(name))
    finally:
        if not exists:
            gateway.call(lambda connection: connection.delete_table(prefix + name, disable=True))
    state = "are there" if exists else "will be made by the first run"
    return f"It took a write at {gateway.host}:{gateway.port}. The tables {state}."


def phoenix(settings: Settings) -> str:
    query_server.execute(settings, "SELECT 1")
    return f"It answers at {query_server.address_of(settings)}."
