"""Hadoop Streaming's side of a script: records on stdin and stdout, counters on stderr.

A record is a key and a value, each after its length in four big-endian bytes (`-io rawbytes`).
Between a mapper and a reducer the key is a shard. In a stage's output it says what the value is.
"""

import itertools
import json
import os
import re
import sys
import threading
import urllib.parse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol

import polars as pl

from alsobought_mr.records import blocks

Record = tuple[bytes, bytes]
PARAMS_VARIABLE = "STAGE_PARAMS"
COUNTER_GROUP = "alsobought"
KEY_DIGITS = 4
MOST_SHARDS = 31**KEY_DIGITS
SECRET = "<alsobought>{}</alsobought>"
"""A job's secret is marked like this, so that a task finds it in any of Hadoop's formats of credentials."""


class Files(Protocol):
    """A task's way to files that are not its records."""

    def fetch(self, files: Sequence[tuple[str, int]], folder: Path) -> Iterator[Path]:
        """Yield a copy in the folder of each (path, size), in order."""

    def keep(self, folder: Path) -> None:
        """Add a folder to the job's output."""


@dataclass
class Task:
    """A mapper or reducer is given a task besides its records."""

    params: dict[str, Any]
    side: Path = Path()
    """The side tables are here. On Hadoop, the distributed cache links them into the working folder."""
    counters: Counter[str] = field(default_factory=Counter)
    files: Files | None = None
    client: Any = None
    """A task in the driver's own process is lent these two: its storage, and its connection to a store."""
    opened: dict[str, Any] = field(default_factory=dict)
    """The side tables that a reducer keeps from one shard to the next, by name."""

    @property
    def shards(self) -> int:
        return self.params.get("shards", 1)

    def pack(self, columns: blocks.Columns) -> bytes:
        return blocks.pack(columns, self.params.get("compression", "uncompressed"))

    def scatter(self, rows: pl.DataFrame, by: str) -> Iterator[Record]:
        """Send all rows with the same value in a column to the same shard."""
        rows = rows.with_columns(shard=rows[by].hash() % self.shards)
        compression = self.params.get("row_compression", "uncompressed")
        for (shard,), part in rows.partition_by("shard", as_dict=True, include_key=False).items():
            yield shard_key(shard), blocks.pack_for_shuffle(part, compression)


Mapper = Callable[[Task, Iterator[Record]], Iterable[Record]]
Reducer = Callable[[Task, int, Iterator[bytes]], Iterable[Record]]


def already_sharded(task: Task, records: Iterator[Record]) -> Iterable[Record]:
    """Map records that the driver has given their shards. They are too small for Hadoop to spread over mappers."""
    return records


def shard_key(shard: int) -> bytes:
    """Hadoop hashes a key as a number in base 31, so these keys go round its reducers evenly."""
    return bytes(shard // 31**place % 31 for place in reversed(range(KEY_DIGITS)))


def shard_of(key: bytes) -> int:
    return sum(digit * 31**place for place, digit in enumerate(reversed(key)))


def labelled(label: bytes, records: Iterable[Record]) -> Iterator[blocks.Block]:
    return (blocks.unpack(value) for key, value in records if key == label)


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) != size:
        raise EOFError("the records end in the middle of one")
    return data


def read_records(stream: IO[bytes]) -> Iterator[Record]:
    while length := stream.read(4):
        key = read_exactly(stream, int.from_bytes(length))
        yield key, read_exactly(stream, int.from_bytes(read_exactly(stream, 4)))


def write_records(stream: IO[bytes], records: Iterable[Record]) -> None:
    for record in records:
        for part in record:
            stream.write(len(part).to_bytes(4))
            stream.write(part)
    stream.flush()


def reduce_sorted(reducer: Reducer, task: Task, records: Iterable[Record]) -> Iterator[Record]:
    """One reduce task may get many shards. It holds one at a time, which is what bounds its memory."""
    for key, group in itertools.groupby(records, key=lambda record: record[0]):
        yield from reducer(task, shard_of(key), (value for _, value in group))


def job_secret() -> str:
    """Hadoop gives a task the job's secret in the private file that also has its tokens for HDFS."""
    credentials = Path(os.environ["HADOOP_TOKEN_FILE_LOCATION"]).read_text("latin-1")
    return re.findall(SECRET.format("(.*?)"), credentials)[0]


@contextmanager
def reporting_status() -> Iterator[None]:
    """Hadoop kills a task that is silent for mapreduce.task.timeout, as a reducer is while it works on a shard."""
    timeout, done = int(os.environ.get("mapreduce_task_timeout", 0)) / 1000, threading.Event()  # noqa: SIM112

    def report() -> None:
        while timeout > 0 and not done.wait(timeout / 10):
            print("reporter:status:working", file=sys.stderr, flush=True)

    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()


def main(mapper: Mapper, reducer: Reducer | None = None) -> None:
    """Run as `python -m alsobought_mr.SCRIPT map|reduce`, with the parameters as JSON in $STAGE_PARAMS."""
    task = Task(json.loads(urllib.parse.unquote(os.environ.get(PARAMS_VARIABLE, "{}"))))
    records = read_records(sys.stdin.buffer)
    with reporting_status():
        if sys.argv[1:] == ["map"]:
            write_records(sys.stdout.buffer, mapper(task, records))
        elif sys.argv[1:] == ["reduce"] and reducer:
            write_records(sys.stdout.buffer, reduce_sorted(reducer, task, records))
        else:
            sys.exit(main.__doc__)
    for name, count in task.counters.items():
        print(f"reporter:counter:{COUNTER_GROUP},{name},{count}", file=sys.stderr)
