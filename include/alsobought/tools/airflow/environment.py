"""Airflow's configuration, as the environment of its processes."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from alsobought.settings import Settings

PYTHON = (sys.executable, "-P")
"""-P keeps a folder named `airflow` in the current one from being imported."""

DEFAULTS = {
    "AIRFLOW__CORE__PARALLELISM": "2",  # One step uses every core.
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__DATABASE__SQL_ALCHEMY_CONNECT_ARGS": "alsobought_airflow.sqlite.CONNECT_ARGS",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "120",
    "AIRFLOW__DAG_PROCESSOR__PRINT_STATS_INTERVAL": "0",
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",  # A busy step can slow the API server.
    "AIRFLOW__API__INSTANCE_NAME": "alsobought",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
}


@dataclass(frozen=True)
class SettingsOptions:
    """Tasks get a command's --config and --set and load them afresh, so they see later edits of the file."""

    config: Path | None = None
    overrides: Sequence[str] = ()


def environment(
    settings: Settings, options: SettingsOptions, folder: Path, outer: Mapping[str, str]
) -> dict[str, str]:
    """`outer` may tune Airflow or give it a database, but cannot point it at another home or other DAGs."""
    config = options.config or os.environ.get("ALSOBOUGHT_CONFIG")
    return {
        **DEFAULTS,
        **outer,
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW_CONFIG": str(folder / "airflow.cfg"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(files("alsobought_dags")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__DEFAULT_TIMEZONE": settings.input.timezone,
        "AIRFLOW__ALSOBOUGHT__HOME": str(settings.home),
        "AIRFLOW__ALSOBOUGHT__CONFIG": str(Path(config).resolve()) if config else "",
        # Airflow would expand a $NAME in a value.
        "AIRFLOW__ALSOBOUGHT__OVERRIDES": json.dumps(list(options.overrides)).replace("$", r"\u0024"),
    }
