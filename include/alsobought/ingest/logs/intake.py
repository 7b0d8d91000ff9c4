"""From a file to the records that the clean stage reads."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import polars as pl

from alsobought.core.errors import Problem, Refusal
from alsobought.ingest.logs import order, text
from alsobought.ingest.logs.sniff import sniff
from alsobought.ingest.logs.vocabulary import behaviours
from alsobought.settings.input import Input
from alsobought_mr.parsing import times
from alsobought_mr.parsing.layout import Layout
from alsobought_mr.records.streaming import Record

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
    """Whether a file met in a folder is a log. As in Hadoop, names that start with . or _ are hidden."""
    hidden = any(
        part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part) for part in relative.parts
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


def chunks(path: Path, name: str, source: str, settings: Input) -> Iterator[Record]:
    """The log in pieces that each say how to read them. `name` is the file as the user knows it."""
    with _naming(name):
        if opened := _open(path, name, settings):
            layout, blocks = opened
            for line, data in blocks():
                yield json.dumps({"source": source, "line": line, "layout": asdict(layout)}).encode(), data


def fingerprint(path: Path, name: str) -> str:
    """A hash of the content, which stays the same when the log is compressed."""
    with _naming(name), text.unpacked(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None
    except OSError as error:
        raise Problem(f"Cannot read {name}: {error.strerror}. Check that it is there and readable.") from None


def _open(path: Path, name: str, settings: Input) -> tuple[Layout, Callable[[], Blocks]] | None:
    folders = partitions(name)
    with path.open("rb") as file:
        is_parquet = file.read(5) in (b"PAR1\x15", b"PAR1\0", b"PAR1") or name.lower().endswith(".parquet")
    if is_parquet and path.stat().st_size:
        from alsobought.ingest.logs import parquet  # pyarrow is slow to import.

        layout = parquet.sniff(path, folders, settings)
        if layout is None:
            return None
        blocks, may_be_open = partial(parquet.blocks, path, layout), True
    else:
        lines, blank = text.first_lines(path, settings.encoding)
        if not any(map(str.strip, lines)):
            return None
        layout, skip = sniff(lines, folders, settings)
        blocks = partial(text.blocks, path, settings.encoding, layout, blank + skip)
        may_be_open = order.is_suggested([*lines, *layout.constants.values()])
    if settings.time_format:
        return replace(layout, order=order.of_pattern(settings.time_format)), blocks
    return replace(layout, order=order.of_file(blocks(), layout) if may_be_open else None), blocks
