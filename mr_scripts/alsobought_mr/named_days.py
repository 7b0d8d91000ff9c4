"""The day that a log's path names."""

import datetime as dt
import re

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}", re.IGNORECASE)
_KEY = re.compile(r"(?<![^/])(year|month|day|yyyy|mm|dd|y|m|d)=", re.IGNORECASE)
_DATE = re.compile(
    r"(?<!\d)(199\d|20\d\d)"
    r"(?:([-_./])(\d\d?)[-_./](\d\d?)|/?(\d\d)/?(\d\d))"
    r"(?:\d\d){0,3}(?!\d)"  # An hour, a minute and a second may follow.
)


def day_in_name(path: str) -> dt.date | None:
    """Return the first date in a path such as `dt=2024-03-01/a.csv`, `2024/3/1/a.csv` or `a-20240301.csv`."""
    for found in _DATE.finditer(_KEY.sub("", _UUID.sub("", path))):
        try:
            return dt.date(int(found[1]), int(found[3] or found[5]), int(found[4] or found[6]))
        except ValueError:
            continue
    return None
