"""The stages that build the model, as plain data, and how one is run."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alsobought.backends import Job, Outcome, output_of
from alsobought.backends.local.runner import LocalRunner
from alsobought.core.errors import Refusal
from alsobought.pipeline import collectors, sizing
from alsobought.pipeline.run import Run
from alsobought_mr.model.weights import NEUTRAL

LIGHT_BYTES = 2**30


def run_light(run: Run, job: Job) -> Outcome:
    """Here, whatever the back end, unless the input is large."""
    here = run.settings.backend != "local" and sum(entry.size for entry in job.inputs) < LIGHT_BYTES
    return (LocalRunner(run.settings.resources, run.storage) if here else run.runner).run(job)


@dataclass(frozen=True)
class Stage:
    name: str
    script: str
    """A module of `alsobought_mr`."""
    source: str
    """`events`, or the earlier stage whose output it reads."""
    side: tuple[str, ...] = ()
    """Tables that every task gets, through the distributed cache."""
    params: Mapping[str, Any] = field(default_factory=dict)
    shards: Callable[[Run, str], int] | None = None
    """None for a stage without a shuffle."""
    table: str = ""
    collector: Callable[[Path], collectors.Collector] | None = None
    """Turns the output into `table`. Without one, the output stays in the storage for later stages."""
    needs: tuple[str, str] | None = None
    """A counter that must not be zero, and what it means if it is."""
    light: bool = False
    """So little work that, on a small input, starting a Hadoop job would take longer than doing it here."""

    def __call__(self, run: Run) -> Outcome:
        if self.source == "events":
            inputs = [part.entry(run.storage) for part in run.state.window]
        else:
            inputs = output_of(run.storage, run.scratch(self.source))
        collector = None
        if self.collector:
            shutil.rmtree(run.tables / self.table, ignore_errors=True)
            collector = self.collector(run.tables / self.table)
        job = Job(
            *(self.name, self.script, inputs, run.scratch(self.name), run.work),
            params={**run.state.model, **self.params, **self._totals(run)},
            side=tuple(run.tables / table for table in self.side),
            shards=self.shards(run, self.source) if self.shards else 0,
            sink=collector.add if collector else None,
        )
        outcome = run_light(run, job) if self.light else run.runner.run(job)
        if self.needs and not outcome.counters.get(self.needs[0]):
            raise Refusal(self._why_empty(run, *self.needs))
        if collector:
            collector.close()
        return outcome

    def _totals(self, run: Run) -> dict[str, float]:
        """How many histories the source wrote, which the log-likelihood ratio needs."""
        counters = run.state.stages[self.source].counters if self.source in run.state.stages else {}
        return {"histories": counters.get("users") or counters.get("items", 0)}

    def _why_empty(self, run: Run, counter: str, reason: str) -> str:
        before = run.state.stages.get(self.source)
        if before and before.counters["pairs"] and counter == "neighbours":
            remedy = "Lower it" if run.state.model["min_similarity"] else "Try model.similarity=cosine"
            reason = f"none of pairs={before.counters['pairs']:,} scores above model.min_similarity. {remedy}"
        return f"The {self.name} stage has no output ({counter}=0): {reason}. Nothing was published."


HISTORIES = Stage(
    *("histories", "histories", "events"),
    shards=sizing.by_events,
    needs=("interactions", "model.sample_share left no user-item pair. Raise it"),
)
POPULARITY = Stage(
    *("popularity", "popularity", "histories"),
    shards=sizing.by_interactions,
    table="items",
    collector=collectors.Dictionary,
    light=True,
)
SIMILARITY = Stage(
    *("similarity", "similarity", "histories"),
    side=("items",),
    params={"names": "items"},
    shards=sizing.by_pairs,
    table="neighbours",
    collector=lambda folder: collectors.Ranked(folder, keys="items"),
    needs=("neighbours", "no two items share a user (pairs=0). Give more logs, or check input.user"),
)
RECOMMEND = Stage(
    *("recommend", "recommend", "histories"),
    side=("items", "neighbours"),
    table="recommendations",
    collector=collectors.Customers,
)

# The user-based model runs the same scripts with users and items swapped, and without weights.
AUDIENCES = Stage("audiences", "audiences", "histories", params=NEUTRAL, shards=sizing.by_events)
ACTIVITY = Stage(
    *("activity", "popularity", "audiences"),
    shards=sizing.by_interactions,
    table="users",
    collector=collectors.Dictionary,
    light=True,
)
USER_SIMILARITY = Stage(
    *("user-similarity", "similarity", "audiences"),
    side=("users",),
    params={"names": "users", **NEUTRAL},
    shards=sizing.by_pairs,
    table="user-neighbours",
    collector=lambda folder: collectors.Ranked(folder, keys="users"),
    needs=("neighbours", "no two users share an item (pairs=0). Give more logs, or check input.item"),
)
BASKETS = Stage(
    *("baskets", "baskets", "histories"),
    side=("items", "users"),
    table="baskets",
    collector=lambda folder: collectors.Ranked(folder, keys="users"),
    light=True,
)
USER_RECOMMEND = Stage(
    *("user-recommend", "recommend", "histories"),
    side=("items", "users", "user-neighbours", "baskets"),
    table="recommendations",
    collector=collectors.Customers,
)
