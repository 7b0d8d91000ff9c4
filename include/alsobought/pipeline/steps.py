"""The steps of a run, in order. In the DAG each is a task."""

import datetime as dt
import errno
import logging
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from alsobought import publishing
from alsobought.backends import Counters, Outcome, sites
from alsobought.core.errors import Problem
from alsobought.evaluation.gate import evaluate
from alsobought.evaluation.sample import sample
from alsobought.evaluation.tune import tune
from alsobought.generations.generation import Generation, Manifest, StageResult
from alsobought.pipeline import stages
from alsobought.pipeline.intake import clean, upload
from alsobought.pipeline.plan import plan
from alsobought.pipeline.run import Run
from alsobought.pipeline.tidy import sweep, tidy
from alsobought.settings import Settings

log = logging.getLogger(__name__)
UNLOGGED = re.compile(r"^(hadoop\.|classic_|popular_)|_(low|high)$")
"""Counters that are stored but would swamp the progress line."""


@dataclass(frozen=True)
class Step:
    name: str
    summary: str
    action: Callable[[Run], Counters | Outcome]
    applies: Callable[[Settings], bool] = lambda settings: True

    def __call__(self, run: Run) -> StageResult:
        """Safe to repeat, so it can be retried."""
        began = time.monotonic()
        try:
            with run.held():
                outcome = self.action(run)
                outcome = outcome if isinstance(outcome, Outcome) else Outcome(outcome)
                result = StageResult(
                    name=self.name, seconds=round(time.monotonic() - began, 2), **vars(outcome)
                )
                run.state.stages[self.name] = result
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) and "No space left" not in str(error):
                raise
            raise Problem(
                f"The disk of {run.settings.home} filled up during {self.name}. Free some space and run again."
            ) from error
        own = (f"{name}={count:,}" for name, count in result.counters.items() if not UNLOGGED.search(name))
        log.info("%-15s %6.1f s  %s", self.name, result.seconds, " ".join(own))
        return result


def seal(run: Run) -> Counters:
    state = run.state
    shutil.rmtree(run.tables / "baskets", ignore_errors=True)
    manifest = Manifest(
        id=state.generation,
        day=run.day,
        created=dt.datetime.now(dt.UTC),
        day_events=int(state.stages["plan"].counters["day_events"]),
        stages=list(state.stages.values()),
        counters=state.intake.rows,
        rejected=state.intake.with_rejects,
        **state.model_dump(include={"backend", "model", "quality"}),
    )
    return {"bytes": sum(Generation.seal(run.draft, manifest).manifest.files.values())}


def by_items(settings: Settings) -> bool:
    return settings.model.algorithm == "item"


def by_users(settings: Settings) -> bool:
    return settings.model.algorithm == "user"


def on_hadoop(settings: Settings) -> bool:
    return settings.backend == "hadoop"


def has_hive(settings: Settings) -> bool:
    return sites.hive(settings) is not None


def has_hbase(settings: Settings) -> bool:
    return sites.hbase(settings) is not None


INTAKE = (
    Step("upload", "Cuts new and changed logs into chunks and puts them in the storage.", upload),
    Step("clean", "Parses the chunks, keeps rejected rows aside and files events by day.", clean),
)
BUILD = (
    Step("plan", "Chooses the window of events, and refuses a day whose volume collapsed.", plan),
    Step("sample", "Draws all events of some of the users, for tuning and evaluation.", sample),
    Step("tune", "Chooses the model's weights, or reuses this week's choice.", tune),
    Step("histories", "Finds each user's distinct, ordered, capped items.", stages.HISTORIES),
    Step("popularity", "Counts each item's users and numbers the items.", stages.POPULARITY),
    Step("similarity", "Counts co-occurrences and keeps each item's best neighbours.", stages.SIMILARITY),
    Step("recommend", "Adds up the neighbours of each user's items.", stages.RECOMMEND, by_items),
    Step("audiences", "Finds each item's newest users.", stages.AUDIENCES, by_users),
    Step("activity", "Counts each user's items and numbers the users.", stages.ACTIVITY, by_users),
    Step("user-similarity", "Keeps each user's most similar users.", stages.USER_SIMILARITY, by_users),
    Step("baskets", "Lists each user's items as a side table.", stages.BASKETS, by_users),
    Step("user-recommend", "Adds up the items of each user's neighbours.", stages.USER_RECOMMEND, by_users),
    Step("evaluate", "Measures the model on a holdout, and stops one that is clearly worse.", evaluate),
    Step("seal", "Makes the tables durable and writes their manifest.", seal),
    Step("parquet", "Writes the generation to HDFS as Parquet.", publishing.write_parquet, on_hadoop),
    Step("hive", "Creates Hive's tables and loads new and changed events.", publishing.load_hive, has_hive),
    Step("hbase", "Loads the generation into HBase, beside the live one.", publishing.load_hbase, has_hbase),
    Step("publish", "Verifies the generation and makes it live.", publishing.publish),
    Step("tidy", "Removes what has outlived its retention.", tidy),
    Step("expire", "Removes long-replaced and half-loaded generations.", publishing.expire),
)
STEPS = (*INTAKE, *BUILD)


def run_all(
    settings: Settings,
    logs: Sequence[str],
    day: dt.date | None = None,
    force: bool = False,
    steps: Sequence[Step] = STEPS,
) -> dict[str, Any]:
    """Do every step in this process, and say what was done."""
    sweep(settings)
    run = Run.start(settings, logs, day, force)
    try:
        for step in steps:
            if step.applies(settings):
                step(run)
    finally:
        with suppress(Problem):  # the storage is down, and a later run sweeps up
            run.discard()
    return report(run)


def report(run: Run) -> dict[str, Any]:
    return {
        "generation": run.state.generation,
        "day": str(run.state.day),
        "counters": run.state.intake.rows,
        "stages": [result.model_dump(exclude_none=True) for result in run.state.stages.values()],
    }
