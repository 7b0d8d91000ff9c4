"""Checks that submit a job to YARN."""

import importlib.metadata
import platform
import re
from dataclasses import replace

from alsobought.backends.hadoop.failure import JobFailed, Node
from alsobought.backends.hadoop.runner import HadoopRunner
from alsobought.backends.hadoop.shipping import PACKAGES
from alsobought.backends.hadoop.site import Site
from alsobought.core.errors import Problem
from alsobought.settings import Settings
from alsobought.tools.doctor import machine
from alsobought_mr import clean_whole

SECONDS_TO_KILL = 120
PACK = "set hadoop.environment to an archive made by the recipe in docs/hadoop.md."


def python(settings: Settings) -> str:
    """The task gets two attempts, because Hadoop's client reports every failed attempt but the last."""
    properties = {**settings.hadoop.properties, "mapreduce.map.maxattempts": "2"}
    brief = settings.hadoop.model_copy(update={"properties": properties})
    try:
        return machine.python(settings.model_copy(update={"hadoop": brief}), **_every_kind(settings))
    except JobFailed as failure:
        if not failure.script_failed:
            raise
        if failure.node and not settings.hadoop.environment and (cause := unfit(failure.node)):
            raise Problem(f"{failure}\n{cause} So {PACK}") from failure
        raise Problem(
            f"{failure}\nThe nodes could not run the scripts with {Site(settings).python}. "
            f"Set hadoop.python to their interpreter of this version, or {PACK}"
        ) from failure


def _every_kind(settings: Settings) -> dict[str, object]:
    """Have the test job load what the jobs that read logs and fill the stores load, too."""
    modules = [clean_whole.__name__, "alsobought_mr.hive_events", "fastavro", "openpyxl"]
    clients: tuple[str, ...] = clean_whole.CLIENTS
    if settings.has_hbase:
        from alsobought.stores.hbase.target import CLIENTS

        modules, clients = [*modules, "alsobought_mr.hbase_load"], (*clients, *CLIENTS)
    return {"params": {"modules": modules}, "clients": clients}


def unfit(node: Node) -> str:
    """Say why the packages of this machine cannot load on a node. Return an empty string if they can."""
    if node.processor != platform.machine():
        return f"The node's processor is {node.processor}, and this machine's is {platform.machine()}."
    if node.processor == "x86_64" and not node.avx2:
        return "The node's processor lacks AVX2, which this machine's build of polars needs."
    for package in (*PACKAGES, "pyarrow"):
        tags = re.findall(
            r"manylinux_(\d+)_(\d+)", importlib.metadata.distribution(package).read_text("WHEEL") or ""
        )
        needed = min(((int(major), int(minor)) for major, minor in tags), default=(0, 0))
        if node.glibc < needed:
            return "The node has glibc {}.{}, and this machine's {} needs {}.{}.".format(
                *node.glibc, package, *needed
            )
    return ""


def kill(settings: Settings) -> str:
    """A retry begins by killing the job of the attempt before it."""
    runner, killed = HadoopRunner(settings), []

    def kill_at_once(job_id: str) -> None:
        runner.yarn.kill(job_id)
        killed.append(job_id)

    with machine.probing(settings) as (_, job):
        try:
            runner.run(replace(job, params={"seconds": SECONDS_TO_KILL}), on_submitted=kill_at_once)
        except JobFailed:
            if killed:
                return f"The test job {killed[0]} was killed."
            raise
    raise Problem("A test job ran to its end, although it was killed. Look in the ResourceManager's log.")
