"""Answer the requests that arrive together in one go: in the event loop, or on HBase in a thread."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from alsobought.serving.query import Query
from alsobought.serving.recommender import Recommender
from alsobought.stores.reading import Unavailable

Result = TypeVar("Result")

THREADS = 2
BATCH = 64
MOST_WAITING = 512
"""A look-up behind so many others would come too late to be of use, and is refused at once."""
GATHER_SECONDS = 0.001
"""Requests wait this long for the others that are expected."""
OVERTAKE_SECONDS = 0.005
"""Requests wait this long for a call that is under way, before they make another beside it."""


@dataclass(slots=True)
class PendingLookUp:
    look_up: Callable[[Recommender], Any]
    queries: Sequence[Query]
    answer: asyncio.Future


class Dispatcher:
    """Requests share one look at what is live, and a call to HBase, which costs much more than a further row does.

    On HBase it expects as many requests as were under way when the last call ended. On a quiet server none waits.
    """

    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.pool = ThreadPoolExecutor(THREADS)
        self.waiting: list[PendingLookUp] = []
        self.calls: dict[asyncio.Future, list[PendingLookUp]] = {}
        self.expected = 1
        self._timer: asyncio.TimerHandle | None = None

    async def ask(self, look_up: Callable[[Recommender], Result], *, queries: Sequence[Query] = ()) -> Result:
        """The `queries` say what the look-up will read first."""
        loop, is_remote = asyncio.get_running_loop(), self.recommender.store.remote
        if is_remote and len(self.waiting) >= MOST_WAITING:
            raise Unavailable("More requests are waiting for HBase than it can answer in time.")
        answer = loop.create_future()
        self.waiting.append(PendingLookUp(look_up, queries, answer))
        if is_remote:
            self._gather()
        elif len(self.waiting) == 1:
            loop.call_soon(self._answer_here)
        return await answer

    def _answer_here(self) -> None:
        batch, self.waiting = self.waiting, []
        _hand_out(batch, self._answer(batch))

    def _gather(self) -> None:
        if not self.waiting or len(self.calls) == THREADS:
            return
        if len(self.waiting) >= min(self.expected, BATCH):
            self._call()
        elif not self._timer:
            delay = OVERTAKE_SECONDS if self.calls else GATHER_SECONDS
            self._timer = asyncio.get_running_loop().call_later(delay, self._call)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _call(self) -> None:
        self._stop_timer()
        batch, self.waiting = self.waiting[:BATCH], self.waiting[BATCH:]
        call = asyncio.get_running_loop().run_in_executor(self.pool, self._answer, batch)
        self.calls[call] = batch
        call.add_done_callback(self._finish)
        self._gather()

    def _finish(self, call: asyncio.Future) -> None:
        self._stop_timer()
        self.expected = len(self.waiting) + sum(map(len, self.calls.values()))
        _hand_out(self.calls.pop(call), call.result())
        self._gather()

    def _answer(self, batch: list[PendingLookUp]) -> list[Any]:
        """Return each look-up's result or error."""
        try:
            recommender = self.recommender.prepared([query for each in batch for query in each.queries])
        except Exception as error:
            return [error] * len(batch)
        results = []
        for pending in batch:
            try:
                results.append(pending.look_up(recommender))
            except Exception as error:
                results.append(error)
        return results


def _hand_out(batch: list[PendingLookUp], results: list[Any]) -> None:
    for pending, result in zip(batch, results, strict=True):
        if pending.answer.cancelled():
            continue
        if isinstance(result, Exception):
            pending.answer.set_exception(result)
        else:
            pending.answer.set_result(result)
