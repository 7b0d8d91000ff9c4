"""Where a request's look-up runs: at once on the embedded store, in shared calls on HBase."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from alsobought.serving.recommender import Recommender

Result = TypeVar("Result")

THREADS = 2
BATCH = 64


@dataclass(slots=True)
class PendingLookUp:
    look_up: Callable[[Recommender], Any]
    item: str | None
    placement: str | None
    user: str | None
    answer: asyncio.Future


class Dispatcher:
    """Requests that arrive while HBase is being asked go together in the next call. None waits for company."""

    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.pool = ThreadPoolExecutor(THREADS)
        self.waiting: list[PendingLookUp] = []
        self.workers: set[asyncio.Task] = set()

    async def ask(
        self,
        look_up: Callable[[Recommender], Result],
        *,
        item: str | None = None,
        placement: str | None = None,
        user: str | None = None,
    ) -> Result:
        """An `item` and its `placement`, or a `user`, say what the look-up will read."""
        if not self.recommender.store.remote:
            return look_up(self.recommender)
        answer = asyncio.get_running_loop().create_future()
        self.waiting.append(PendingLookUp(look_up, item, placement, user, answer))
        if len(self.workers) < THREADS:
            self.workers.add(asyncio.create_task(self._work()))
        return await answer

    async def _work(self) -> None:
        try:
            while self.waiting:
                batch, self.waiting = self.waiting[:BATCH], self.waiting[BATCH:]
                try:
                    results = await asyncio.get_running_loop().run_in_executor(self.pool, self._answer, batch)
                except Exception as error:
                    results = [error] * len(batch)
                for pending, result in zip(batch, results, strict=True):
                    if pending.answer.cancelled():
                        continue
                    if isinstance(result, Exception):
                        pending.answer.set_exception(result)
                    else:
                        pending.answer.set_result(result)
        finally:
            self.workers.discard(asyncio.current_task())

    def _answer(self, batch: list[PendingLookUp]) -> list[Any]:
        items: dict[str | None, list[str]] = defaultdict(list)
        for pending in batch:
            if pending.item is not None:
                items[pending.placement].append(pending.item)
        users = [pending.user for pending in batch if pending.user is not None]
        recommender, results = self.recommender.prepared(items=items, users=users), []
        for pending in batch:
            try:
                results.append(pending.look_up(recommender))
            except Exception as error:
                results.append(error)
        return results
