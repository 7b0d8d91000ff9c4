"""What the settings decide when the DAG is parsed: its schedule, its trigger form, retries and alerts."""

import datetime as dt
import pkgutil
from typing import Any

from airflow.sdk import CronDataIntervalTimetable, Param

from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.settings.model import ModelSettings
from alsobought_airflow.formats import DAY_THAT_HAS_BEGUN

IN_A_BACKFILL = 'A backfill uses this only if "Override parameters on existing runs" is ticked.'
"""Without that tick, Airflow's form does not send its values at all, even for new runs."""


def nightly(settings: Settings) -> CronDataIntervalTimetable:
    """The DAG runs at the shop's midnight, with the day that has just ended as the logical date."""
    return CronDataIntervalTimetable("0 0 * * *", timezone=settings.input.timezone)


def trigger_form(settings: Settings) -> dict[str, Param]:
    return {
        "day": Param(
            None,
            type=["null", "string"],
            format="date",
            allOf=[{"format": DAY_THAT_HAS_BEGUN}],
            title="Day",
            description=f"The model sees events up to the end of this day in {settings.input.timezone}. "
            "It cannot be in the future. Empty means the logical date, and yesterday at the latest. "
            "A backfill ignores this, and builds the days of its date range.",
        ),
        "wait": Param(
            True,
            type="boolean",
            title="Wait for the logs",
            description=f"Turn off to build at once from the logs that are complete now. {IN_A_BACKFILL}",
        ),
        "force": Param(
            False,
            type="boolean",
            title="Force",
            description=f"Go on even if columns seem swapped, or the volume or quality is poor. {IN_A_BACKFILL}",
        ),
        "replace": Param(
            False,
            type="boolean",
            title="Replace",
            description="The day's logs, and those that are new or changed, replace their earlier versions on the days "
            f"that they cover. {IN_A_BACKFILL}",
        ),
        "algorithm": _model_param("algorithm", title="Algorithm"),
        "similarity": _model_param("similarity", title="Similarity"),
        "window_days": _model_param("window_days", title="Window in days"),
        "top_n": _model_param("top_n", title="Items for each user"),
    }


def _model_param(key: str, *, title: str) -> Param:
    """The field has the choices and the limits of its setting, so the form refuses what a run would."""
    setting = ModelSettings.model_json_schema()["properties"][key]
    setting |= setting.get("anyOf", [{}])[0]
    schema = {name: setting[name] for name in ("minimum", "maximum") if name in setting}
    if "enum" in setting:
        schema["enum"] = [None, *setting["enum"]]
    most = f" It is at most {setting['maximum']:,}." if "maximum" in setting else ""
    description = f"{setting['description']}{most} Empty keeps the setting model.{key}. {IN_A_BACKFILL}"
    return Param(
        None, type=["null", setting["type"]], title=title, description=description, section="Model", **schema
    )


def task_defaults(settings: Settings) -> dict[str, Any]:
    return {
        "owner": "alsobought",
        "retries": settings.airflow.retries,
        "retry_delay": dt.timedelta(seconds=settings.airflow.retry_seconds),
        "on_failure_callback": _notifier(settings) if settings.airflow.notifier else None,
    }


def _notifier(settings: Settings) -> Any:
    """Make the notifier while the DAG is parsed, so that a mistake shows before the night it is needed."""
    try:
        return pkgutil.resolve_name(settings.airflow.notifier)(**settings.airflow.notifier_arguments)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise Refusal(f"Check airflow.notifier and airflow.notifier_arguments: {error}") from None
