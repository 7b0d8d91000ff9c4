"""The Hadoop runner: one Streaming job for each stage."""

import json
import math
import tempfile
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from xml.sax.saxutils import escape

from alsobought.backends.hadoop import shipping
from alsobought.backends.hadoop.client import follow
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.backends.hadoop.yarn import Yarn
from alsobought.backends.protocols import Entry, Job, Outcome, output_of, records_in
from alsobought.core.errors import Problem
from alsobought.settings import Settings
from alsobought_mr.records import seqfile
from alsobought_mr.records.files import LEAN_JAVA
from alsobought_mr.records.streaming import PARAMS_VARIABLE, SECRET
from alsobought_mr.records.tables import Dictionary

MB = 2**20
HEAP_MB = 512
JVM_MB = HEAP_MB + 256
"""A container's limit covers the JVM and its Python child together."""
SPLIT_BYTES = (MB, 512 * MB)
"""Less input than the first is not worth a further container."""


class HadoopRunner:
    def __init__(self, settings: Settings) -> None:
        self.hdfs = Hdfs(settings)
        self.site, self.yarn = self.hdfs.site, Yarn(self.hdfs.site)
        self.container_mb = settings.hadoop.container_memory // MB
        self.task_memory = int((self.container_mb - JVM_MB) * MB * 0.7)

    @cached_property
    def tasks(self) -> int:
        if self.site.hadoop.containers:
            return self.site.hadoop.containers
        megabytes, cores = self.yarn.room()
        return max(1, int(min((megabytes - self.site.master_mb) // self.container_mb, cores)))

    def cancel(self, work: Path) -> None:
        with suppress(FileNotFoundError):
            self.yarn.kill((work / "job").read_text())
            (work / "job").unlink()

    def run(self, job: Job, on_submitted: Callable[[str], None] | None = None) -> Outcome:
        self.cancel(job.work)
        self.hdfs.delete(job.output)
        job = replace(job, inputs=[*self._uploaded_records(job), *job.inputs])
        properties = job.work / "job.xml"
        command = self._command(job, properties)
        own = self._properties(job)
        kinds = ("map", "reduce") if job.shards else ("map",)
        task_mb = max(int(str(own[f"mapreduce.{kind}.memory.mb"])) for kind in kinds)
        try:
            with _credentials(job) as credentials:
                properties.write_text(_xml(own | credentials), encoding="utf-8")
                job_id, counters = follow(command, job, self.yarn, task_mb=task_mb, on_submitted=on_submitted)
        except BaseException:
            with suppress(Problem):
                self.cancel(job.work)
            raise
        (job.work / "job").unlink(missing_ok=True)
        if job.sink:
            for record in records_in(self.hdfs, (entry.path for entry in output_of(self.hdfs, job.output))):
                job.sink(record)
        return Outcome(counters, job_id, self.yarn.url(job_id))

    def _uploaded_records(self, job: Job) -> list[Entry]:
        (file := job.work / "records.seq").unlink(missing_ok=True)
        for record in job.records():
            seqfile.append(file, record)
        if not file.exists():
            return []
        self.hdfs.put(file, path := f"{job.output}-records")
        return self.hdfs.walk(path)

    def _command(self, job: Job, properties: Path) -> list[str]:
        params = json.dumps(
            {**job.params, "shards": job.shards, "compression": "lz4", "row_compression": "lz4"}
            | {"filesystem": self.site.filesystem}
        )
        task = f"sh code/task.sh {job.module}"
        return [
            *self.site.command("streaming"),
            *("-conf", str(properties), "-archives", ",".join(shipping.archives(self.hdfs, job.clients))),
            *(("-files", ",".join(self._side_table(job, folder) for folder in job.side)) if job.side else ()),
            *("-input", self.hdfs.url(job.inputs[0].path), "-output", self.hdfs.url(job.output)),
            *("-io", "rawbytes"),
            *("-inputformat", "org.apache.hadoop.mapred.lib.CombineSequenceFileInputFormat"),
            *("-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat"),
            *("-mapper", f"{task} map", "-reducer", f"{task} reduce" if job.shards else "NONE"),
            *("-numReduceTasks", str(min(job.shards, self.tasks))),
            *("-cmdenv", f"{PARAMS_VARIABLE}={urllib.parse.quote(params)}"),
            *("-cmdenv", f"STAGE_PYTHON={self.site.python}"),
        ]

    def _side_table(self, job: Job, folder: Path) -> str:
        remote = f"{job.output}-side/{folder.name}"
        for file in _read_by_tasks(folder):
            self.hdfs.copy(file, f"{remote}/{file.name}")
        return f"{self.hdfs.url(remote)}#{folder.name}"

    def _properties(self, job: Job) -> dict[str, object]:
        size = sum(entry.size for entry in job.inputs)
        split = min(max(math.ceil(size / self.tasks), SPLIT_BYTES[0]), SPLIT_BYTES[1])
        # A mapper's blocks leave half of its task's memory free, and a reducer has a quarter more than it.
        mapper_excess = sum(map(_memory_for, job.side)) - self.task_memory // 2
        reducer_excess = job.beyond_shard - self.task_memory // 4
        java = " ".join([f"-Xmx{HEAP_MB}m", *LEAN_JAVA])
        others = ",".join(self.hdfs.url(entry.path) for entry in job.inputs[1:])
        return {
            "mapreduce.job.name": f"alsobought {job.name} {job.work.name}",
            # The files of a long window would fit neither on a command line nor in a task's environment.
            **({"mapreduce.input.fileinputformat.inputdir": others} if others else {}),
            "stream.jobconf.truncate.limit": 10_000,
            "mapreduce.input.fileinputformat.split.maxsize": split,
            "mapreduce.map.memory.mb": self.container_mb + max(0, mapper_excess // MB),
            "mapreduce.reduce.memory.mb": self.container_mb + max(0, reducer_excess // MB),
            "mapreduce.map.env.MALLOC_ARENA_MAX": 1,  # Each arena takes 64 MB of addresses.
            "mapreduce.reduce.env.MALLOC_ARENA_MAX": 1,
            "mapreduce.map.java.opts": java,
            "mapreduce.reduce.java.opts": java,
            "mapreduce.task.io.sort.mb": 200,
            "mapreduce.reduce.shuffle.input.buffer.percent": 0.5,
            "mapreduce.job.reduce.slowstart.completedmaps": 1,
            "mapreduce.map.speculative": "false",
            "mapreduce.reduce.speculative": "false",
            "mapreduce.output.fileoutputformat.compress": "false",  # blocks are compressed already
            "mapreduce.map.output.compress": "false",
            "mapreduce.client.progressmonitor.pollinterval": 200,
            "io.file.buffer.size": 131_072,
            **self.site.hadoop.properties,
        }


@contextmanager
def _credentials(job: Job) -> Iterator[dict[str, object]]:
    """Yield the properties that make Hadoop's client take the job's secret from a file that only we can read."""
    secret = job.secret()
    with tempfile.NamedTemporaryFile(dir=job.work, buffering=0) as file:
        file.write(json.dumps({"alsobought": SECRET.format(secret)}).encode())
        yield {"mapreduce.job.credentials.json": file.name} if secret else {}


def _read_by_tasks(table: Path) -> list[Path]:
    """No task reads the counts, nor the scores of item neighbours that have votes."""
    voting = table.name == "neighbours" and any(table.glob("vote.*"))
    unread = ("cooccurrence.", "score.") if voting else ("cooccurrence.",)
    return [file for file in table.iterdir() if not file.name.startswith(unread)]


def _memory_for(table: Path) -> int:
    """YARN counts the pages of a mapped side table against the container."""
    mapped = sum(file.stat().st_size for file in _read_by_tasks(table))
    dictionary = Dictionary(table)
    return mapped + dictionary.lookup_bytes if dictionary.file.exists() else mapped


def _xml(properties: dict[str, object]) -> str:
    rows = (
        f"<property><name>{escape(name)}</name><value>{escape(str(value))}</value></property>"
        for name, value in properties.items()
    )
    return "\n".join(["<configuration>", *rows, "</configuration>"])
