"""What a run would make of the start of a log. Nothing is stored."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from alsobought_mr import clean
from alsobought_mr.events import COUNTED, NAMES, UNDOING
from alsobought_mr.logs import intake
from alsobought_mr.logs.columns import OPTIONAL, POSITIONS
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import FLAGS
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Task

EVENTS = 5


@dataclass(frozen=True)
class Preview:
    format: str
    columns: dict[str, str]
    """The name of each role's column."""
    unused: str
    events: pl.DataFrame
    """The first few, with behaviours as words and times in the shop's zone."""
    tally: Counter[str]
    """The clean stage's tally of the first chunk."""
    is_complete: bool
    """Whether that chunk is the whole log."""
    settings: dict[str, str]
    """The settings of `input` that fix this choice of columns. A shop system's layout needs none."""


def preview(path: Path, name: str, settings: Input) -> Preview | None:
    """It is None if the log has no rows."""
    with intake.naming(name):
        readings = intake.readings_of(path, name, settings)
        if not (first := list(islice((chunk for each in readings for chunk in each.chunks("preview")), 2))):
            return None
    reading, system = readings[0], readings[0].understood.system
    tally, days = Counter[str](), []
    for key, value in clean.mapper(Task(intake.clean_params(settings)), first[:1]):
        if key.startswith(b"tally/"):
            tally.update(json.loads(value))
        elif key.decode().startswith((*COUNTED, UNDOING)):
            days.append(blocks.frame(value).head(EVENTS))
    events = (
        _readable(
            pl.concat(days, how="diagonal").sort("time", maintain_order=True).head(EVENTS), settings.timezone
        )
        if days
        else pl.DataFrame()
    )
    return Preview(
        format=f"{system.name} in {reading.format}" if system else reading.format,
        columns=reading.columns(),
        unused=reading.unused(),
        events=events,
        tally=tally,
        is_complete=len(first) == 1,
        settings={} if system and not system.is_open else _fixing(reading),
    )


def _readable(events: pl.DataFrame, zone: str) -> pl.DataFrame:
    time = pl.col("time").cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return events.with_columns(
        pl.col("behaviour").replace_strict(dict(enumerate(NAMES))),
        time.dt.to_string("%Y-%m-%d %H:%M:%S %Z"),
    ).cast(pl.String)


def _fixing(reading: intake.Reading) -> dict[str, str]:
    """A role that takes several columns is left to be found by name, as one setting would lose the others."""
    names = reading.columns()
    if "clock" in names:
        names["time"] = names["clock"]
    if "session" in names:
        names.pop("visitor", None)
    if names.keys() & {*FLAGS, "status 2"}:
        names.pop("status", None)
    return {role: name for role, name in names.items() if role in (*POSITIONS, *OPTIONAL)}
