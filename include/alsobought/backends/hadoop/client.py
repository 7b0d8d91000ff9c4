"""Run Hadoop's Streaming client and follow its job by what it prints."""

import logging
import queue
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from alsobought.backends.hadoop.failure import failure_in
from alsobought.backends.hadoop.yarn import Stuck, Yarn
from alsobought.backends.protocols import Counters, Job
from alsobought.core.errors import Problem
from alsobought_mr.records.streaming import COUNTER_GROUP

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
STUCK_SECONDS = 300
"""Nodes get this long to come back, or to be added."""


def follow(
    command: list[str],
    job: Job,
    yarn: Yarn,
    *,
    task_mb: int,
    on_submitted: Callable[[str], None] | None = None,
) -> tuple[str, Counters]:
    """Wait for the job. Its id is written to the run's folder at once, so that any process can kill it."""
    printed: list[str] = []
    job_id = task_log = ""
    watch = _Watch(yarn, task_mb=task_mb)
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=yarn.site.environment(),
        encoding="utf-8",
        errors="replace",
    ) as client:
        assert client.stdout
        try:
            for line in _lines(client.stdout):
                if line is None:
                    if job_id:
                        watch.look(job_id)
                    continue
                printed.append(line)
                if not job_id and (found := re.search(r"\b(?:job|application)(_\d+_\d+)\b", line)):
                    job_id = f"job{found[1]}"
                    (job.work / "job").write_text(job_id)
                    log.info("%s: %s %s", job.name, job_id, yarn.url(job_id))
                elif on_submitted and re.search(r"Running job: job_", line):
                    on_submitted(job_id)
                elif found := re.search(r"map \d+% reduce \d+%", line):
                    log.info("%s: %s", job.name, found[0])
                elif found := re.search(r"Task Id : (attempt\w+), Status : FAILED", line):
                    log.warning("%s: %s failed", job.name, found[1])
                    task_log = yarn.task_log(job_id, found[1]) or task_log
        except BaseException:
            client.kill()
            raise
    if client.returncode:
        raise failure_in(printed, stage=job.name, job_id=job_id, task_log=task_log)
    if not (counters := counters_in(printed)):
        raise Problem(
            f"The {job.name} job succeeded, but Hadoop's client gave none of its counters. Check that this machine "
            "reaches the history server, and that HADOOP_OPTS and HADOOP_CLIENT_OPTS do not set log4j.configuration."
        )
    return job_id, counters


def _lines(stream: IO[str]) -> Iterator[str | None]:
    """Yield the client's lines, and None whenever it has been silent for a while."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def pump() -> None:
        with suppress(ValueError):  # The stream was closed when the client was killed.
            for line in stream:
                lines.put(line.rstrip("\n"))
        lines.put(None)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            if (line := lines.get(timeout=CHECK_SECONDS)) is None:
                return
            yield line
        except queue.Empty:
            yield None


class _Watch:
    """YARN would keep a job waiting forever for a container, so look at the cluster whenever the client is silent."""

    def __init__(self, yarn: Yarn, *, task_mb: int) -> None:
        self.yarn, self.task_mb = yarn, task_mb
        self.possible = self.told = time.monotonic()

    def look(self, job_id: str) -> None:
        now, wanted = time.monotonic(), ""
        try:
            wanted = self.yarn.waits_for(job_id, task_mb=self.task_mb)
        except Stuck:
            if now - self.possible > STUCK_SECONDS:
                raise
            return
        except Problem:  # Only the web port may be down. The client then decides when to give up.
            pass
        self.possible = now
        if not wanted:
            self.told = now
        elif now - self.told > STUCK_SECONDS:
            log.warning("%s is waiting for %s", job_id, wanted)
            self.told = now


def counters_in(printed: list[str]) -> Counters:
    """Our counters keep their names. Hadoop's become, for example, `hadoop.reduce_shuffle_bytes`."""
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
