"""Try everything that a run depends on, and say how to mend what fails.

A check returns what it found, or raises a Problem with the remedy.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from alsobought.core.deadline import within
from alsobought.core.errors import Problem
from alsobought.settings import Settings
from alsobought.tools.doctor import hadoop, jobs, machine, stores


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[Settings], str]
    needs: tuple[str, ...] = ()
    """Checks whose failure would only be repeated by this one."""
    seconds: float | None = 120


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "failed", "skipped"]
    detail: str


def checks_for(settings: Settings) -> list[Check]:
    checks = [Check("home", machine.home), Check("generation", machine.generation, ("home",))]
    if settings.backend == "local":
        return [*checks, Check("python", machine.python, ("home",), seconds=None)]
    checks += [
        Check("cluster", hadoop.cluster),
        Check("java", hadoop.java, ("cluster",)),
        Check("streaming", hadoop.streaming, ("java",)),
        Check("hdfs", hadoop.hdfs, ("cluster",)),
        Check("yarn", hadoop.yarn, ("cluster",)),
        Check("python", jobs.python, ("home", "streaming", "hdfs", "yarn"), seconds=None),
        Check("kill", jobs.kill, ("python",), seconds=None),
    ]
    if settings.has_hive:
        checks.append(Check("hive", stores.hive, ("hdfs",), seconds=300))
    if settings.has_hbase:
        checks.append(Check("hbase", stores.hbase))
    if settings.has_phoenix:
        checks.append(Check("phoenix", stores.phoenix, ("hbase",)))
    return checks


def examine(settings: Settings) -> Iterator[Finding]:
    passed: set[str] = set()
    for check in checks_for(settings):
        if unmet := [name for name in check.needs if name not in passed]:
            yield Finding(check.name, "skipped", f"It needs {' and '.join(unmet)}.")
            continue
        try:
            detail = _in_time(check, settings)
        except (Problem, OSError) as problem:
            yield Finding(check.name, "failed", str(problem))
        else:
            passed.add(check.name)
            yield Finding(check.name, "ok", detail)


def _in_time(check: Check, settings: Settings) -> str:
    late = f"No answer in {check.seconds} s. Check its address in the settings, and its log."
    return (
        within(check.seconds, partial(check.run, settings), otherwise=late)
        if check.seconds
        else check.run(settings)
    )
