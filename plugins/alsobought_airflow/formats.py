"""A check for the trigger form that JSON Schema lacks. A limit in the DAG itself would change the DAG every day."""

import datetime as dt

from jsonschema import FormatChecker

from alsobought.core import days

DAY_THAT_HAS_BEGUN = "day that has begun"
EARLIEST_ZONE = "Pacific/Kiritimati"


def _has_begun(day: object) -> bool:
    """The shop's time zone is not known here, so a day passes if it has begun anywhere."""
    return (
        not isinstance(day, str) or dt.date.fromisoformat(day) <= days.yesterday(EARLIEST_ZONE) + days.ONE_DAY
    )


def register() -> None:
    """Airflow validates a form's values with every format that the class knows."""
    FormatChecker.checkers[DAY_THAT_HAS_BEGUN] = (_has_begun, ValueError)
