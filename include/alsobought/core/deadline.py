"""A limit of time for clients that have none, and would wait for ever on a server that is stuck."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from alsobought.core.errors import Problem

Result = TypeVar("Result")


def within(seconds: float, work: Callable[[], Result], *, otherwise: str) -> Result:
    """Return the work's result, or raise a Problem with this message. Late work is left behind in its thread."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if not outcome.done():
        raise Problem(otherwise)
    return outcome.result()
