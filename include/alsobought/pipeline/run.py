"""A run and its steps. Each step's result is kept in the run's folder, so each can be a process of its own."""

import datetime as dt
import errno
import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints

from filelock import FileLock, Timeout

from alsobought.backends import Runner, Storage, runner_for, storage_for
from alsobought.backends.jobs import Jobs
from alsobought.backends.traffic import TRAFFIC
from alsobought.core.documents import Document
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replace_text
from alsobought.core.home import Home, Lock
from alsobought.generations.generation import tables_folder
from alsobought.generations.manifest import StepReport
from alsobought.ingest.ledger import Ledger
from alsobought.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result", bound=StepReport)
UNLOGGED = re.compile(r"^(hadoop\.|classic_|popular_)|_(low|high|entries|pairs)$|^shares$")
"""These counters are stored, but would swamp the progress line."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Step(Generic[Result]):
    """In the DAG, each step is a task, and its edges lead from the steps that it `needs`."""

    name: str
    summary: str
    group: str
    action: Callable[..., Result]
    inputs: Mapping[str, "Step"] = field(default_factory=dict)
    """The action is given the run, and the result of each of these steps under its name here."""
    after: Sequence["Step"] = ()
    """The action also needs the files that these steps write, if they apply."""
    applies: Callable[[Settings], bool] = lambda settings: True

    @property
    def needs(self) -> list["Step"]:
        return [*self.inputs.values(), *self.after]

    @cached_property
    def ancestors(self) -> set["Step"]:
        return set(self.needs).union(*(each.ancestors for each in self.needs))


def step(**options: Any) -> Callable[[Callable[..., Result]], Step[Result]]:
    """Make a step of a function, which gives it its name and its summary."""
    return lambda action: Step(
        name=action.__name__.replace("_", "-"), summary=action.__doc__ or "", action=action, **options
    )


class Request(Document):
    """What a run was asked to do."""

    backend: str
    detached: bool = False
    """Whether its steps are separate processes, so that a free lock does not mean that it died."""
    logs: list[str] = []
    day: dt.date | None = None
    force: bool = False
    """Whether to go on even if the columns seem swapped, or the volume or the quality is poor."""
    replace: bool = False
    """Whether each log replaces its earlier versions, on the days that it covers."""


class RunGone(Refusal):
    """A run's folder has been discarded."""


class Run:
    def __init__(self, settings: Settings, id: str) -> None:
        self.id, self.home = id, Home(settings.home)
        self.work = self.home.runs / id
        self.draft = self.work / "generation"
        self.tables = tables_folder(self.draft)
        self.lock = FileLock(self.work / "lock")
        try:
            self.request = Request.read(self.work / "state.json")
        except FileNotFoundError:
            raise RunGone(
                f"The scratch files of run {id} are gone from {settings.home}. Clear the whole DAG run, "
                "and check that all Airflow workers share this folder."
            ) from None
        self.settings = settings.model_copy(update={"backend": self.request.backend})

    @classmethod
    def start(cls, settings: Settings, **request: Any) -> "Run":
        """Take the fields of a Request. Unless it is detached, this process holds the run until `discard`."""
        home, id = Home(settings.home), f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
        with home.locked(Lock.FORGETTING), home.locked(Lock.RUNS):
            Request(backend=settings.backend, **request).write(home.runs / id / "state.json")
            run = cls(settings, id)
            if not run.request.detached:
                run.lock.acquire()
        return run

    @classmethod
    def all_in(cls, settings: Settings) -> Iterator["Run"]:
        for request in sorted(Home(settings.home).runs.glob("*/state.json")):
            with suppress(RunGone):
                yield cls(settings, request.parent.name)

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
    def jobs(self) -> Jobs:
        """These run on this machine if they are small. The model's own stages always go to the `runner`."""
        return Jobs(
            settings=self.settings,
            storage=self.storage,
            work=self.work,
            scratch=f"runs/{self.id}",
            runner=lambda: self.runner,
        )

    def scratch(self, name: str) -> str:
        """Name a folder in the storage that goes when the run does."""
        return f"runs/{self.id}/{name}"

    def do(self, step: Step[Result]) -> Result:
        """Steps take turns, since each may use all the memory. A step is safe to repeat, so it can be retried."""
        try:
            with self.lock:
                began, moved_before = time.monotonic(), TRAFFIC.bytes
                self._note_progress()
                result = step.action(self, **{name: self.result(each) for name, each in step.inputs.items()})
                result.name, result.seconds = step.name, round(time.monotonic() - began, 2)
                if moved := TRAFFIC.bytes - moved_before:
                    result.counters["driver_bytes"] = moved
                self.save(step, result)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) and shutil.disk_usage(self.work).free > 2**20:
                raise
            raise Problem(
                f"The disk of {self.home.path} filled up during {step.name}. Free some space and run again."
            ) from error
        own = (f"{name}={count:,}" for name, count in result.counters.items() if not UNLOGGED.search(name))
        log.info("%-15s %6.1f s  %s", step.name, result.seconds, " ".join(own))
        return result

    def save(self, step: Step[Result], result: Result) -> None:
        replace_text(self.work / "results" / f"{step.name}.json", result.model_dump_json())
        self._note_progress()

    def _note_progress(self) -> None:
        """Show that the run is alive. `touch` would give a discarded run an empty request, which nothing can read."""
        try:
            os.utime(self.work / "state.json")
        except FileNotFoundError:
            raise RunGone(f"Run {self.id} was discarded before it had finished. Start it again.") from None

    def result(self, step: Step[Result]) -> Result | None:
        """Return None if the step has not been done."""
        with suppress(FileNotFoundError):
            stored = (self.work / "results" / f"{step.name}.json").read_bytes()
            return get_type_hints(step.action)["return"].model_validate_json(stored)
        return None

    def reports(self) -> list[StepReport]:
        """Return the report of each step that has been done, in the order in which they ended."""
        files = sorted(self.work.glob("results/*.json"), key=lambda file: file.stat().st_mtime_ns)
        return [StepReport.model_validate_json(file.read_bytes()) for file in files]

    def is_under_way(self, *, patience: float) -> bool:
        """A run in Airflow holds no lock between tasks, so it gets `patience` seconds to start the next."""
        try:
            idle = time.time() - (self.work / "state.json").stat().st_mtime
            with self.lock.acquire(blocking=False):
                return self.request.detached and idle < patience
        except FileNotFoundError:
            return False
        except Timeout:
            return True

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
