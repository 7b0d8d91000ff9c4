"""Run Hadoop's Streaming client and read the job's id, progress, errors and counters from what it prints."""

import logging
import os
import queue
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from alsobought.backends.hadoop.yarn import Yarn
from alsobought.backends.protocols import Counters, Job
from alsobought.core.errors import Problem
from alsobought_mr.records.streaming import COUNTER_GROUP

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
NO_NODE_SECONDS = 300
TAIL_LINES = 8
TELLING = re.compile(r"ERROR|Exception|[Ee]rror|beyond .*memory|failed with|KILLED")
OVER_MEMORY = re.compile(r"is running .*beyond .*memory limit", re.IGNORECASE)
SCRIPT_FAILED = re.compile(r"\borg\.apache\.hadoop\.streaming\.PipeMap|\bPipeMapRed\.")


@dataclass(eq=False)
class JobFailed(Problem):
    """Hadoop's client ended with an error."""

    stage: str
    job_id: str
    """It is empty if the job was never submitted."""
    said: list[str]
    """The client's last lines about errors."""
    task_error: str
    """The end of a failed task's stderr, if it could be fetched."""
    over_memory: bool
    """YARN killed a container that outgrew its limit."""
    script_failed: bool
    """A task's Python process did not start, or ended with an error."""

    def __str__(self) -> str:
        parts = [f"The {self.stage} job {self.job_id} failed. Hadoop said:", *self.said]
        if self.task_error:
            parts += ["The failed task's log ends:", self.task_error]
        if self.over_memory:
            parts.append("Raise hadoop.container_memory.")
        if self.job_id:
            parts.append(
                f"All its logs: yarn logs -applicationId application{self.job_id.removeprefix('job')}"
            )
        return "\n".join(parts)


def follow(command: list[str], job: Job, yarn: Yarn) -> tuple[str, Counters]:
    """Wait for the job. Its id is written to the run's folder at once, so that any process can kill it."""
    user = {"HADOOP_USER_NAME": yarn.site.hadoop.user} if yarn.site.hadoop.user else {}
    printed: list[str] = []
    job_id = task_error = ""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | user,
        encoding="utf-8",
        errors="replace",
    ) as client:
        assert client.stdout
        try:
            for line in _lines(client.stdout, yarn):
                printed.append(line)
                if not job_id and (found := re.search(r"\b(?:job|application)(_\d+_\d+)\b", line)):
                    job_id = f"job{found[1]}"
                    (job.work / "job").write_text(job_id)
                    log.info("%s: %s %s", job.name, job_id, yarn.url(job_id))
                elif found := re.search(r"map \d+% reduce \d+%", line):
                    log.info("%s: %s", job.name, found[0])
                elif found := re.search(r"Task Id : (attempt\w+), Status : FAILED", line):
                    log.warning("%s: %s failed", job.name, found[1])
                    task_error = yarn.task_error(job_id, found[1]) or task_error
        except BaseException:
            client.kill()
            raise
    if client.returncode:
        raise failure_in(printed, stage=job.name, job_id=job_id, task_error=task_error)
    return job_id, counters_in(printed)


def _lines(stream: IO[str], yarn: Yarn) -> Iterator[str]:
    """YARN would keep a job waiting forever for a node, so look at the cluster whenever the client is silent."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def pump() -> None:
        with suppress(ValueError):  # closed under us
            for line in stream:
                lines.put(line.rstrip("\n"))
        lines.put(None)

    threading.Thread(target=pump, daemon=True).start()
    healthy = time.monotonic()
    while True:
        try:
            line = lines.get(timeout=CHECK_SECONDS)
        except queue.Empty:
            with suppress(Problem):
                healthy = time.monotonic() if yarn.metrics()["activeNodes"] else healthy
            if time.monotonic() - healthy > NO_NODE_SECONDS:
                raise Problem(
                    f"YARN has had no healthy node for {NO_NODE_SECONDS} s. Its NodeManagers are down or their "
                    "disks are nearly full; `alsobought doctor` says which."
                ) from None
            continue
        if line is None:
            return
        yield line


def counters_in(printed: list[str]) -> Counters:
    """Ours keep their names. Hadoop's become, for example, `hadoop.reduce_shuffle_bytes`."""
    counters: Counters = {}
    group = ""
    for line in printed:
        if found := re.fullmatch(r"\t\t(.+)=(-?\d+)", line):
            name = (
                found[1]
                if group == COUNTER_GROUP
                else "hadoop." + "_".join(re.findall(r"\w+", found[1].lower()))
            )
            counters[name] = int(found[2])
        elif line.startswith("\t"):
            group = line.strip()
    return counters


def failure_in(printed: list[str], *, stage: str, job_id: str, task_error: str) -> JobFailed:
    """The client reports only in text. This is the one place that reads the cause of a failure from it."""
    telling = (line.strip() for line in printed if TELLING.search(line) and not line.startswith("\t"))
    return JobFailed(
        stage=stage,
        job_id=job_id,
        said=(list(dict.fromkeys(telling)) or printed)[-TAIL_LINES:],
        task_error=task_error,
        over_memory=any(map(OVER_MEMORY.search, printed)),
        script_failed=any(map(SCRIPT_FAILED.search, printed)),
    )
