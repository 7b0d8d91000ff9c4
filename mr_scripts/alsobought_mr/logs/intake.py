"""From a file to the records that the clean stage reads."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import polars as pl

from alsobought_mr.errors import Problem, Refusal
from alsobought_mr.layouts import fold_name
from alsobought_mr.logs import compression, order, sniff, text
from alsobought_mr.logs.columns import NONE, listed, wishes
from alsobought_mr.logs.vocabulary import BY_LINE, GUEST_NAMES, SHARED, behaviours
from alsobought_mr.named_days import day_in_name
from alsobought_mr.parsing import times
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import ESSENTIAL, STATUSES, Layout
from alsobought_mr.records.streaming import Record

log = logging.getLogger("alsobought.logs")

Blocks = Iterator[tuple[int, bytes]]

CONTENT_DIGITS = 16
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
AHEAD = 14 * times.HOUR
"""A clock time in the easternmost zone, read as UTC, is this far in the future."""

_RATING = re.compile("^(review|product|star|event)?(rating|stars?|score|value|overall|vote)$")
_UNDOING_SHEET = re.compile("(?i)return|refund|cancel")
_NOT_LOGS = re.compile(
    r"^(readme|licen[cs]e|changelog|manifest|(md5|sha\d+)sums)(\.|$)|^(thumbs\.db|desktop\.ini)$|(~|#|_\$folder\$)$"
    r"|\.(crc|md5|sha\d*|tmp|temp|part|partial|filepart|crdownload|inprogress|pending|_copying_|swp|bak|lock"
    r"|done|success|manifest|md|rst|pdf|html|png|jpg|py|ipynb|sh|sql|hql|toml|yaml|yml)$",
    re.IGNORECASE,
)


def is_log(relative: PurePath) -> bool:
    """Whether a file met in a folder is a log. As in Hadoop, names that start with . or _ are hidden.

    Kafka Connect keeps what it has not committed in a folder named +tmp.
    """
    hidden = any(
        part.startswith((".", "~$")) or part == "+tmp" or (part.startswith("_") and "=" not in part)
        for part in relative.parts
    )
    return not hidden and not _NOT_LOGS.search(relative.name)


def partitions(name: str) -> dict[str, str]:
    """The values in folder names such as dt=2024-01-31. They stand in for columns that the file lacks."""
    pairs = (part.partition("=") for part in PurePath(name).parent.parts)
    values = {key: unquote(value) for key, equals, value in pairs if equals}
    if {"year", "month", "day"} <= values.keys():
        values.setdefault("date", "{year}/{month}/{day}".format_map(values))
    return values


def clean_params(settings: Input) -> dict[str, Any]:
    """What the clean stage needs to know besides the chunks."""
    try:  # Better here than in a task on the cluster.
        times.days(
            times.read(pl.Series(["0"]), settings.timezone, None, settings.time_format), settings.timezone
        )
    except pl.exceptions.PolarsError as error:
        raise Refusal(f"Check input.time_format and input.timezone: {str(error).splitlines()[0]}") from None
    return {
        "behaviours": behaviours(settings),
        "timezone": settings.timezone,
        "time_format": settings.time_format,
        "earliest": int(EARLIEST.timestamp()) * times.SECOND,
        "latest": int(time.time()) * times.SECOND + AHEAD,
    }


@dataclass(frozen=True)
class Reading:
    """How one log is read."""

    format: str
    understood: sniff.Understanding
    layout: Layout
    blocks: Callable[[], Blocks]

    def chunks(self, source: str) -> Iterator[Record]:
        for line, data in self.blocks():
            yield json.dumps({"source": source, "line": line, "layout": asdict(self.layout)}).encode(), data

    def columns(self) -> dict[str, str]:
        """The name of each role's column, with the essential roles first."""
        chosen = self.understood.chosen
        return {
            role: chosen[role].name for role in (*ESSENTIAL, *chosen) if role in chosen and "#" not in role
        }

    def unused(self) -> str:
        """Name the columns that play no role, unless the log's layout accounts for them."""
        unused, system = self.understood.unused, self.understood.system
        ratings = [column for column in unused if _RATING.search(fold_name(column.name))]
        if ratings:
            return f"Not used: {listed(ratings)}. A row counts the same however low that is."
        return f"Not used: {listed(unused)}." if unused and not system else ""


def chunks(
    path: Path, name: str, source: str, settings: Input, told: set[str] | None = None
) -> Iterator[Record]:
    """The log in pieces that each say how to read them. `name` is the file as the user knows it.

    The chosen columns are logged, unless they are in `told`, which a caller keeps for all of a run's logs.
    """
    told = set() if told is None else told
    with naming(name):
        for reading in readings_of(path, name, settings):
            columns = ", ".join(f"{role}={column!r}" for role, column in reading.columns().items())
            if columns not in told:
                told.add(columns)
                system = f"as {reading.understood.system.name}, " if reading.understood.system else ""
                unused = f" {reading.unused()}".rstrip()
                log.info(
                    "Reading %s, and any logs like it, %swith the columns %s.%s",
                    name,
                    system,
                    columns,
                    unused,
                )
            yield from reading.chunks(source)


def delivery_id(path: Path, name: str, *, reading: str) -> str:
    """Hash the content, however it is compressed, and go on with the hash of the settings for `reading` it."""
    with naming(name), compression.unpacked(path, name) as file:
        content = f"{hashlib.file_digest(file, 'sha256').hexdigest()} {partitions(name)}"
    return hashlib.sha256(content.encode()).hexdigest()[:CONTENT_DIGITS] + reading[CONTENT_DIGITS:]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the log's name before the message of whatever goes wrong with it."""
    try:
        yield
    except Refusal as refusal:
        refusal.args = (f"{name}: {refusal}",)
        raise
    except OSError as error:
        raise Problem(f"Cannot read {name}: {error.strerror}. Check that it is there and readable.") from None


def readings_of(path: Path, name: str, settings: Input) -> list[Reading]:
    """There is one for each sheet of a workbook that is read, and none if the log has no rows."""
    if format := _table_format(path, name):
        from alsobought_mr.logs import tables  # pyarrow is slow to import.

        if not (found := tables.columns(path, format)):
            return []
        understood = sniff.choose(found, partitions(name), settings, named=True)
        layout = _placed(Layout("table"), understood, name, settings)
        return [
            _dated(
                Reading(format, understood, layout, partial(tables.blocks, path, format, layout)), settings
            )
        ]
    outcomes: dict[str, Reading | Refusal] = {}
    ranks = {}
    for file in text.Text(path, name, settings.encoding).sheets():
        lines, blank = text.first_lines(file)
        if any(map(str.strip, lines)):
            try:
                outcomes[file.sheet] = reading = _of_text(file, lines, blank, settings)
                ranks[file.sheet] = (reading.layout.headed, not _UNDOING_SHEET.search(file.sheet), len(lines))
            except Refusal as refusal:
                outcomes[file.sheet], ranks[file.sheet] = refusal, (False, False, len(lines))
    return _like(max(ranks, key=ranks.__getitem__), outcomes, name) if ranks else []


def _like(main: str, sheets: dict[str, Reading | Refusal], name: str) -> list[Reading]:
    """Return the main sheet and those with the same columns. A sheet of returns would pass for purchases."""
    if isinstance(first := sheets[main], Refusal):
        raise first
    alike = {
        title: each
        for title, each in sheets.items()
        if isinstance(each, Reading) and each.columns() == first.columns()
        if title == main or not _UNDOING_SHEET.search(title)
    }
    if others := ", ".join(repr(title) for title in sheets if title not in alike):
        read = ", ".join(map(repr, alike))
        log.warning("Of the sheets of %s, these are read: %s. These are left out: %s.", name, read, others)
    return list(alike.values())


def _of_text(file: text.Text, lines: list[str], blank: int, settings: Input) -> Reading:
    layout, understood, skip = sniff.of_text(file, lines, partitions(file.name), settings)
    layout = _placed(layout, understood, file.name, settings)
    format = ", read as ".join(filter(None, [" in ".join(file.wrappings()), _shape(layout)]))
    reading = Reading(format, understood, layout, partial(text.blocks, file, layout, blank + skip))
    may_be_open = settings.time_format or order.is_suggested([*lines, *layout.constants.values()])
    return _dated(reading, settings) if may_be_open else reading


def _dated(reading: Reading, settings: Input) -> Reading:
    """Settle the order of day and month."""
    if settings.time_format:
        found = order.of_pattern(settings.time_format)
    else:
        system = reading.understood.system
        found = order.of_file(reading.blocks(), reading.layout, usual=system.date_order if system else None)
    return replace(reading, layout=replace(reading.layout, order=found))


def _table_format(path: Path, name: str) -> str | None:
    with path.open("rb") as file:
        start = file.read(256)
    if start[:5] in (b"PAR1\x15", b"PAR1\0", b"PAR1") or (start and name.lower().endswith(".parquet")):
        return "Parquet"
    # A line of text can start with these letters too.
    if re.match(rb"(?s)ORC.*[\0\x02-\x08]", start) or (start and name.lower().endswith(".orc")):
        return "ORC"
    return None


def _placed(layout: Layout, understood: sniff.Understanding, name: str, settings: Input) -> Layout:
    chosen, system = understood.chosen, understood.system
    constants = {role: column.constant for role, column in chosen.items() if column.constant is not None}
    if chosen["time"] is NONE["time"] and (day := day_in_name(name)):
        constants["time"] = day.isoformat()
    user = fold_name(chosen["user"].name.rpartition(".")[2])
    return replace(
        layout,
        columns={role: column.position for role, column in chosen.items() if column.position is not None},
        keys={role: list(column.path) for role, column in chosen.items() if column.path},
        constants=constants,
        item_separator=None if settings.item_separator == "none" else settings.item_separator,
        rewrites={role: each for role, each in system.rewrites.items() if role in chosen} if system else {},
        about_pages=list(system.about_pages if system else ()),
        by_line=[
            role
            for role, column in chosen.items()
            if role.startswith(STATUSES) and re.search(BY_LINE, fold_name(column.name))
        ],
        guests=wishes(settings).get("visitor") != "none",
        of_visitors=bool(re.search(GUEST_NAMES["visitor"], user)) and user not in SHARED,
    )


def _shape(layout: Layout) -> str:
    if layout.kind == "json":
        return "JSON Lines"
    return f"text ({'a' if layout.headed else 'no'} header, separated by {layout.separator!r})"
