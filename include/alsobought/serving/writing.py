"""A worker's writes to the journal: events before their answer, and recorded lists after it."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from alsobought.core.errors import Problem
from alsobought.feedback.admission import Admission
from alsobought.feedback.journal import AnyJournal, Event, JournalFull, Shown

log = logging.getLogger(__name__)

MOST_WAITING = 100_000
"""So many events, and so many lists, may wait for the disk."""
FLUSH_SECONDS = 0.5


class Collector:
    """The batches that arrive while one is being written share the next write."""

    def __init__(self, journal: AnyJournal) -> None:
        self.journal, self.admit, self.thread = journal, Admission(journal.home), ThreadPoolExecutor(1)
        self._waiting: list[Event] = []
        self._next: asyncio.Task | None = None
        self._turn = asyncio.Lock()

    async def add(self, events: Sequence[Event]) -> None:
        """Return once the events are on disk."""
        if len(self._waiting) > MOST_WAITING:
            raise JournalFull("Events come faster than the journal takes them.")
        self._waiting += events
        self._next = self._next or asyncio.create_task(self._write())
        await asyncio.shield(self._next)

    async def _write(self) -> None:
        async with self._turn:
            events, self._waiting, self._next = self._waiting, [], None
            await asyncio.get_running_loop().run_in_executor(
                self.thread, self.journal.add_events, partial(self.admit, events)
            )


class Recorder:
    """A list that finds the queue or the disk full is dropped, and counted."""

    def __init__(self, journal: AnyJournal, *, on_drop: Callable[[int], None]) -> None:
        self.journal, self.admit, self.on_drop = journal, Admission(journal.home), on_drop
        self._queue: deque[Shown] = deque()
        self._drops: deque[int] = deque()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add(self, shown: Shown) -> None:
        if len(self._queue) < MOST_WAITING:
            self._queue.append(shown)
        else:
            self._drops.append(1)
            self.on_drop(1)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stopping.wait(FLUSH_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        lists = [self._queue.popleft() for _ in range(len(self._queue))]
        dropped = sum(self._drops.popleft() for _ in range(len(self._drops)))
        try:
            if lists or dropped:
                self.on_drop(self.journal.add_lists(partial(self.admit, lists), dropped=dropped))
        except Problem as problem:
            if not dropped:
                log.warning("%s Lists are not being recorded.", problem)
            self._drops.append(dropped + len(lists))
            self.on_drop(len(lists))
