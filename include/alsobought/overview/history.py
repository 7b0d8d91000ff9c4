"""A few figures for each day that was built. They outlive its generation, and name no one."""

import datetime as dt
import json
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from alsobought.core.files import check_format, replace_text
from alsobought.core.home import locked
from alsobought.pipeline.run import Run

FORMAT = 1
KEPT_RUNS = 500
CHARTED_DAYS = 90


class Night(BaseModel):
    format: int = FORMAT
    generation: str
    day: dt.date
    quality: dict[str, Any]
    seconds: dict[str, float]
    """Of each step, including those after the manifest was sealed."""
    events: dict[dt.date, int]
    """On each of the last days of the window."""


def remember(run: Run) -> None:
    home, state = run.settings.home, run.state
    events: Counter[dt.date] = Counter()
    for part in state.window:
        if (run.day - part.day).days < CHARTED_DAYS:
            events[part.day] += part.events
    seconds = {name: stage.seconds for name, stage in state.stages.items()}
    night = Night(
        generation=state.generation, day=run.day, quality=state.quality, seconds=seconds, events=events
    )
    with locked(home, "history"):
        replace_text(home / "history" / f"{state.generation}.json", night.model_dump_json())
        for file in _files(home)[:-KEPT_RUNS]:
            file.unlink()


def nights(home: Path) -> list[Night]:
    """Oldest first. A day that was built again is there more than once."""
    with locked(home, "history"):
        stored = {file: json.loads(file.read_bytes()) for file in _files(home)}
    for file, night in stored.items():
        check_format(night["format"], FORMAT, file)
    return [Night.model_validate(night) for night in stored.values()]


def _files(home: Path) -> list[Path]:
    return sorted(home.glob("history/*.json"))
