"""The home is the folder in which all state lives. This module owns its paths and its locks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

Lock = IntEnum(
    "Lock",
    "DEMO AIRFLOW RESTARTING EXTRACTS FORGETTING RUNS TUNING GENERATIONS HIVE EVENTS HISTORY CATALOGUE TABLES"
    " JOURNAL FORGOTTEN",
)
"""A process takes locks only in this order, so no two can wait for each other."""

_innermost: ContextVar[int] = ContextVar("innermost", default=0)


class Home:
    """docs/architecture.md says what each path holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "alsobought.toml"
        self.defaults = path / "settings.d"
        self.logs = path / "logs"
        self.extracts = path / "extracts"
        self.events = path / "events"
        self.rejected = path / "rejected"
        self.forgotten = path / "forgotten.json"
        self.runs = path / "runs"
        self.catalogue = path / "catalogue"
        self.tuning = path / "tuning"
        self.generations = path / "generations"
        self.register = path / "live.json"
        self.history = path / "history"
        self.sql_tables = path / "sql-tables.json"
        self.journal = path / "journal.db"
        self.results = path / "results.json"
        self.airflow = path / "airflow"
        self.cluster = path / "cluster"
        self.demo = path / "demo"

    def ledger(self, backend: str) -> Path:
        return self.path / f"ledger-{backend}.db"

    def create(self) -> Path:
        """Make the folder if it is missing. Only its owner can read it, since it holds what people bought."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path

    @contextmanager
    def locked(self, lock: Lock, *, timeout: float = -1) -> Iterator[None]:
        """Wait for a lock, by default for ever, and hold it. The system frees the locks of one that dies."""
        assert lock > _innermost.get(), f"{lock.name} must be taken before {Lock(_innermost.get()).name}"
        file = FileLock(self.create() / "locks" / lock.name.lower())
        try:
            file.acquire(timeout=2, poll_interval=0.001)
        except Timeout:
            log.info("Waiting for another process to release the %s lock", lock.name.lower())
            file.acquire(timeout=timeout)
        outer = _innermost.set(lock)
        try:
            yield
        finally:
            _innermost.reset(outer)
            file.release()
