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
from alsobought.ingest.finding import find, locate, place_of_logs
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.upload import refused_version, stamp_of
from alsobought.settings import Settings
from alsobought_mr.named_days import day_in_name

log = logging.getLogger(__name__)

LOOK_SECONDS = 5
TEMPORARY = re.compile(
    r"\.(tmp|temp|part|partial|filepart|crdownload|pending|_copying_)$|\.inprogress\b"
    r"|(^|/)(_temporary|_tmp\.|\.hive-staging|\.spark-staging|\.distcp\.tmp)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Arrival:
    waiting_for: str = ""
    """This says why the day is not complete, and is empty if it is."""
    absent: bool = False
    """The day is over, and there is no sign of its logs."""
    logs: list[str] = field(default_factory=list)
    """These are the day's complete logs, and all earlier ones that are new or have changed."""


class Folder:
    """The folder of logs is listed once, into `logs`, `markers` such as _SUCCESS, and `others`."""

    def __init__(self, settings: Settings) -> None:
        self.airflow, self.place, self.now = settings.airflow, place_of_logs(settings), time.time()
        storage, top = locate(settings, self.place)
        entries, self.top = storage.walk(top), PurePosixPath(top)
        self.markers = {
            path.parent: entry
            for entry in entries
            if (path := PurePosixPath(entry.path)).name == (self.airflow.marker or "_SUCCESS")
        }
        self.logs = [each for each in find(settings, self.place) if each.entry != self.marker(each.entry)]
        listed = {each.entry.path for each in self.logs} | {entry.path for entry in self.markers.values()}
        self.others = [entry for entry in entries if entry.path not in listed]
        # Asking costs a call for each file, so logs that were taken in as they are now are passed over.
        taken = Ledger(settings, storage_for(settings)).logs()
        self.open = {
            each.entry.path
            for each in self.logs
            if (each.name not in taken or taken[each.name].stamp != stamp_of(settings, each.entry))
            and storage.being_written(each.entry.path)
        }

    def name(self, entry: Entry) -> str:
        path = PurePosixPath(entry.path)
        return path.name if path == self.top else str(path.relative_to(self.top))

    def day(self, entry: Entry) -> dt.date | None:
        return day_in_name(self.name(entry))

    def marker(self, entry: Entry) -> Entry | None:
        """Return the marker in the nearest folder above a file that has one."""
        return next(filter(None, map(self.markers.get, PurePosixPath(entry.path).parents)), None)

    def has_newer_marker(self, entry: Entry) -> bool:
        marker = self.marker(entry)
        return marker is not None and marker.modified >= entry.modified

    def is_changing(self, entry: Entry) -> bool:
        recent = abs(self.now - entry.modified) < self.airflow.settle_seconds and not self.has_newer_marker(
            entry
        )
        return recent or entry.path in self.open

    def why_incomplete(self, entry: Entry) -> str:
        """Return an empty text for a log that is complete."""
        if self.is_changing(entry):
            return f"{entry.path} is still being written"
        # Copying a day's folder may bring its marker first. A marker that many days share must be newer.
        marker = self.marker(entry)
        if self.airflow.marker and not (self.has_newer_marker(entry) or (marker and self.day(marker))):
            return f"{entry.path} has no {self.airflow.marker} yet"
        return ""

    def unfinished(self, *wanted: dt.date) -> list[str]:
        """Return every reason to think that the logs of these days are not complete."""
        dates = set(wanted)
        reasons = [self.why_incomplete(each.entry) for each in self.logs if self.day(each.entry) in dates]
        reasons += [
            f"{entry.path} shows that logs are still being written"
            for entry in self.others
            if self.day(entry) in dates and (TEMPORARY.search(self.name(entry)) or self.is_changing(entry))
        ]
        return list(filter(None, reasons))

    def changing_before(self, day: dt.date) -> list[str]:
        """Name the files of earlier days that are being written now, as when a log has just been mended.

        Their other faults, such as a missing marker, may never go away, and so hold no later day back.
        """
        return [
            f"{entry.path} is still being written"
            for entry in [each.entry for each in self.logs] + self.others
            if self.is_changing(entry) and (named := self.day(entry)) and named < day
        ]


def survey(settings: Settings, day: dt.date) -> Arrival:
    """Look once at the folder of logs, and tell whether a run for this day can start."""
    folder, ledger, end = Folder(settings), Ledger(settings, storage_for(settings)), _end(settings, day)
    complete = [each for each in folder.logs if not folder.why_incomplete(each.entry)]
    own = [each for each in complete if folder.day(each.entry) == day]
    known, aside = ledger.logs(), ledger.set_aside()
    logs = [each.name for each in own]
    for each in complete:
        if (named := folder.day(each.entry)) and named >= day:
            continue
        stamp = stamp_of(settings, each.entry)
        if each.name in aside and aside[each.name][0] == refused_version(settings, stamp):
            log.warning(
                "%s is left out: an earlier run refused it. Mend it, or run its day again.", each.name
            )
        elif each.name not in known or known[each.name].stamp != stamp:
            logs.append(each.name)

    if unfinished := folder.unfinished(day) or folder.changing_before(day):
        return Arrival(waiting_for=unfinished[0], logs=logs)
    markers = [folder.marker(each.entry) for each in own]
    marked = own and all(marker and folder.day(marker) and marker.modified >= end for marker in markers)
    if reason := not_over(settings, day, grace=not marked):
        return Arrival(waiting_for=reason, logs=logs)
    # A log with no date in its name can hold the whole day only if it was written after the day.
    later = [each.entry for each in folder.logs if each.entry.modified >= end]
    undated = [entry for entry in later if not folder.day(entry)]
    stored_earlier = day < days.yesterday(settings.input.timezone) and ledger.parts(day, day)
    has_only_the_api = not folder.logs and Home(settings.home).journal.exists()
    if own or stored_earlier or has_only_the_api or not all(map(folder.why_incomplete, undated)):
        return Arrival(logs=logs)
    if undated:
        return Arrival(waiting_for=folder.why_incomplete(undated[0]), logs=logs)
    return Arrival(waiting_for=f"{folder.place} has no log of {day}", absent=True, logs=logs)


def logs_to_take(settings: Settings, day: dt.date, *, wait: bool) -> list[str]:
    """Return the logs for a run that starts now. One that changed since the sensor looked may settle first."""
    deadline = time.monotonic() + settings.airflow.settle_seconds
    while (found := survey(settings, day)).waiting_for and wait:
        if (left := deadline - time.monotonic()) <= 0:
            raise Problem(f"The logs of {day} are no longer complete: {found.waiting_for}.")
        log.info("Waiting, since %s.", found.waiting_for)
        time.sleep(min(left, LOOK_SECONDS))
    folder = Folder(settings)
    for each in folder.logs:
        if (folder.day(each.entry) or day) <= day and (why := folder.why_incomplete(each.entry)):
            log.warning("This run goes without the newest rows of a log: %s.", why)
    return found.logs


def not_over(settings: Settings, day: dt.date, *, grace: bool = True) -> str:
    """Say why it is too early to call a day complete, or return an empty text."""
    since = time.time() - _end(settings, day)
    if since < 0:
        return f"{day} is not over in {settings.input.timezone}"
    if grace and since < settings.airflow.grace_minutes * 60:
        return f"{day} ended less than airflow.grace_minutes={settings.airflow.grace_minutes:g} ago"
    return ""


def _end(settings: Settings, day: dt.date) -> float:
    return days.start_of(day + days.ONE_DAY, settings.input.timezone).timestamp()
