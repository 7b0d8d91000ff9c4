"""All events of some of the users: few enough to build many models from, in this process.

Robots are left out, and do not count towards any size. One of them could otherwise fill the holdout.
"""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alsobought.backends import Outcome
from alsobought.backends.protocols import Sink
from alsobought_mr.events import DISLIKE
from alsobought_mr.model.netting import net
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record

FEWEST_EVENTS, MOST_EVENTS = 500_000, 4_000_000
USUAL_SHARE = 1 / 16
ROBOT_EVENTS, ROBOT_SHARE = 2_000, 0.001
"""A user is a robot on a day when they have more than this number, and this share, of its events."""

Volumes = dict[dt.date, int]
"""The number of events on each day, without those of robots. A day that has no others is left out."""
RunJob = Callable[[dict[str, Any], Sink], Outcome]
"""This runs the sample stage with some parameters, and gives its output to a sink."""


@dataclass(frozen=True)
class Sample:
    events: pl.DataFrame
    volumes: Volumes
    """These are the volumes that the sample was drawn from."""
    outcome: Outcome


class Scan:
    """One run of the sample stage, with its output by day."""

    def __init__(self, run_job: RunJob, *, share: float, suspects: dict[str, list[int]]) -> None:
        self.events: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self.user_events: dict[str, Counter[str]] = defaultdict(Counter)
        self.group_events: dict[str, np.ndarray] = {}
        self.outcome = run_job({"share": share, "suspects": suspects}, self._add)

    def _add(self, record: Record) -> None:
        kind, day = record[0].decode().split("/")
        rows = blocks.frame(record[1])
        if kind == "events":
            self.events[day].append(rows)
        elif kind == "users":
            self.user_events[day].update(dict(rows.iter_rows()))
        else:
            self.group_events[day] = rows["events"].to_numpy() + self.group_events.get(day, 0)

    def _limit(self, day: str) -> float:
        return max(ROBOT_EVENTS, ROBOT_SHARE * int(self.group_events[day].sum()))

    def suspects(self) -> dict[str, list[int]]:
        """For each day, the groups of users that have enough events to hold a robot."""
        found = {day: np.flatnonzero(events > self._limit(day)) for day, events in self.group_events.items()}
        return {day: groups.tolist() for day, groups in found.items() if len(groups)}

    def robots(self, day: str) -> dict[str, int]:
        """The robots among a day's suspects, each with its number of events."""
        limit = self._limit(day)
        return {user: events for user, events in self.user_events[day].items() if events > limit}


def user_share(events: int) -> float:
    """The share of the users to draw from so many events."""
    return min(1, max(FEWEST_EVENTS, min(events * USUAL_SHARE, MOST_EVENTS)) / max(events, 1))


def draw(run_job: RunJob, volumes: Counter[dt.date], *, timezone: str) -> Sample:
    """Draw the events that stand. They are read once, and a second time only if there may be a robot."""
    drawn_share = user_share(volumes.total())
    scan = Scan(run_job, share=drawn_share, suspects={})
    if suspects := scan.suspects():
        # This share is enough even if all of the suspects' events turn out to be those of robots.
        doubtful = sum(int(scan.group_events[day][groups].sum()) for day, groups in suspects.items())
        drawn_share = user_share(volumes.total() - doubtful)
        scan = Scan(run_job, share=drawn_share, suspects=suspects)

    found: list[pl.DataFrame] = []
    robot_events: Counter[dt.date] = Counter()
    for day, frames in scan.events.items():
        robots = scan.robots(day)
        robot_events[dt.date.fromisoformat(day)] = sum(robots.values())
        found += [rows.filter(~pl.col("user").is_in(list(robots))) if robots else rows for rows in frames]
    events = net(blocks.gathered(found), timezone=timezone).filter(pl.col("behaviour") != DISLIKE)
    volumes = volumes - robot_events
    if (share := user_share(volumes.total())) < drawn_share:
        from alsobought_mr.kernels import hashing  # Airflow's DAG parser must not load the kernels.

        events = events.filter(hashing.chosen(hashing.hash_ids(events["user"]), share))
    counters = {**scan.outcome.counters, "events": len(events), "robot_events": robot_events.total()}
    return Sample(events, dict(sorted(volumes.items())), replace(scan.outcome, counters=counters))
