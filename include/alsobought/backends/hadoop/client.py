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
from alsobought.backends.hadoop.yarn import Yarn
from alsobought.backends.protocols import Counters, Job
from alsobought.core.errors import Problem
from alsobought_mr.records.streaming import COUNTER_GROUP

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
NO_NODE_SECONDS = 300


def follow(
    command: list[str], job: Job, yarn: Yarn, on_submitted: Callable[[str], None] | None = None
) -> tuple[str, Counters]:
    """Wait for the job. Its id is written to the run's folder at once, so that any process can kill it."""
    printed: list[str] = []
    job_id = task_log = ""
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
            for line in _lines(client.stdout, yarn):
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


def _lines(stream: IO[str], yarn: Yarn) -> Iterator[str]:
    """YARN would keep a job waiting forever for a node, so look at the cluster whenever the client is silent.

    If YARN's web port does not answer, the job may well be healthy. The client then decides when to give up.
    """
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def pump() -> None:
        with suppress(ValueError):  # The stream was closed when the client was killed.
            for line in stream:
                lines.put(line.rstrip("\n"))
        lines.put(None)

    threading.Thread(target=pump, daemon=True).start()
    healthy = time.monotonic()
    while True:
        try:
            line = lines.get(timeout=CHECK_SECONDS)
        except queue.Empty:
            if not _has_no_node(yarn):
                healthy = time.monotonic()
            elif time.monotonic() - healthy > NO_NODE_SECONDS:
                raise Problem(
                    f"YARN has had no healthy node for {NO_NODE_SECONDS} s. Its NodeManagers are down or their "
                    "disks are nearly full; `alsobought doctor` says which."
                ) from None
            continue
        if line is None:
            return
        yield line


def _has_no_node(yarn: Yarn) -> bool:
    with suppress(Problem):
        return not yarn.metrics(patience=0)["activeNodes"]
    return False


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
