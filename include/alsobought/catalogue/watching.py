"""Keep up with a catalogue file that may change at any time."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Sequence

from alsobought.catalogue.preparing import POLL_SECONDS, PreparedCatalogue
from alsobought.catalogue.products import Catalogue
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import stamp
from alsobought.settings import Settings

log = logging.getLogger(__name__)


class CatalogueFile:
    """The last good content of `catalogue.path`. This fails only if there is none at the start.

    A thread reads each change whether or not anyone asks, so a reader that was idle is up to date, and no
    look-up waits for a large file.
    """

    def __init__(self, settings: Settings, known_ids: Callable[[], Sequence[str]]) -> None:
        self.known_ids = known_ids
        self.problem: str | None = None
        """Why the file as it now stands is not in use."""
        self._catalogue: Catalogue | None = None
        self._stamps: object = None
        self._watcher = threading.Thread()
        self.follow(settings)
        if self.prepared:
            self._catch_up(must_have_one=True)
            self._start_watcher()

    def follow(self, settings: Settings) -> None:
        """Turn to the catalogue that these settings name. Until that is read, the one before stays in use."""
        self.prepared = PreparedCatalogue(settings) if settings.catalogue.path else None
        if self.prepared:
            self._catalogue = self.prepared.last_good() or self._catalogue
        else:
            self._catalogue = self._stamps = self.problem = None

    def current(self) -> Catalogue | None:
        if self.prepared and not self._watcher.is_alive():  # A forked process inherits no threads.
            self._catch_up()
            self._start_watcher()
        return self._catalogue if self.prepared else None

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

    def _catch_up(self, *, must_have_one: bool = False) -> None:
        """The prepared file is watched too, because a run may find a better column of ids."""
        if not (wanted := self.prepared):
            return
        source, prepared = stamp(wanted.source), stamp(wanted.file)
        if source and (source, prepared) == self._stamps:
            return
        try:
            self._catalogue = wanted.refresh(self.known_ids())
            self.problem, self._stamps = None, (source, stamp(wanted.file))
        except Exception as error:
            if must_have_one and self._catalogue is None:
                raise
            # Bad content is not read again, but a file that could not be fetched is.
            is_bad = isinstance(error, Refusal) and not isinstance(error.__context__, OSError)
            self._stamps = (source, prepared) if is_bad else None
            problem = str(error) if isinstance(error, Problem) else f"Cannot read {wanted.source}: {error!r}."
            if problem != self.problem:
                log.warning("%s The catalogue as last read stays in use.", problem)
            self.problem = problem
