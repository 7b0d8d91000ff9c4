"""What a back end provides: somewhere to keep files, and something that runs a stage's script over them."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol

from alsobought_mr.records import seqfile
from alsobought_mr.records.streaming import Record

Counters = dict[str, int | float]
Sink = Callable[[Record], None]


@dataclass(frozen=True)
class Entry:
    """An entry describes a file in a storage."""

    path: str
    size: int
    modified: float


class Storage(Protocol):
    """A storage keeps files on local disk or in HDFS. A relative path starts at `root`."""

    root: str

    def walk(self, path: str) -> list[Entry]:
        """Return every file at or under a path, by absolute path and in order. A missing path has none."""

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]: ...

    def being_written(self, path: str) -> bool:
        """Tell whether a writer is known to have the file open, whatever its size and time say."""

    def put(self, file: Path, path: str) -> None:
        """Move a local file in. It appears whole or not at all, in place of any earlier one."""

    def copy(self, file: Path, path: str) -> None:
        """Do as `put` does, but keep the local file."""

    def move(self, source: str, path: str) -> None:
        """Rename a file or a folder to a path where nothing is."""

    def delete(self, path: str) -> None:
        """Remove a file or a folder, if it is there."""

    def url(self, path: str) -> str:
        """Name a path as other programs do."""


@dataclass(frozen=True)
class Job:
    """A job runs one Streaming script over SequenceFiles."""

    name: str
    script: str
    """This is a module of `alsobought_mr`."""
    inputs: list[Entry]
    output: str
    """This is a folder in the storage. With a sink, a runner need not write it."""
    work: Path
    """This is the run's local folder, for scratch files."""
    records: Callable[[], Iterable[Record]] = tuple
    """This gives further input, which the driver has."""
    params: dict[str, Any] = field(default_factory=dict)
    side: tuple[Path, ...] = ()
    """Every task can read these folders, which must have one parent."""
    shards: int = 0
    """With 0 shards, the job has only mappers."""
    beyond_shard: int = 0
    """A reducer may need so many bytes on top of the runner's `task_memory`."""
    sink: Sink | None = None
    """This is given the output's records, one at a time, in any order."""
    clients: tuple[str, ...] = ()
    """The script needs these installed packages, besides those that every script may use."""
    secret: Callable[[], str] = str
    """This is called just before submission. The secret travels in the job's credentials, and never in HDFS."""
    client: Any = None
    """On this machine, tasks use this connection to a store in place of making their own."""

    @property
    def module(self) -> str:
        return f"alsobought_mr.{self.script}"


@dataclass(frozen=True)
class Outcome:
    counters: Counters
    job_id: str | None = None
    url: str | None = None


class Runner(Protocol):
    @property
    def tasks(self) -> int:
        """Return how many tasks run at once."""

    @property
    def task_memory(self) -> int:
        """Return the bytes that one task may use for its data."""

    def run(self, job: Job) -> Outcome: ...

    def cancel(self, work: Path) -> None:
        """Stop the job of the run with this folder, even one that a dead process left behind."""


def records_in(storage: Storage, paths: Iterable[str]) -> Iterator[Record]:
    for path in paths:
        with storage.open(path) as stream:
            yield from seqfile.read(stream)


def download(storage: Storage, path: str, file: Path) -> None:
    with storage.open(path) as remote, file.open("wb") as local:
        shutil.copyfileobj(remote, local, 2**22)


def output_of(storage: Storage, folder: str) -> list[Entry]:
    return [entry for entry in storage.walk(folder) if Path(entry.path).name.startswith("part-")]
