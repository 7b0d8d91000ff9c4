"""Run a job on the cluster if it is large, and otherwise on this machine. The script is the same either way."""

import json
import logging
import posixpath
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from alsobought.backends.hadoop.failure import JobFailed
from alsobought.backends.local.runner import LocalRunner
from alsobought.backends.protocols import Entry, Job, Outcome, Runner, Storage
from alsobought.core.home import Home
from alsobought.settings import Settings
from alsobought_mr.records import files
from alsobought_mr.records.streaming import Record, shard_key

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Order:
    """Some files that one task is to work on together."""

    files: list[Entry]
    details: dict[str, Any] = field(default_factory=dict)
    memory: int = 0
    """The bytes that the work needs, if that grows with its files."""


@dataclass(frozen=True, kw_only=True)
class Jobs:
    settings: Settings
    storage: Storage
    work: Path
    scratch: str
    """Jobs write under this folder in the storage. It goes when their work is done."""
    runner: Callable[[], Runner] | None
    """It gives a run's own runner. Outside a run there is none, since nothing could stop a job on the cluster."""

    def is_large(self, size: float) -> bool:
        """With fewer bytes than the limit, the driver is done before a job would have started."""
        return self.settings.backend == "hadoop" and size > 0 and size >= self.settings.hadoop.driver_limit

    def run(self, job: Job, *, size: float | None = None) -> Outcome:
        """The `size` is that of the job's input by default, which counts only if it outweighs the side tables."""
        if size is None:
            size = sum(entry.size for entry in job.inputs)
            side = sum(file.stat().st_size for table in job.side for file in table.iterdir())
            size = size if size >= side else 0
        try:
            return self._runner_for(size).run(job)
        except JobFailed as failure:
            # A job with clients asks more of the nodes than a stage does: packages, or a way to another server.
            if failure.killed or not (job.clients and failure.script_failed):
                raise
            log.warning("%s\nThis machine runs the job instead, which takes longer.", failure)
            return LocalRunner(self.settings.resources, self.storage).run(job)

    def job(self, script: str, **options: Any) -> Job:
        """Make a job that is named after its script."""
        name = script.replace("_", "-")
        return Job(name=name, script=script, output=f"{self.scratch}/{name}", work=self.work, **options)

    def over_files(
        self,
        script: str,
        orders: Sequence[Order],
        *,
        returns: type[Result],
        shared: dict[str, Any] | None = None,
        clients: tuple[str, ...] = (),
    ) -> tuple[list[tuple[Result, str]], Outcome]:
        """Return each order's result with the folder in the storage that has its new files, and the job's outcome."""
        if not orders:
            return [], Outcome({})
        size = sum(entry.size for each in orders for entry in each.files)
        runner = self._runner_for(size)
        shares = _shared_out(orders, min(runner.tasks, len(orders)))

        def spelled_out(number: int) -> dict[str, Any]:
            named = [
                (posixpath.join(self.storage.root, each.path), each.size) for each in orders[number].files
            ]
            return {"number": number, "files": named, **orders[number].details}

        def records() -> Iterator[Record]:
            for shard, numbers in enumerate(shares):
                value = {"shared": shared or {}, "orders": list(map(spelled_out, numbers))}
                yield shard_key(shard), json.dumps(value).encode()

        answers: dict[bytes, bytes] = {}
        job = self.job(
            script,
            inputs=[],
            records=records,
            shards=len(shares),
            beyond_shard=max(0, max(each.memory for each in orders) - runner.task_memory),
            sink=lambda record: answers.update([record]),
            clients=clients,
        )
        outcome, parse = self.run(job, size=size), TypeAdapter(returns).validate_json
        made = f"{job.output}/{files.FOLDER}"
        return [
            (parse(answers[b"%d" % number]), f"{made}/{number}") for number in range(len(orders))
        ], outcome

    def _runner_for(self, size: float) -> Runner:
        if self.runner and (self.settings.backend == "local" or self.is_large(size)):
            return self.runner()
        return LocalRunner(self.settings.resources, self.storage)


@contextmanager
def lent_or_own(jobs: Jobs | None, settings: Settings, storage: Storage, *, folder: str) -> Iterator[Jobs]:
    """Yield the jobs that a run has lent. Outside a run, as in a rollback, yield some for this machine.

    These write inside the `folder` that they work for, so that whatever tidies that also finds what a crash left.
    """
    if jobs:
        yield jobs
        return
    with tempfile.TemporaryDirectory(dir=Home(settings.home).create()) as work:
        scratch = f"{folder}/_scratch"
        try:
            yield Jobs(settings=settings, storage=storage, work=Path(work), scratch=scratch, runner=None)
        finally:
            storage.delete(scratch)


def _shared_out(orders: Sequence[Order], tasks: int) -> list[list[int]]:
    """Give the largest orders out first, each to the task that has the least to read."""
    sizes = [1 + sum(entry.size for entry in each.files) for each in orders]
    shares, loads = [list[int]() for _ in range(tasks)], [0] * tasks
    for number in sorted(range(len(orders)), key=sizes.__getitem__, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest].append(number)
        loads[idlest] += sizes[number]
    return shares
