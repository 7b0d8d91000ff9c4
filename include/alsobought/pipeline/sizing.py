"""How many shards a shuffle needs for each to fit in a task's memory."""

import math

from alsobought.pipeline.run import Run
from alsobought_mr.model.weights import NEUTRAL, is_plain

EVENT_BYTES = 250
"""The histories reducer's peak for each event, with ids as long as a UUID."""
MOST_EVENTS = 2_000_000
"""Larger shards fit, but their hash tables leave the processor's cache."""
SHARE_BYTES = 40
"""The popularity reducer's peak for each interaction, if a quarter of them were of a new id."""
PLAIN_ENTRY_BYTES, WEIGHTED_ENTRY_BYTES = 5, 13
POSTING_BYTES = 8


def by_events(run: Run, source: str) -> int:
    if source == "events":
        events: float = sum(part.events for part in run.state.window)
    else:
        events = run.state.stages[source].counters["interactions"]
    return _shards(run, events / min(MOST_EVENTS, run.runner.task_memory / EVENT_BYTES))


def by_interactions(run: Run, source: str) -> int:
    return _shards(
        run, run.state.stages[source].counters["interactions"] * SHARE_BYTES / run.runner.task_memory
    )


def by_pairs(run: Run, source: str) -> int:
    """A shard gets each history that holds one of its items: at most all of them, at most its share of the pairs."""
    counters, memory = run.state.stages[source].counters, run.runner.task_memory
    interactions, pairs = counters["interactions"], counters["pairs"]
    model = run.state.model | ({} if source == "histories" else NEUTRAL)
    entry = PLAIN_ENTRY_BYTES if is_plain(model) else WEIGHTED_ENTRY_BYTES
    spare = memory - interactions * entry
    if_all_come = interactions * POSTING_BYTES / spare if spare > 0 else math.inf
    return _shards(run, min(if_all_come, (pairs * entry + interactions * POSTING_BYTES) / memory))


def _shards(run: Run, needed: float) -> int:
    """Whole rounds of tasks, and never a single shard, so that small runs take the path that large ones do."""
    tasks = run.runner.tasks
    return run.settings.resources.shards or math.ceil(max(needed, 2) / tasks) * tasks
