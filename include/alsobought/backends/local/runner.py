"""The local runner: the same mappers and reducers as on Hadoop, on this machine's cores.

Threads are enough, because polars and the kernels release the interpreter's lock.
"""

import importlib
import itertools
import logging
import os
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, TypeVar

import polars as pl

from alsobought.backends.protocols import Job, Outcome, Storage, download, records_in
from alsobought.settings.operation import Resources
from alsobought_mr.records import seqfile
from alsobought_mr.records.streaming import Record, Task, shard_of

log = logging.getLogger(__name__)
Item = TypeVar("Item")

LEAST_TASK_MEMORY = 500_000_000
DATA_SHARE = 0.6
"""Tasks' data gets this share of the memory. The rest is for libraries, side tables and freed pages."""
PROGRESS_SECONDS = 10
BATCH_BYTES = 2**20
COMPRESSED_BYTES = 2**31
"""The rows that a job with more input shuffles would not stay in memory, so they are compressed.

Other blocks are mostly numbers, and would shrink by only a quarter.
"""


class LocalRunner:
    def __init__(self, resources: Resources, storage: Storage) -> None:
        self.storage = storage
        affordable = resources.memory // LEAST_TASK_MEMORY
        self.tasks = resources.cores or max(1, min(pl.thread_pool_size(), affordable))
        self.task_memory = int(resources.memory * DATA_SHARE / self.tasks)
        self.stopped = threading.Event()

    def cancel(self, work: Path) -> None:
        self.stopped.set()

    def run(self, job: Job) -> Outcome:
        self.stopped.clear()
        script = importlib.import_module(job.module)
        self.storage.delete(job.output)
        size = sum(entry.size for entry in job.inputs)
        reading, writing = threading.Lock(), threading.Lock()
        with (
            tempfile.TemporaryDirectory(dir=job.work) as scratch,
            tempfile.TemporaryFile(dir=scratch) as spill,
        ):
            compression = "lz4" if size > COMPRESSED_BYTES else "uncompressed"
            params = {**job.params, "shards": job.shards, "scratch": scratch, "row_compression": compression}
            side = job.side[0].parent if job.side else Path()
            files = InStorage(self.storage, job.output)
            tasks = [Task(params, side, files=files, client=job.client) for _ in range(self.tasks)]
            part = Path(scratch, "part-00000")
            sink = job.sink or (lambda record: seqfile.append(part, record))
            shuffle = Shuffle(spill)
            stored = records_in(self.storage, (entry.path for entry in job.inputs))
            records = _in_batches(itertools.chain(job.records(), stored))
            bytes_read = 0

            def shared(items: Iterator[Item]) -> Iterator[Item]:
                """Tasks draw from one queue, so none is left with more than its share."""
                while True:
                    with reading:
                        item = next(items, None)
                    if item is None:
                        return
                    self._raise_if_stopped()
                    yield item

            def counted(batches: Iterator[list[Record]]) -> Iterator[Record]:
                nonlocal bytes_read
                for record in itertools.chain.from_iterable(batches):
                    bytes_read += len(record[1])
                    yield record

            def emit(records: Iterable[Record], to: Callable[[Record], None]) -> None:
                for record in records:
                    self._raise_if_stopped()
                    with writing:
                        to(record)

            def map_task(task: Task) -> None:
                emit(script.mapper(task, counted(shared(records))), shuffle.add if job.shards else sink)

            self._run_tasks(
                map_task, tasks, lambda: f"{job.name}: map {bytes_read / max(size, bytes_read, 1):.0%}"
            )
            shards = iter(sorted(shuffle.places))

            def reduce_task(task: Task) -> None:
                for shard in shared(shards):
                    emit(script.reducer(task, shard, shuffle.take(shard)), sink)

            self._run_tasks(
                reduce_task, tasks, lambda: f"{job.name}: reduce, {len(shuffle.places)} shards left"
            )
            if part.exists():
                self.storage.put(part, f"{job.output}/{part.name}")
        counters: Counter[str] = Counter()
        for task in tasks:
            counters.update(task.counters)
        if job.shards:
            counters.update(shards=job.shards, shuffle_bytes=shuffle.size)
        return Outcome(counters=dict(counters))

    def _raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise CancelledError

    def _run_tasks(
        self, work: Callable[[Task], None], tasks: list[Task], progress: Callable[[], str]
    ) -> None:
        with ThreadPoolExecutor(len(tasks)) as pool:
            pending = {pool.submit(work, task) for task in tasks}
            try:
                while pending:
                    done, pending = wait(pending, PROGRESS_SECONDS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    if pending:
                        log.info(progress())
            except BaseException:
                self.stopped.set()
                raise


def _in_batches(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Hand out small records many at a time, or the tasks would mostly wait for each other."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        if (size := size + len(record[1])) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


class InStorage:
    """The files of a task on this machine are in the runner's storage."""

    def __init__(self, storage: Storage, output: str) -> None:
        self.storage, self.output = storage, output

    def fetch(self, files: Sequence[tuple[str, int]], folder: Path) -> Iterator[Path]:
        for number, (path, _) in enumerate(files):
            download(self.storage, path, copy := folder / str(number))
            yield copy

    def keep(self, folder: Path) -> None:
        for file in filter(Path.is_file, list(folder.rglob("*"))):
            self.storage.put(file, f"{self.output}/{file.relative_to(folder.parent)}")


class Shuffle:
    """A shuffle keeps the mappers' output in one file, with an index of where each shard's blocks lie."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.places: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, record: Record) -> None:
        key, value = record
        self.file.write(value)
        self.file.flush()
        self.places[shard_of(key)].append((len(value), self.size))
        self.size += len(value)

    def take(self, shard: int) -> Iterator[bytes]:
        return (os.pread(self.file.fileno(), length, at) for length, at in self.places.pop(shard))
