"""The folder in which all state lives, and the locks that let runs share it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


def prepare(home: Path) -> Path:
    """A new home is private, since it holds what people bought."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


@contextmanager
def locked(home: Path, name: str) -> Iterator[None]:
    """One holder at a time, across processes. The system frees the lock of one that dies."""
    lock = FileLock(prepare(home) / "locks" / name)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another process to release the %s lock", name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
