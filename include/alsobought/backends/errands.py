"""Have the cluster's tasks call the driver's own functions, so that large files need not travel to the driver.

An errand's function is given local copies of some files in the storage, and a folder for the files that it makes.
Only its small result comes back. Functions go out as pickles, but results come back as JSON, which cannot run code.
"""

import json
import logging
import logging.handlers
import pickle
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from alsobought.backends.protocols import Entry, Job, Outcome, Runner, Storage, download
from alsobought.core.errors import Problem
from alsobought_mr import errands as script
from alsobought_mr.records import seqfile
from alsobought_mr.records.streaming import Record, shard_key

log = logging.getLogger(__name__)

Result = TypeVar("Result")
CLIENTS = (
    *("annotated-types", "pydantic", "pydantic-core", "typing-extensions", "typing-inspection"),
    *("backports-zstd", "cramjam", "et-xmlfile", "fastavro", "openpyxl", "pyarrow"),
    *("filelock", "psutil", "tzdata"),
)
"""The functions need these packages for the settings, and for the formats of logs."""


@dataclass(frozen=True, kw_only=True)
class Errand(Generic[Result]):
    function: Callable[[list[Path], Path], Result]
    inputs: list[Entry]
    memory: int = 0
    """The bytes that the function needs, if that grows with its input."""


@dataclass(frozen=True, kw_only=True)
class Errands:
    runner: Runner
    storage: Storage
    work: Path
    scratch: str
    """This is a folder in the storage that goes when the run does."""
    limit: int
    outcomes: list[Outcome] = field(default_factory=list)
    """The outcomes of the jobs that have been run."""

    def are_worth_it(self, size: int) -> bool:
        """With fewer bytes than the limit, the driver is done before a job would have started."""
        return size > 0 and size >= self.limit

    def run(
        self, name: str, errands: Sequence[Errand[Result]], *, returns: type[Result]
    ) -> list[tuple[Result, str]]:
        """Return each errand's result, and the folder in the storage that has the files that it made."""
        output = f"{self.scratch}/{name}"
        folders = [f"{output}/{script.FOLDER}/{number}" for number in range(len(errands))]
        try:
            answers = self._in_tasks(name, errands, output) if errands else []
        except Problem as problem:
            warn_of_failed_job(problem)
            self.storage.delete(output)
            return [(self._here(each, folder), folder) for each, folder in zip(errands, folders, strict=True)]
        for level, message in dict.fromkeys(tuple(line) for each in answers for line in each["logged"]):
            log.log(level, message)
        results = TypeAdapter(list[returns]).validate_python([each["result"] for each in answers])  # type: ignore[valid-type]
        return list(zip(results, folders, strict=True))

    def _in_tasks(self, name: str, errands: Sequence[Errand], output: str) -> list[dict]:
        (file := self.work / "errands.seq").unlink(missing_ok=True)
        shares = _shared_out(errands, min(self.runner.tasks, len(errands)))
        for shard, numbers in enumerate(shares):
            sent = [
                (
                    number,
                    partial(_answer, errands[number].function),
                    [(self.storage.url(entry.path), entry.size) for entry in errands[number].inputs],
                )
                for number in numbers
            ]
            seqfile.append(file, (shard_key(shard), pickle.dumps(sent)))
        self.storage.put(file, f"{output}-input")
        records: list[Record] = []
        job = Job(
            name=name,
            script="errands",
            inputs=self.storage.walk(f"{output}-input"),
            output=output,
            work=self.work,
            shards=len(shares),
            beyond_shard=max(0, max(each.memory for each in errands) - self.runner.task_memory),
            sink=records.append,
            clients=CLIENTS,
        )
        self.outcomes.append(self.runner.run(job))
        answers = {int(number): json.loads(answer) for number, answer in records}
        return [answers[number] for number in range(len(errands))]

    def _here(self, errand: Errand[Result], target: str) -> Result:
        with tempfile.TemporaryDirectory(dir=self.work) as scratch:
            copies = [Path(scratch, str(number)) for number in range(len(errand.inputs))]
            for entry, copy in zip(errand.inputs, copies, strict=True):
                download(self.storage, entry.path, copy)
            (folder := Path(scratch, script.FOLDER)).mkdir()
            result = errand.function(copies, folder)
            for file in folder.iterdir():
                self.storage.put(file, f"{target}/{file.name}")
        return result


def warn_of_failed_job(problem: Problem) -> None:
    log.warning("%s\nThis machine does the job's work instead, which takes longer.", problem)


def _shared_out(errands: Sequence[Errand], tasks: int) -> list[list[int]]:
    """Give the largest errands out first, each to the task that has the least to read."""
    sizes = [1 + sum(entry.size for entry in each.inputs) for each in errands]
    shares, loads = [list[int]() for _ in range(tasks)], [0] * tasks
    for number in sorted(range(len(errands)), key=sizes.__getitem__, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest].append(number)
        loads[idlest] += sizes[number]
    return shares


def _answer(function: Callable[[list[Path], Path], object], inputs: list[Path], folder: Path) -> bytes:
    """This runs in a task. What the function logs goes back with its result, since the user reads the driver's log."""
    logger, kept = logging.getLogger("alsobought"), logging.handlers.BufferingHandler(capacity=1_000)
    logger.setLevel(logging.INFO)
    logger.addHandler(kept)
    try:
        result = function(inputs, folder)
    finally:
        logger.removeHandler(kept)
    return to_json({"result": result, "logged": [(each.levelno, each.getMessage()) for each in kept.buffer]})
