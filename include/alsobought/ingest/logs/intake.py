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

from alsobought.core.days import day_in_name
from alsobought.core.errors import Problem, Refusal
from alsobought.ingest.logs import compression, order, sniff, text
from alsobought.ingest.logs.columns import NONE, Choice, wishes
from alsobought.ingest.logs.vocabulary import BY_LINE, GUEST_NAMES, SHARED, behaviours, fold_name
from alsobought.settings.input import Input
from alsobought_mr.parsing import times
from alsobought_mr.parsing.layout import ESSENTIAL, STATUSES, Layout
from alsobought_mr.records.streaming import Record

log = logging.getLogger(__name__)

Blocks = Iterator[tuple[int, bytes]]

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
AHEAD = 14 * times.HOUR
"""A clock time in the easternmost zone, read as UTC, is this far in the future."""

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
    chosen: Choice
    layout: Layout
    blocks: Callable[[], Blocks]

    def chunks(self, source: str) -> Iterator[Record]:
        for line, data in self.blocks():
            yield json.dumps({"source": source, "line": line, "layout": asdict(self.layout)}).encode(), data

    def columns(self) -> dict[str, str]:
        """The name of each role's column, with the essential roles first."""
        return {role: self.chosen[role].name for role in (*ESSENTIAL, *self.chosen) if role in self.chosen}


def chunks(
    path: Path, name: str, source: str, settings: Input, told: set[str] | None = None
) -> Iterator[Record]:
    """The log in pieces that each say how to read them. `name` is the file as the user knows it.

    The chosen columns are logged, unless they are in `told`, which a caller keeps for all of a run's logs.
    """
    told = set() if told is None else told
    with naming(name):
        if reading := reading_of(path, name, settings):
            columns = ", ".join(f"{role}={column!r}" for role, column in reading.columns().items())
            if columns not in told:
                told.add(columns)
                log.info("Reading %s, and any logs like it, with the columns %s.", name, columns)
            yield from reading.chunks(source)


def fingerprint(path: Path, name: str) -> str:
    """A hash of the content, which stays the same when the log is compressed."""
    with naming(name), compression.unpacked(path, name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


def reading_of(path: Path, name: str, settings: Input) -> Reading | None:
    """It is None if the log has no rows."""
    folders = partitions(name)
    if format := _table_format(path, name):
        from alsobought.ingest.logs import tables  # pyarrow is slow to import.

        if not (found := tables.columns(path, format)):
            return None
        chosen = sniff.choose(found, folders, settings, named=True)
        layout = _placed(Layout("table"), chosen, name, settings)
        blocks, may_be_open = partial(tables.blocks, path, format, layout), True
    else:
        file = text.Text(path, name, settings.encoding)
        lines, blank = text.first_lines(file)
        if not any(map(str.strip, lines)):
            return None
        layout, chosen, skip = sniff.of_text(file, lines, folders, settings)
        layout = _placed(layout, chosen, name, settings)
        blocks = partial(text.blocks, file, layout, blank + skip)
        may_be_open = order.is_suggested([*lines, *layout.constants.values()])
        format = ", read as ".join(filter(None, [" in ".join(file.wrappings()), _shape(layout)]))
    if settings.time_format:
        layout = replace(layout, order=order.of_pattern(settings.time_format))
    elif may_be_open:
        layout = replace(layout, order=order.of_file(blocks(), layout))
    return Reading(format, chosen, layout, blocks)


def _table_format(path: Path, name: str) -> str | None:
    with path.open("rb") as file:
        start = file.read(256)
    if start[:5] in (b"PAR1\x15", b"PAR1\0", b"PAR1") or (start and name.lower().endswith(".parquet")):
        return "Parquet"
    # A line of text can start with these letters too.
    if re.match(rb"(?s)ORC.*[\0\x02-\x08]", start) or (start and name.lower().endswith(".orc")):
        return "ORC"
    return None


def _placed(layout: Layout, chosen: Choice, name: str, settings: Input) -> Layout:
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
