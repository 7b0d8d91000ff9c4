"""A few figures of each run, for the charts. They outlive its generation, and name no one."""

import datetime as dt
from pathlib import Path

from alsobought.core.documents import Document
from alsobought.core.home import Home, Lock
from alsobought.generations.manifest import Quality

KEPT_RUNS = 500
CHARTED_DAYS = 90


class Night(Document):
    generation: str
    day: dt.date
    quality: Quality
    seconds: dict[str, float]
    """The time of each step, including those after the manifest was sealed."""
    events: dict[dt.date, int]
    """The volume of each of the window's last CHARTED_DAYS."""


def remember(home: Home, night: Night) -> None:
    with home.locked(Lock.HISTORY):
        night.write(home.history / f"{night.generation}.json")
        for file in _files(home)[:-KEPT_RUNS]:
            file.unlink()


def nights(home: Home) -> list[Night]:
    """Return them oldest first. A day that was built again is there more than once."""
    with home.locked(Lock.HISTORY):
        return [Night.read(file) for file in _files(home)]


def _files(home: Home) -> list[Path]:
    return sorted(home.history.glob("*.json"))
