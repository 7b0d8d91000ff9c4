"""What a task takes from Airflow: its settings, its day and the way to report a failure."""

import datetime as dt
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from airflow.sdk import Connection, Context, conf
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException
from pydantic import SecretStr

from alsobought.core import days, remedies
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings, load

log = logging.getLogger(__name__)

DAG_ID = "alsobought"
WEBHDFS_PORT = 9870
MODEL_PARAMS = ("algorithm", "similarity", "window_days", "top_n")


def configured(*overrides: str) -> Settings:
    """Load the settings. Airflow's `[alsobought]` section stands in for --home, --config and --set."""
    home, config = (conf.get("alsobought", key, fallback=None) for key in ("home", "config"))
    given: Any = conf.getjson("alsobought", "overrides", fallback=None) or []
    beside_airflow = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "alsobought")
    return load(home or os.environ.get("ALSOBOUGHT_HOME") or beside_airflow, config, [*given, *overrides])


def settings_of(context: Context) -> Settings:
    """Return the settings of one DAG run: the configured ones, then the trigger form's, then the connections'."""
    params = context["params"]
    chosen = [f"model.{key}={params[key]}" for key in MODEL_PARAMS if params.get(key) is not None]
    settings = configured(*chosen)
    if conn_id := settings.airflow.hdfs_conn_id:
        chosen += webhdfs_settings(connection(conn_id, "airflow.hdfs_conn_id"))
    if conn_id := settings.airflow.hive_conn_id:
        chosen.append(f"hive.host={connection(conn_id, 'airflow.hive_conn_id').host}")
    return configured(*chosen)


def with_target_url(settings: Settings) -> Settings:
    """Return the settings with the URL of `sql.target_conn_id`. Only the step that writes there may depend on it."""
    engine = sql_engine(settings.sql.target_conn_id, "sql.target_conn_id")
    url = SecretStr(engine.url.render_as_string(hide_password=False))
    return settings.model_copy(update={"sql": settings.sql.model_copy(update={"target_url": url})})


def hive_connection(settings: Settings) -> AbstractContextManager[object]:
    """Return a context in which Hive is reached through the hive provider's hook."""
    if not settings.airflow.hive_conn_id:
        return nullcontext()
    from airflow.providers.apache.hive.hooks.hive import HiveServer2Hook

    from alsobought.stores.hive_session import connecting

    return connecting(lambda: HiveServer2Hook(settings.airflow.hive_conn_id).get_conn("default"))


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


def webhdfs_settings(connection: Connection) -> list[str]:
    """Read a connection as the hdfs provider does. Its own client has no timeouts and trusts any certificate."""
    scheme = "https" if str(connection.extra_dejson.get("use_ssl")).lower() == "true" else "http"
    path = f"/{connection.schema}" if connection.schema else ""
    hosts = (connection.host or "").split(",")
    addresses = (f"{scheme}://{host.strip()}:{connection.port or WEBHDFS_PORT}{path}" for host in hosts)
    user = [f"hadoop.user={connection.login}"] if connection.login else []
    return [f"hadoop.webhdfs={';'.join(addresses)}", *user]


@contextmanager
def explained() -> Iterator[None]:
    """Fail with a problem's own words in place of its traceback, and never retry a refusal."""
    try:
        with remedies.for_airflow():
            yield
    except Problem as problem:
        log.error("%s", problem)
        with suppress(Problem):  # The problem is then that very file, and names it.
            log.info("The settings file is %s. A task reads it afresh when it is cleared.", configured().file)
        failure = AirflowFailException if isinstance(problem, Refusal) else AirflowException
        raise failure(str(problem)) from None
