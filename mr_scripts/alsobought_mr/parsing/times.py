"""Times, a column at a time, as microseconds since 1970. How one is read never depends on its neighbours."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from alsobought_mr.parsing import dates
from alsobought_mr.parsing.layout import Order
from alsobought_mr.parsing.text import PADDING

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_ISO = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?"
_FRACTION = r"^(?:[0-9]+\.[0-9]+|[0-9]\.[0-9]{9,}[eE]\+?[0-9]+)$"  # 1.62346E+12 has lost its hours.


def read(raw: pl.Series, zone: str, order: Order | None, pattern: str | None) -> pl.Series:
    """Null where there is no time. Quick readers go first, and each gets only what is left."""
    if isinstance(raw.dtype, pl.Datetime):
        return _instants(raw, zone)
    readers: list[Callable[[pl.Series], pl.Series]] = [
        _epochs,
        partial(_iso, zone=zone),
        _fractional_epochs,
        partial(_written, zone=zone, order=order),
    ]
    if pattern:
        # Other logs of the run may need no pattern. But after %Y-%d-%m or %Y%m%d%H, the usual forms mislead.
        misleading = re.match(r"%[Yy].?%d|%[Yy]%m%d%H", pattern)
        readers = [partial(by_pattern, zone=zone, pattern=pattern), *([] if misleading else readers)]
    times = readers[0](raw)
    if times.has_nulls():
        raw = raw.str.strip_chars(PADDING + "\ufeff")
        for reader in readers:
            if len(left := (times.is_null() & (raw != "")).arg_true()):
                times = times.scatter(left, reader(raw.gather(left)))
    return times


def days(times: pl.Series, zone: str) -> pl.Series:
    """The calendar day of each time in the zone."""
    if zone == "UTC":
        return (times // DAY).cast(pl.Int32).cast(pl.Date)
    return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.date()


def midnights(times: pl.Series, zone: str) -> pl.Series:
    """Return the start of each time's day in the zone."""
    return _instants(days(times, zone).cast(pl.Datetime("us")), zone)


def by_day(events: pl.DataFrame, zone: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each day that has events, in order, with those events."""
    day_of = days(events["time"], zone)
    if len(events) and day_of.min() == day_of.max():
        yield str(day_of[0]), events
    else:
        parts = events.with_columns(day=day_of).partition_by("day", as_dict=True, include_key=False)
        yield from ((str(day), parts[day,]) for (day,) in sorted(parts))


def by_pattern(texts: pl.Series, zone: str, pattern: str) -> pl.Series:
    """Read with a pattern of Python's strptime, which differs from polars' in a few details."""
    pattern = pattern.replace(".%f", "%.f").replace("%z", "%#z")
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        texts, pattern = texts + " 00", pattern + " %M"
    times = texts.str.to_datetime(pattern, time_unit="us", strict=False)
    if "%Z" in pattern and "%#z" not in pattern:
        # polars skips the name of the zone. Most names are ambiguous, so it must be UTC or the shop's own.
        is_utc = texts.str.contains(r"\b(?:UTC|GMT|Z)\b").fill_null(False)
        is_own = texts.str.contains(_names_of(zone)).fill_null(False)
        return times.dt.epoch("us").zip_with(is_utc, _instants(times, zone).set(~is_own, None))
    return _instants(times, zone)


def _names_of(zone: str) -> str:
    """Return a pattern of a zone's names in winter and summer. Any name will do where the zone has only numbers."""
    seasons = pl.Series([datetime(2024, month, 1, tzinfo=UTC) for month in (1, 7)])
    names = seasons.dt.convert_time_zone(zone).dt.to_string("%Z").to_list()
    return rf"\b(?:{'|'.join(names)})\b" if all(map(str.isalpha, names)) else ""


def _instants(times: pl.Series, zone: str) -> pl.Series:
    """A clock time that occurs twice is the earlier one; one that summer time skips moves an hour on."""
    if zone == "UTC" or getattr(times.dtype, "time_zone", None):
        return times.dt.epoch("us")

    def place(clock: pl.Series) -> pl.Series:
        return clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("us")

    placed = place(times)
    if placed.null_count() > times.null_count():
        return placed.fill_null(place(times + timedelta(hours=1)))
    return placed


def _scaled(numbers: pl.Series) -> pl.Series:
    """From 1989 to 2286, counts of seconds, milli-, micro- and nanoseconds have no size in common."""
    number = pl.first()
    return numbers.to_frame().select(
        pl.when(number.is_between(6 * 10**8, 10**10))
        .then(number * SECOND)
        .when(number.is_between(6 * 10**11, 10**13))
        .then(number * 1000)
        .when(number.is_between(6 * 10**14, 10**16))
        .then(number)
        .when(number.is_between(6 * 10**17, 9 * 10**18))
        .then(number // 1000)
    ).to_series()  # fmt: skip


def _epochs(texts: pl.Series) -> pl.Series:
    return _scaled(texts.cast(pl.Int64, strict=False))


def _fractional_epochs(texts: pl.Series) -> pl.Series:
    numbers = _only(texts, _FRACTION).cast(pl.Float64, strict=False)
    return _scaled(numbers).round().cast(pl.Int64, strict=False)


def _iso(texts: pl.Series, zone: str) -> pl.Series:
    plain = _only(texts, _ISO + "$").str.replace("T", " ", literal=True)
    zoned = _only(texts, _ISO + "(?:Z| UTC|[+-][01][0-9](?::?[0-5][0-9])?)$")
    zoned = zoned.str.replace(" UTC", "Z", literal=True).str.replace("T", " ", literal=True)
    pattern = "%Y-%m-%d %H:%M:%S.%f"
    return by_pattern(plain, zone, pattern).fill_null(by_pattern(zoned, zone, pattern + "%z"))


def _written(texts: pl.Series, zone: str, order: Order | None) -> pl.Series:
    distinct = _only(texts, "^.{6,80}$").drop_nulls().unique()
    parsed = [dates.parse(text, order) for text in distinct]
    naive = pl.Series([t if t and not t.tzinfo else None for t in parsed], dtype=pl.Datetime("us"))
    zoned = [(t - EPOCH) // timedelta(microseconds=1) if t and t.tzinfo else None for t in parsed]
    times = _instants(naive, zone).fill_null(pl.Series(zoned, dtype=pl.Int64))
    return texts.replace_strict(distinct, times, default=None, return_dtype=pl.Int64)


def _only(texts: pl.Series, regex: str) -> pl.Series:
    return texts.set(~texts.str.contains(regex).fill_null(False), None)
