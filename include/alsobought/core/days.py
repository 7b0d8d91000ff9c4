"""Days, which begin and end in the shop's time zone, `input.timezone`."""

import datetime as dt
from zoneinfo import ZoneInfo

ONE_DAY = dt.timedelta(days=1)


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


def latest(zone: str) -> dt.date:
    """Return the last day that an event can have. It is tomorrow, since a clock may be ahead."""
    return today(zone) + ONE_DAY
