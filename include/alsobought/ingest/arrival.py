"""Whether a day's logs have all arrived, and which logs a run for that day should take in."""

import datetime as dt
import logging
import re
import time
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from alsobought.backends import Entry, storage_for
from alsobought.core import days
from alsobought.core.errors import Problem
from alsobought.core.home import Home
from alsobought.ingest.finding import find, locate
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.upload import refused_version, stamp_of
from alsobought.settings import Settings

log = logging.getLogger(__name__)

LOOK_SECONDS = 5
TEMPORARY = re.compile(
    r"\.(tmp|temp|part|partial|filepart|crdownload|pending|_copying_)$|\.inprogress\b"
    r"|(^|/)(_temporary|_tmp\.|\.hive-staging|\.spark-staging|\.distcp\.tmp)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Arrival:
    waiting_for: str = ""
    """Why the day is not complete; empty if it is."""
    absent: bool = False
    """The day is over, and there is no sign of its logs."""
    logs: list[str] = field(default_factory=list)
    """The day's complete logs, and all earlier ones that are new or have changed."""


def place_of_logs(settings: Settings) -> str:
    return settings.airflow.logs or str(Home(settings.home).logs)


class Folder:
    """The folder of logs at one moment."""

    def __init__(self, settings: Settings) -> None:
        self.rules, self.place, self.now = settings.airflow, place_of_logs(settings), time.time()
        storage, top = locate(settings, self.place)
        entries = storage.walk(top)
        self.logs = find(settings, self.place)
        self.top = PurePosixPath(top)
        self.markers = {
            path.parent: entry
            for entry in entries
            if (path := PurePosixPath(entry.path)).name == (self.rules.marker or "_SUCCESS")
        }
        self.logs = [each for each in self.logs if each.entry != self.marker(each.entry)]
        listed = {each.entry.path for each in self.logs} | {entry.path for entry in self.markers.values()}
        self.others = [entry for entry in entries if entry.path not in listed]

    def name(self, entry: Entry) -> str:
        path = PurePosixPath(entry.path)
        return path.name if path == self.top else str(path.relative_to(self.top))

    def day(self, entry: Entry) -> dt.date | None:
        return days.day_in_name(self.name(entry))

    def marker(self, entry: Entry) -> Entry | None:
        above = (
            self.markers[folder] for folder in PurePosixPath(entry.path).parents if folder in self.markers
        )
        return next(above, None)

    def vouched_for(self, entry: Entry) -> bool:
        marker = self.marker(entry)
        return marker is not None and marker.modified >= entry.modified

    def changing(self, entry: Entry) -> bool:
        return abs(self.now - entry.modified) < self.rules.settle_seconds and not self.vouched_for(entry)

    def flaw(self, entry: Entry) -> str:
        """Why a log is not complete; empty if it is."""
        if self.changing(entry):
            return f"{entry.path} is still being written"
        # Copying a day's folder may bring its marker first. A marker that many days share must be newer.
        marker = self.marker(entry)
        if self.rules.marker and not (self.vouched_for(entry) or (marker and self.day(marker))):
            return f"{entry.path} has no {self.rules.marker} yet"
        return ""

    def unfinished(self, *wanted: dt.date) -> list[str]:
        dates = set(wanted)
        flaws = [self.flaw(each.entry) for each in self.logs if self.day(each.entry) in dates]
        flaws += [
            f"{entry.path} shows that logs are still being written"
            for entry in self.others
            if self.day(entry) in dates and (TEMPORARY.search(self.name(entry)) or self.changing(entry))
        ]
        return list(filter(None, flaws))

    def changing_before(self, day: dt.date) -> list[str]:
        """The files of earlier days that are being written now, as when a log has just been mended.

        Their other flaws, such as a missing marker, may never go away, and so hold no later day back.
        """
        return [
            f"{entry.path} is still being written"
            for entry in (*(each.entry for each in self.logs), *self.others)
            if self.changing(entry) and (named := self.day(entry)) and named < day
        ]


def survey(settings: Settings, day: dt.date) -> Arrival:
    folder, ledger = Folder(settings), Ledger(settings, storage_for(settings))
    complete = [each for each in folder.logs if not folder.flaw(each.entry)]
    own = [each for each in complete if folder.day(each.entry) == day]
    known, aside = ledger.logs(), ledger.set_aside()
    logs = [each.name for each in own]
    for each in complete:
        named = folder.day(each.entry)
        if named and named >= day:
            continue
        stamp = stamp_of(settings, each.entry)
        if each.name in aside and aside[each.name][0] == refused_version(settings, stamp):
            log.warning(
                "%s is left out: an earlier run refused it. Mend it, or run its day again.", each.name
            )
        elif each.name not in known or known[each.name].stamp != stamp:
            logs.append(each.name)

    if unfinished := folder.unfinished(day) or folder.changing_before(day):
        return Arrival(unfinished[0], logs=logs)
    marked = bool(own) and all(
        (marker := folder.marker(each.entry))
        and folder.day(marker)
        and marker.modified >= _end(settings, day)
        for each in own
    )
    if reason := not_over(settings, day, grace=not marked):
        return Arrival(reason, logs=logs)
    # A log with no date in its name can hold the whole day only if it was written after the day.
    undated = [
        each.entry
        for each in folder.logs
        if not folder.day(each.entry) and each.entry.modified >= _end(settings, day)
    ]
    cleared_away = day < days.yesterday(settings.input.timezone) and ledger.parts(day, day)
    if own or cleared_away or not all(map(folder.flaw, undated)):
        return Arrival(logs=logs)
    if undated:
        return Arrival(folder.flaw(undated[0]), logs=logs)
    return Arrival(f"{folder.place} has no log of {day}", absent=True, logs=logs)


def logs_to_take(settings: Settings, day: dt.date, wait: bool) -> list[str]:
    """The logs for a run that starts now. One that changed after the sensor looked gets the time to settle."""
    deadline = time.monotonic() + settings.airflow.settle_seconds
    while (found := survey(settings, day)).waiting_for and wait:
        if (left := deadline - time.monotonic()) <= 0:
            raise Problem(f"The logs of {day} are no longer complete: {found.waiting_for}.")
        log.info("Waiting, since %s.", found.waiting_for)
        time.sleep(min(left, LOOK_SECONDS))
    folder = Folder(settings)
    for each in folder.logs:
        if (folder.day(each.entry) or day) <= day and (flaw := folder.flaw(each.entry)):
            log.warning("This run goes without the newest rows of a log: %s.", flaw)
    return found.logs


def not_over(settings: Settings, day: dt.date, grace: bool = True) -> str:
    """Why it is too early to call a day complete; empty if it is not."""
    since = time.time() - _end(settings, day)
    if since < 0:
        return f"{day} is not over in {settings.input.timezone}"
    if grace and since < settings.airflow.grace_minutes * 60:
        return f"{day} ended less than airflow.grace_minutes={settings.airflow.grace_minutes:g} ago"
    return ""


def _end(settings: Settings, day: dt.date) -> float:
    return days.start_of(day + days.ONE_DAY, settings.input.timezone).timestamp()
