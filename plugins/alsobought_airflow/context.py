"""What a task takes from Airflow: its settings, its day and the way to report a failure."""

import datetime as dt
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from airflow.sdk import Connection, Context, conf
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException
from pydantic import SecretStr

from alsobought.core import days, remedies
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings
from alsobought.stores import hive_session
from alsobought.tools.homes import open_home

log = logging.getLogger(__name__)

NOTICE = "notice"
"""The XCom in which a task tells the page why it failed, or what it waits for."""
DAG_ID = "alsobought"
MODEL_PARAMS = ("algorithm", "similarity", "window_days", "top_n")


def configured(*overrides: str) -> Settings:
    """Load the settings. Airflow's `[alsobought]` section stands in for --home, --config and --set."""
    home, config = (conf.get("alsobought", key, fallback=None) for key in ("home", "config"))
    given: Any = conf.getjson("alsobought", "overrides", fallback=None) or []
    beside_airflow = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "alsobought")
    return open_home(
        home or os.environ.get("ALSOBOUGHT_HOME") or beside_airflow, config, [*given, *overrides]
    )


def settings_of(context: Context) -> Settings:
    """Return the settings of one DAG run: the configured ones, then the trigger form's, then the connections'."""
    params = context["params"]
    chosen = [f"model.{key}={params[key]}" for key in MODEL_PARAMS if params.get(key) is not None]
    settings = configured(*chosen)
    if conn_id := settings.airflow.hdfs_conn_id:
        from alsobought_airflow.hooks import HdfsHook

        chosen += HdfsHook(settings).overrides(connection(conn_id, "airflow.hdfs_conn_id"))
    if conn_id := settings.airflow.hive_conn_id:
        chosen.append(f"hive.host={connection(conn_id, 'airflow.hive_conn_id').host}")
    return configured(*chosen)


def with_target_url(settings: Settings) -> Settings:
    """Return the settings with the URL of `sql.target_conn_id`. Only the step that writes there may depend on it."""
    engine = sql_engine(settings.sql.target_conn_id, "sql.target_conn_id")
    url = SecretStr(engine.url.render_as_string(hide_password=False))
    return settings.model_copy(update={"sql": settings.sql.model_copy(update={"target_url": url})})


@contextmanager
def connected() -> Iterator[None]:
    """Inside, HDFS and Hive are reached through their providers' hooks, if the settings name connections."""
    settings = configured()
    with ExitStack() as stack:
        if conn_id := settings.airflow.hdfs_conn_id:
            from alsobought.backends.hadoop import hdfs
            from alsobought_airflow.hooks import HdfsHook

            session = HdfsHook(settings).session(connection(conn_id, "airflow.hdfs_conn_id"))
            stack.enter_context(hdfs.connecting(session))
        if settings.airflow.hive_conn_id:
            stack.enter_context(hive_session.connecting(partial(_hive, settings.airflow.hive_conn_id)))
        yield


def _hive(conn_id: str, database: str) -> Any:
    from airflow.providers.apache.hive.hooks.hive import HiveServer2Hook

    return HiveServer2Hook(conn_id).get_conn(database)


def requested_day(context: Context, settings: Settings) -> dt.date:
    """Return the day of a DAG run. A backfill ignores the trigger form's day, which all of its runs share."""
    run, asked = context["dag_run"], None if is_backfill(context) else context["params"].get("day")
    return days.day_of_run(asked, run.logical_date, run.run_after, settings.input.timezone)


def is_backfill(context: Context) -> bool:
    return context["dag_run"].run_type == "backfill"


def connection(conn_id: str, setting: str) -> Connection:
    try:
        return Connection.get(conn_id)
    except AirflowNotFoundException:
        raise Refusal(
            f"Airflow has no connection {conn_id!r}. Add it under Admin > Connections, or correct {setting}."
        ) from None


def sql_engine(conn_id: str, setting: str) -> sa.Engine:
    """Return an engine for a connection. Errors name `setting` as the place where it was chosen."""
    found = connection(conn_id, setting)
    try:
        hook: Any = found.get_hook()
    except (AirflowException, ImportError):
        raise Refusal(
            f"Connection {conn_id!r} has the type {found.conn_type!r}. Install the Airflow provider for it, "
            "such as apache-airflow-providers-postgres."
        ) from None
    if found.conn_type == "hiveserver2":
        return sa.create_engine("hive://", creator=hook.get_conn)
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise Refusal(f"Connection {conn_id!r} is not one to a SQL database. Correct {setting}.")
    return hook.get_sqlalchemy_engine()


@contextmanager
def explained(context: Context) -> Iterator[None]:
    """Fail with a problem's own words in place of its traceback, and never retry a refusal."""
    try:
        with remedies.for_airflow():
            yield
    except Problem as problem:
        log.error("%s", problem)
        context["ti"].xcom_push(NOTICE, str(problem))
        with suppress(Problem):  # The problem is then that very file, and names it.
            log.info("The settings file is %s. A task reads it afresh when it is cleared.", configured().file)
        failure = AirflowFailException if isinstance(problem, Refusal) else AirflowException
        raise failure(str(problem)) from None
