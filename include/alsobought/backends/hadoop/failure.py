"""Why a job failed. Hadoop reports that only as text, and this is the one place that reads it."""

import re
from dataclasses import dataclass

from alsobought.core.errors import Problem

SAID_LINES, ERROR_LINES = 8, 40
TELLING = re.compile(r"ERROR|Exception|[Ee]rror|beyond .*memory|failed with|KILLED")
OVER_MEMORY = re.compile(r"is running .*beyond .*memory limit", re.IGNORECASE)
KILLED = re.compile(r"failed with state KILLED")
SCRIPT_FAILED = re.compile(r"\borg\.apache\.hadoop\.streaming\.PipeMap|\bPipeMapRed\.")
NODE = re.compile(r"^node: (\S+) glibc (\d+)\.(\d+) avx2 (\d)\n", re.MULTILINE)
"""Every task begins its log with this line."""


@dataclass(frozen=True)
class Node:
    """What decides whether compiled packages load on a node."""

    processor: str
    glibc: tuple[int, int]
    avx2: bool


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
    node: Node | None
    """The node of that task."""
    over_memory: bool
    """YARN killed a container that outgrew its limit."""
    script_failed: bool
    """A task's Python process did not start, or ended with an error."""

    killed: bool
    """Somebody told YARN to kill the job."""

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


def failure_in(printed: list[str], *, stage: str, job_id: str, task_log: str) -> JobFailed:
    telling = (line.strip() for line in printed if TELLING.search(line) and not line.startswith("\t"))
    found = NODE.search(task_log)
    return JobFailed(
        stage=stage,
        job_id=job_id,
        said=(list(dict.fromkeys(telling)) or printed)[-SAID_LINES:],
        task_error=_python_error(NODE.sub("", task_log)),
        node=Node(found[1], glibc=(int(found[2]), int(found[3])), avx2=found[4] != "0") if found else None,
        over_memory=any(map(OVER_MEMORY.search, printed)),
        script_failed=any(map(SCRIPT_FAILED.search, printed)),
        killed=any(map(KILLED.search, printed)),
    )


def _python_error(log: str) -> str:
    text = re.sub(r'File ".*/container_\w+/\w+/', 'File "', log[max(0, log.find("Traceback")) :])
    lines = [line for line in text.splitlines() if line.strip(" ^~") and not line.startswith("log4j:")]
    return "\n".join(lines[-ERROR_LINES:])
