"""Events from PostgreSQL and Hive, and results to PostgreSQL. Both are the real servers."""

import datetime as dt
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from serving_kit import free_port
from shops import DAY, Shop, noon, random_rows

from alsobought.core import days
from alsobought.core.errors import Problem, Refusal
from alsobought.pipeline.intake import clean, upload
from alsobought.pipeline.steps import STEPS, started
from alsobought.tools.airflow.environment import PYTHON, SettingsOptions, environment

pytestmark = pytest.mark.slow

BEFORE, AFTER = DAY - days.ONE_DAY, DAY + days.ONE_DAY
ODD = 'Events"; DROP TABLE x; -- 100%'
SOURCE = ["sql.source_conn_id=shop", f"sql.source_table={ODD}", "sql.day_column=Day", "model.window_days=3"]
TARGETS = [
    "sql.target_conn_id=shop",
    "sql.targets.recommendations=For You",
    "sql.targets.popularity=public.top",
]


@pytest.fixture(scope="module")
def postgres():
    """The port of a new server. It refuses to run as root."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            subprocess.run([programs / program, "-D", "data", *words], cwd=folder, user=user, check=True)

        call("initdb", "--username=shop", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield port
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def sql(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow")))
    from alsobought_airflow import sql_source

    return sql_source


@pytest.fixture
def database(postgres, monkeypatch):
    import psycopg

    name, server = f"d{uuid.uuid4().hex}", f"postgresql://shop@127.0.0.1:{postgres}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as first:
        first.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", f"{server}/{name}")
    with psycopg.connect(f"{server}/{name}", autocommit=True) as connection:
        yield connection


def fill(database, rows, kind="date", value="to_timestamp(ts) AT TIME ZONE 'UTC'"):
    table = '"' + ODD.replace('"', '""') + '"'
    database.execute("CREATE TABLE IF NOT EXISTS raw (user_id text, item_id text, behavior text, ts bigint)")
    with database.cursor().copy("COPY raw FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    columns = f'user_id, item_id, behavior, to_timestamp(ts) AS event_time, ({value})::{kind} AS "Day"'
    database.execute(f"CREATE OR REPLACE VIEW {table} AS SELECT {columns} FROM raw")


def night(sql, settings, day):
    with started(settings, day=day) as run:
        with sql.extracted(run):
            run.do(upload)
        for step in STEPS[1:]:
            if step.applies(settings):
                run.do(step)
        return run.result(clean).intake.rows


def to_tables():
    """The settings with which a command reaches the DAG's tables."""
    return [*TARGETS, "sql.target_url=" + os.environ["AIRFLOW_CONN_SHOP"].replace("://", "+psycopg://")]


def from_files(shop, rows, day):
    plain = Shop(shop.folder / "plain", "model.window_days=3")
    plain.run(plain.log(rows), day=day)
    return plain.tables()


def test_the_dag_goes_from_a_table_to_tables(shop, database, tmp_path):
    rows = [
        *random_rows(1, day=AFTER, days=5),
        ("o'brien %s :x", "茶\\", "buy", noon()),
        (None, "i1", "buy", noon()),
    ]
    fill(database, rows)
    given = SettingsOptions(None, [*shop.always, *SOURCE, *TARGETS, "airflow.retries=0"])
    variables = environment(shop.settings(), given, tmp_path / "airflow", os.environ)
    command = [*PYTHON, "-m", "alsobought_airflow.once", str(DAY)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = from_files(shop, [row for row in rows if row[0]], DAY)
    assert shop.tables() == expected
    assert shop.live.manifest.counters["anonymous"] == 1
    written = database.execute('SELECT user_id, rank, item_id, score FROM "For You"').fetchall()
    assert sorted(written) == sorted(expected["recommendations"])
    assert sorted(database.execute("SELECT item_id, users FROM top")) == sorted(expected["popularity"])
    assert not (shop.home / "extracts").exists()
    assert not list(shop.home.glob("runs/*"))


def test_a_missing_target_connection_fails_only_the_write_back(shop, database, tmp_path):
    fill(database, random_rows(1))
    chosen = [*shop.always, *SOURCE, *TARGETS, "sql.target_conn_id=absent", "airflow.retries=0"]
    variables = environment(shop.settings(), SettingsOptions(None, chosen), tmp_path / "airflow", os.environ)
    command = [*PYTHON, "-m", "alsobought_airflow.once", str(DAY)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count("Airflow has no connection 'absent'") == 1
    assert shop.live.day == DAY
    assert not list(shop.home.glob("runs/*"))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("timestamptz", "to_timestamp(ts)"),
        ("timestamp", "to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai'"),
        ("bigint", "ts"),
        ("bigint", "ts * 1000"),
        ("text", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYY-MM-DD HH24:MI')"),
        ("int", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDD')"),
        ("int", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDDHH24')"),
        ("text", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDDHH24')"),
        ("bigint", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDDHH24MI')"),
        ("numeric", "to_char(to_timestamp(ts) AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDDHH24MISS')"),
    ],
)
def test_a_day_is_cut_at_the_shops_midnight(shop, sql, database, tmp_path, kind, value):
    midnight = int(days.start_of(DAY, "Asia/Shanghai").timestamp())
    fill(database, [("u", "A", "buy", midnight + n) for n in (-1, 0, 86_399, 86_400)], kind, value)
    settings = shop.settings(*SOURCE, "input.timezone=Asia/Shanghai")
    with sql.events_of(settings) as events:
        assert [events.save(day, tmp_path / "day") for day in (BEFORE, DAY, AFTER)] == [1, 2, 1]
    assert not sql.survey(settings, DAY).waiting_for
    assert sql.survey(settings, DAY + dt.timedelta(9)).absent


def test_late_rows_reach_the_next_model_and_none_counts_twice(shop, sql, database):
    rows, late = random_rows(1, days=2), [*random_rows(2, 50, day=DAY), *random_rows(3, day=AFTER)]
    fill(database, rows)
    night(sql, shop.settings(*SOURCE), DAY)
    fill(database, late)
    night(sql, shop.settings(*SOURCE), AFTER)
    assert shop.tables() == from_files(shop, rows + late, AFTER)
    [plan] = (stage for stage in shop.live.manifest.stages if stage.name == "plan")
    assert plan.counters["events"] == len(set(rows + late))


def test_mistakes_are_named(shop, sql, database):
    fill(database, random_rows(1, 5))
    for override, said in [
        ("sql.source_conn_id=other", "no connection 'other'"),
        ("sql.source_table=missing", 'relation "missing" does not exist'),
        ("sql.day_column=behavior", "sql.day_column holds"),
    ]:
        with pytest.raises(Problem, match=said):
            sql.survey(shop.settings(*SOURCE, override), DAY)


def test_a_failed_write_leaves_every_table_as_it_was(shop, sql, database):
    shop.run(shop.log(random_rows(1)), *to_tables())
    before, log = database.execute('SELECT * FROM "For You"').fetchall(), shop.log(random_rows(2, day=AFTER))
    database.execute("ALTER TABLE top ADD CONSTRAINT fault CHECK (users < 3) NOT VALID")
    with pytest.raises(Problem, match="fault"):
        shop.run(log, *to_tables())
    assert database.execute('SELECT * FROM "For You"').fetchall() == before
    database.execute("ALTER TABLE top DROP CONSTRAINT fault")
    report = shop.run(log, *to_tables())
    assert shop.counters(report, "write-back")["popularity"] == len(shop.table("popularity"))
    assert database.execute('SELECT DISTINCT generation FROM "For You"').fetchall() == [
        (report["generation"],)
    ]


def test_an_older_day_never_replaces_a_newer(shop, sql, database):
    newer = shop.run(shop.log(random_rows(2, day=AFTER, days=2)), *to_tables())["generation"]
    shop.run(shop.folder / "logs", *to_tables(), day=DAY)
    Shop(shop.folder / "rebuilt").run("u1:A,B; u2:A", *to_tables())
    assert database.execute("SELECT DISTINCT generation FROM top").fetchall() == [(newer,)]


def test_someone_elses_table_is_never_emptied(shop, sql, database):
    database.execute("CREATE TABLE top AS SELECT 'A' AS item_id, 1 AS users")
    with pytest.raises(Refusal, match="left alone"):
        shop.run("u1:A,B; u2:A", *to_tables())
    assert database.execute("SELECT * FROM top").fetchall() == [("A", 1)]


@pytest.mark.cluster
def test_a_hive_table_is_a_source(shop, sql, cluster, on_hadoop, monkeypatch):
    from pyhive import hive

    from alsobought.backends import storage_for

    hadoop, rows = shop.settings(*on_hadoop), random_rows(1, days=2)
    (host, port), hdfs, name = cluster.hive, storage_for(hadoop), hadoop.hive.database
    for day in (BEFORE, DAY):
        hdfs.put(shop.log([row for row in rows if abs(row[3] - noon(day)) < 40_000]), f"clicks/dt={day}/0")
    with closing(hive.connect(host, port)) as connection:
        for statement in (
            f"CREATE DATABASE {name}",
            f"CREATE EXTERNAL TABLE {name}.clicks "
            "(user_id STRING, item_id STRING, behavior STRING, `timestamp` BIGINT) "
            f"PARTITIONED BY (dt STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{hdfs.root}/clicks'",
            f"MSCK REPAIR TABLE {name}.clicks",
        ):
            connection.cursor().execute(statement)
    monkeypatch.setenv(
        "AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "hiveserver2", "host": host, "port": port})
    )
    settings = shop.settings(*SOURCE, f"sql.source_table={name}.clicks", "sql.day_column=dt")
    assert sql.survey(settings, AFTER).absent
    assert night(sql, settings, DAY)["kept"] == len(rows)
    assert shop.tables() == from_files(shop, rows, DAY)
