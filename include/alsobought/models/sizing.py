"""How many shards a shuffle needs for each to fit in a task's memory."""

import math
from dataclasses import dataclass

from alsobought_mr.model.parameters import Parameters

EVENT_BYTES = 250
"""The histories reducer's peak for each event, with ids as long as a UUID."""
MOST_EVENTS = 2_000_000
"""Larger shards fit, but their hash tables leave the processor's cache."""
SHARE_BYTES = 40
"""The popularity reducer's peak for each interaction, if a quarter of them were of a new id."""
PLAIN_ENTRY_BYTES, WEIGHTED_ENTRY_BYTES = 5, 13
POSTING_BYTES = 8
NEIGHBOUR_BYTES, BASKET_BYTES = 8, 4
ROWS_OF_A_TASK = 50_000
"""Fewer rows than these are not worth a further task."""


@dataclass(frozen=True, kw_only=True)
class Workload:
    rows: float
    """The events or interactions that the stage reads."""
    pairs: float
    neighbours: float
    """The entries of the lists that the stage joins with its rows."""
    parameters: Parameters
    task_memory: int


def shard_count(*, needed: float, rows: float, tasks: int) -> int:
    """Use whole rounds of as many tasks as the rows can keep busy.

    There is never a single shard, so that small runs take the path that large ones do.
    """
    needed = max(needed, 2)
    busy = min(tasks, math.ceil(max(needed, rows / ROWS_OF_A_TASK)))
    return math.ceil(needed / busy) * busy


def by_events(work: Workload) -> float:
    return work.rows / min(MOST_EVENTS, work.task_memory / EVENT_BYTES)


def by_interactions(work: Workload) -> float:
    return work.rows * SHARE_BYTES / work.task_memory


def by_pairs(work: Workload) -> float:
    """A shard gets each history that holds one of its items: at most all of them, at most its share of the pairs."""
    entry = PLAIN_ENTRY_BYTES if work.parameters.counts_suffice else WEIGHTED_ENTRY_BYTES
    spare = work.task_memory - work.rows * entry
    if_all_come = work.rows * POSTING_BYTES / spare if spare > 0 else math.inf
    return min(if_all_come, (work.pairs * entry + work.rows * POSTING_BYTES) / work.task_memory)


def basket_parts(work: Workload) -> int:
    """One part of every user's basket may fill half of a task's memory."""
    return math.ceil(2 * work.rows * BASKET_BYTES / work.task_memory)


def by_neighbours(work: Workload) -> float:
    """The other half is for a group of users: their neighbours, and their own items, which are hidden from them."""
    of_all_groups = work.neighbours * NEIGHBOUR_BYTES + work.rows * BASKET_BYTES
    return basket_parts(work) * math.ceil(2 * of_all_groups / work.task_memory)
