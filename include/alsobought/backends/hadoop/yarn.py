"""What the runner asks of YARN: the room in its queue, a kill, and a failed task's log."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.web import FAILOVER_SECONDS, Refused, WebService
from alsobought.core.errors import Problem, Refusal

ENDED = {"FINISHED", "FAILED", "KILLED"}
KILL_SECONDS = 120


class Stuck(Problem):
    """The cluster cannot run a job, which YARN would keep waiting forever."""


class Yarn:
    def __init__(self, site: Site) -> None:
        if not site.resourcemanagers:
            raise Refusal("Set hadoop.resourcemanager to YARN's web address, such as http://HOST:8088.")
        self.site, self.web = site, WebService("YARN", site.resourcemanagers, site)

    def ask(self, path: str, method: str = "GET", patience: float = FAILOVER_SECONDS, **options: Any) -> Any:
        """A standby redirects to the active master. Where we know both, we go there ourselves and so remember it."""
        options["allow_redirects"] = len(self.web.masters) == 1
        return self.web.on_active(
            lambda: self.web.json(method, f"{self.web.master}/ws/v1/cluster/{path}", **options), patience
        )

    def metrics(self, patience: float = FAILOVER_SECONDS) -> dict[str, int]:
        return self.ask("metrics", patience=patience)["clusterMetrics"]

    def room(self) -> tuple[float, float]:
        """Return the megabytes and the cores that our user may have in our queue."""
        metrics = self.metrics()
        share = share_of_queue(self.ask("scheduler"), self.site.queue, total_mb=metrics["totalMB"])
        return metrics["totalMB"] * share, metrics["totalVirtualCores"] * share

    def node_sizes(self, patience: float = FAILOVER_SECONDS) -> list[int]:
        """Return the megabytes of each healthy node, or raise Stuck if there is none."""
        nodes = (self.ask("nodes", patience=patience)["nodes"] or {}).get("node", [])
        if sizes := [
            node["availMemoryMB"] + node["usedMemoryMB"] for node in nodes if node["state"] == "RUNNING"
        ]:
            return sizes
        reports = "".join(f" {node['id']} is {node['state']}: {node['healthReport']}" for node in nodes[:3])
        raise Stuck(
            f"YARN has no healthy node, so jobs would wait forever.{reports}\n"
            "Start a NodeManager. One whose disks are over 90% full needs room first."
        )

    def waits_for(self, job: str, *, task_mb: int) -> str:
        """Say what a job without tasks is waiting for, or raise Stuck if no node could ever give it."""
        application = self.ask(f"apps/{_application(job)}", patience=0)["app"]
        if application["state"] in ENDED or application.get("runningContainers", 0) > 1:
            return ""
        if task_mb > (room := room_beside_master(self.node_sizes(patience=0), self.site.master_mb)):
            raise Stuck(
                f"{job} gets no container. Its tasks need {task_mb} MiB, but beside its master's "
                f"{self.site.master_mb} MiB no node has more than {room} MiB. Lower hadoop.container_memory."
            )
        return f"a container in the queue {self.site.queue}. {application.get('diagnostics', '')}".strip()

    def url(self, job: str) -> str:
        return f"{self.web.master}/cluster/app/{_application(job)}"

    def has_ended(self, job: str) -> bool:
        try:
            return self.ask(f"apps/{_application(job)}/state")["state"] in ENDED
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return True

    def kill(self, job: str) -> None:
        """Return when the job has ended, since until then it may still write where its retry will."""
        if self.has_ended(job):
            return
        patience = KILL_SECONDS
        try:
            self.ask(f"apps/{_application(job)}/state", "PUT", json={"state": "KILLED"})
        except Refused:  # A web port without SPNEGO does not know who asks, but Hadoop's client tells it.
            command, environment = [*self.site.command("job"), "-kill", job], self.site.environment()
            try:
                subprocess.run(
                    command, env=environment, capture_output=True, timeout=KILL_SECONDS, check=True
                )
            except subprocess.SubprocessError:
                patience = 0
        deadline = time.monotonic() + patience
        while not self.has_ended(job):
            if time.monotonic() > deadline:
                raise Problem(f"Could not kill {job}. Run `mapred job -kill {job}`.")
            time.sleep(0.2)

    def task_log(self, job: str, attempt: str) -> str:
        """Return the end of an attempt's stderr, which is the only place that a Python traceback reaches."""
        task = "task" + attempt.removeprefix("attempt").rpartition("_")[0]
        with suppress(Problem, KeyError):
            self.metrics(patience=0)  # This finds the active master, since a standby's proxy only fails.
            master = f"{self.web.master}/proxy/{_application(job)}/ws/v1/mapreduce"
            found = self.web.json("GET", f"{master}/jobs/{job}/tasks/{task}/attempts/{attempt}")[
                "taskAttempt"
            ]
            node = f"{self.web.master.partition(':')[0]}://{found['nodeHttpAddress']}"
            log = f"{node}/ws/v1/node/containerlogs/{found['assignedContainerId']}/stderr"
            text = self.web.send("GET", log, params={"size": -20_000}).text
            return text.rpartition("LogContents:")[2].partition("End of LogType")[0]
        return ""


def room_beside_master(nodes: list[int], master: int) -> int:
    """The master shares the largest node with the task unless another node can hold it."""
    *others, largest = sorted(nodes)
    return largest if others and others[-1] >= master else max(0, largest - master)


def share_of_queue(scheduler: Any, name: str, total_mb: int) -> float:
    """Return the share of the cluster that one user may have in a queue, or all of it if there is no such queue."""
    for queue in _objects_in(scheduler):
        path = queue.get("queuePath") or queue.get("queueName")
        if not path or not f".{path}".endswith(f".{name}"):
            continue
        if "maxResources" in queue:  # This is the Fair Scheduler.
            return min(1, queue["maxResources"]["memory"] / max(1, total_mb))
        if "absoluteMaxCapacity" in queue:
            for_one_user = queue["absoluteCapacity"] * queue.get("userLimitFactor", 0)
            return min(queue["absoluteMaxCapacity"], for_one_user if for_one_user > 0 else 100) / 100
    return 1


def _objects_in(json: Any) -> Iterator[dict[str, Any]]:
    """Each scheduler nests its queues in its own way."""
    if isinstance(json, dict):
        yield json
        json = list(json.values())
    for each in json if isinstance(json, list) else ():
        yield from _objects_in(each)


def _application(job: str) -> str:
    return "application" + job.removeprefix("job")
