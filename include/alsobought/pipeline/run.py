"""A run: the state that its steps hand on, kept in a folder so that each can be a process of its own."""

import datetime as dt
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from alsobought.backends import Runner, Storage, runner_for, storage_for
from alsobought.core.errors import Refusal
from alsobought.core.files import replace_text
from alsobought.core.home import locked
from alsobought.generations.generation import StageResult, tables_folder
from alsobought.ingest.clean import Intake
from alsobought.ingest.ledger import Ledger, Part
from alsobought.ingest.upload import Upload
from alsobought.settings import Settings


class State(BaseModel):
    backend: str
    detached: bool
    """Its steps are separate processes, so an unheld lock does not mean that it died."""
    logs: list[str]
    day: dt.date | None
    force: bool
    """Publish even if the volume or the quality is poor."""
    upload: Upload = Upload()
    intake: Intake = Intake(deliveries=[], rows={}, with_rejects=[])
    window: list[Part] = []
    generation: str = ""
    model: dict[str, Any] = {}
    """The parameters of the scripts."""
    quality: dict[str, Any] = {}
    stages: dict[str, StageResult] = {}


class Run:
    def __init__(self, settings: Settings, id: str) -> None:
        self.settings, self.id = settings, id
        self.work = settings.home / "runs" / id
        self.lock = FileLock(self.work / "lock")
        self.state = self._read()

    @classmethod
    def start(
        cls,
        settings: Settings,
        logs: Sequence[str],
        day: dt.date | None = None,
        force: bool = False,
        detached: bool = False,
    ) -> "Run":
        """Unless detached, the run is held by this process until `discard`."""
        id = f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
        state = State(backend=settings.backend, detached=detached, logs=list(logs), day=day, force=force)
        with locked(settings.home, "forgetting"), locked(settings.home, "runs"):
            replace_text(settings.home / "runs" / id / "state.json", state.model_dump_json())
            run = cls(settings, id)
            if not detached:
                run.lock.acquire()
        return run

    def _read(self) -> State:
        try:
            return State.model_validate_json((self.work / "state.json").read_bytes())
        except FileNotFoundError:
            raise Refusal(
                f"The scratch files of run {self.id} are gone from {self.settings.home}. Clear the whole DAG run, "
                "not one task, and check that all Airflow workers share this folder."
            ) from None

    def save(self) -> None:
        replace_text(self.work / "state.json", self.state.model_dump_json())

    @contextmanager
    def held(self) -> Iterator[None]:
        """Do a step: wait for any earlier attempt at it, and keep the state only if it succeeds."""
        with self.lock:
            self.state = self._read()
            (self.work / "state.json").touch()
            yield
            self.save()

    @property
    def busy(self) -> bool:
        try:
            with self.lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    @cached_property
    def storage(self) -> Storage:
        return storage_for(self.settings)

    @cached_property
    def runner(self) -> Runner:
        return runner_for(self.settings)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.settings, self.storage)

    @property
    def day(self) -> dt.date:
        assert self.state.day, "the plan step chooses the day"
        return self.state.day

    @property
    def draft(self) -> Path:
        """The generation, while it is being built."""
        return self.work / "generation"

    @property
    def tables(self) -> Path:
        return tables_folder(self.draft)

    def scratch(self, name: str) -> str:
        """A folder in the storage that goes when the run does."""
        return f"runs/{self.id}/{name}"

    def cancel(self) -> None:
        self.runner.cancel(self.work)

    def discard(self) -> None:
        """Stop any job and remove the scratch files. If the storage is down, a later run finishes this."""
        try:
            self.cancel()
            self.storage.delete(f"runs/{self.id}")
            shutil.rmtree(self.work, ignore_errors=True)
        finally:
            self.lock.release(force=True)
