"""What the settings decide when the DAG is parsed: its schedule, its trigger form, retries and alerts."""

import datetime as dt
import pkgutil
from typing import Any, get_args

from airflow.sdk import CronDataIntervalTimetable, Param

from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.settings.model import ModelSettings


def nightly(settings: Settings) -> CronDataIntervalTimetable:
    """The DAG runs at the shop's midnight, with the day that has just ended as the logical date."""
    return CronDataIntervalTimetable("0 0 * * *", timezone=settings.input.timezone)


def trigger_form(settings: Settings) -> dict[str, Param]:
    return {
        "day": Param(
            None,
            type=["null", "string"],
            format="date",
            title="Day",
            description=f"The model sees events up to the end of this day in {settings.input.timezone}. "
            "Empty means the logical date, and yesterday at the latest.",
        ),
        "wait": Param(
            True,
            type="boolean",
            title="Wait for the logs",
            description="Turn off to build at once from the logs that are complete now.",
        ),
        "force": Param(
            False,
            type="boolean",
            title="Force",
            description="Publish even if the day's volume or the model's quality is poor.",
        ),
        "algorithm": _model_param("algorithm", "Algorithm", "string"),
        "similarity": _model_param("similarity", "Similarity", "string"),
        "window_days": _model_param("window_days", "Window in days", "integer", minimum=0),
        "top_n": _model_param("top_n", "Items for each user", "integer", minimum=1),
    }


def _model_param(key: str, title: str, kind: str, **schema: Any) -> Param:
    field = ModelSettings.model_fields[key]
    if kind == "string":
        schema["enum"] = [None, *_words(field.annotation)]
    description = f"{field.description} Empty keeps the setting model.{key}."
    return Param(None, type=["null", kind], title=title, description=description, section="Model", **schema)


def _words(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [word for part in get_args(annotation) for word in _words(part)]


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
