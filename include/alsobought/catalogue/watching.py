"""Keep up with a catalogue file that may change at any time."""

import logging
import os
import threading
import time
import weakref
from pathlib import Path

from alsobought.catalogue import reading
from alsobought.catalogue.products import Catalogue, shelf_of
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.5
"""A file that changed more lately than this may still be being written."""
RESTLESS_SECONDS = 5
"""A file that has not settled after this long is reported."""


class CatalogueFile:
    """The last good content of `catalogue.path`. Only the first reading may fail.

    A thread reads each change whether or not anyone asks, so a reader that was idle is up to date, and no
    look-up waits for a large file.
    """

    def __init__(self, settings: Settings) -> None:
        path = settings.catalogue.path
        self.path = settings.home / path.expanduser() if path else None
        self.layout = settings.catalogue
        self.problem: str | None = None
        """Why the file as it now stands is not in use."""
        self._catalogue: Catalogue | None = None
        if self.path:
            self._stamp = _stamp(self.path)
            self._catalogue = Catalogue(reading.read(self.path, self.layout))
            self._start_watcher()

    def current(self) -> Catalogue | None:
        if self.path and not self._watcher.is_alive():  # A forked process inherits no threads.
            self._catch_up()
            self._start_watcher()
        return self._catalogue

    def shelf(self, category: str) -> str:
        if not self._catalogue or not self._catalogue.has_categories:
            raise Refusal("There are no categories. Set catalogue.path to a file with a category column.")
        return shelf_of(category)

    def _start_watcher(self) -> None:
        """The thread holds only a weak reference, so it ends when this object is dropped."""
        reference = weakref.ref(self)

        def watch() -> None:
            while watched := reference():
                watched._catch_up()
                del watched
                time.sleep(POLL_SECONDS)

        self._watcher = threading.Thread(target=watch, name="catalogue", daemon=True)
        self._watcher.start()

    def _catch_up(self) -> None:
        """A whole reading is adopted even if the file has changed again, since it is the newest there is."""
        assert self.path
        if (stamp := _stamp(self.path)) and stamp == self._stamp:
            return
        self._stamp = None

        def fetch(path: Path) -> bytes:
            content = _settled_content(path)
            self._stamp = stamp  # Bad content is not read again, but a file that could not be fetched is.
            return content

        try:
            self._catalogue = Catalogue(reading.read(self.path, self.layout, fetch=fetch))
            self.problem = None
        except Exception as error:
            problem = str(error) if isinstance(error, Problem) else f"Cannot read {self.path}: {error!r}."
            if problem != self.problem:
                log.warning("%s The catalogue as last read stays in use.", problem)
            self.problem = problem


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def _settled_content(path: Path) -> bytes:
    """The open file is watched, not its name, so it settles even if others are renamed over it meanwhile."""
    with path.open("rb", buffering=0) as file:

        def written() -> tuple[int, int]:
            status = os.fstat(file.fileno())
            return status.st_mtime_ns, status.st_size

        began = still_since = time.monotonic()
        seen = written()
        while still_since - began < RESTLESS_SECONDS:
            time.sleep(POLL_SECONDS)
            if (now := written()) != seen:
                seen, still_since = now, time.monotonic()
            elif time.monotonic() - still_since >= SETTLE_SECONDS:
                file.seek(0)
                content = file.read()
                if written() == seen:
                    return content
    raise Problem(f"The catalogue {path} keeps being written to. Write it aside and rename it.")
