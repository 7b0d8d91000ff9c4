"""Dates as people and spreadsheets write them. Slow, so `times` asks once for each distinct text."""

import re
from datetime import UTC, datetime, timedelta

from alsobought_mr.parsing.layout import Order

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
EITHER_WAY = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
"""A date whose day and month could be in either order."""

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:t|[ ,:_]+)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?"
    r"(?(sign)(?: utc| \(.*\)|\[.*\])?))?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    *(
        re.compile(_WEEKDAY + date + _CLOCK)
        for date in (
            # Not 2021-06-1, which was cut short.
            r"(?P<year>\d{4})[-/.年](?!0\d-\d$)(?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
            r"(?P<first>\d\d?)[-/.](?P<then>\d\d?)[-/.]" + _YEAR,
            r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3})[a-z]*\.?[-/ ]" + _YEAR,
            r"(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        )
    ),
    re.compile(
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
        r"(?:[t ]?(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?(?P<utc>z)?)?"
    ),
]


def parse(text: str, order: Order | None) -> datetime | None:
    """The time, in UTC if the text gives its zone and naive if not. None if it is no time."""
    text = " ".join(text.lower().split())
    for form in _FORMS:
        if match := form.fullmatch(text):
            try:
                return _assemble({name: part for name, part in match.groupdict().items() if part}, order)
            except (ValueError, OverflowError):
                return None
    return None


def _assemble(parts: dict[str, str], order: Order | None) -> datetime | None:
    if "first" in parts:
        pair = parts["first"], parts["then"]
        if order is None and int(pair[0]) != int(pair[1]):
            return None
        parts["day"], parts["month"] = pair if order == "day first" else pair[::-1]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As strptime has it.
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"]) + 1
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    microsecond = int(parts.get("part", "").ljust(6, "0")[:6])
    time = datetime(year, month, int(parts["day"]), hour, minute, second, microsecond)
    if "utc" not in parts and "sign" not in parts:
        return time
    offset = timedelta(hours=int(parts.get("hours", 0)), minutes=int(parts.get("minutes", 0)))
    return (time + offset if parts.get("sign") == "-" else time - offset).replace(tzinfo=UTC)
