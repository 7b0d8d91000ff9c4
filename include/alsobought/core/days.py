"""Days, which begin and end in the shop's time zone, `input.timezone`."""

import datetime as dt
import re
from zoneinfo import ZoneInfo

ONE_DAY = dt.timedelta(days=1)

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}", re.IGNORECASE)
_KEY = re.compile(r"(?<![^/])(year|month|day|yyyy|mm|dd|y|m|d)=", re.IGNORECASE)
_DATE = re.compile(
    r"(?<!\d)(199\d|20\d\d)"
    r"(?:([-_./])(\d\d?)[-_./](\d\d?)|/?(\d\d)/?(\d\d))"
    r"(?:\d\d){0,3}(?!\d)"  # An hour, a minute and a second may follow.
)


def local_date(moment: dt.datetime, zone: str) -> dt.date:
    return moment.astimezone(ZoneInfo(zone)).date()


def today(zone: str) -> dt.date:
    return local_date(dt.datetime.now(dt.UTC), zone)


def yesterday(zone: str) -> dt.date:
    return today(zone) - ONE_DAY


def start_of(day: dt.date, zone: str) -> dt.datetime:
    return dt.datetime.combine(day, dt.time(), ZoneInfo(zone))


def between(first: dt.date, last: dt.date) -> list[dt.date]:
    return [first + ONE_DAY * n for n in range((last - first).days + 1)]


def day_of_run(
    asked: str | None, logical_date: dt.datetime | None, run_after: dt.datetime, zone: str
) -> dt.date:
    """Return the day that a DAG run is for: the one asked for, else its logical date, else yesterday.

    The trigger form offers the present moment as the logical date, and today is not over, so
    a logical date never gives a day later than yesterday.
    """
    if asked:
        return dt.date.fromisoformat(asked)
    return min(local_date(logical_date or run_after, zone), local_date(run_after, zone) - ONE_DAY)


def day_in_name(path: str) -> dt.date | None:
    """Return the first date in a path such as `dt=2024-03-01/a.csv`, `2024/3/1/a.csv` or `a-20240301.csv`."""
    for found in _DATE.finditer(_KEY.sub("", _UUID.sub("", path))):
        try:
            return dt.date(int(found[1]), int(found[3] or found[5]), int(found[4] or found[6]))
        except ValueError:
            continue
    return None


def latest(zone: str) -> dt.date:
    """Return the last day that an event can have. It is tomorrow, since a clock may be ahead."""
    return today(zone) + ONE_DAY
