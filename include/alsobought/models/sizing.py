"""How many shards a shuffle needs for each to fit in a task's memory, and what a reducer needs beyond that."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from alsobought.backends.protocols import Counters
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.tables import Dictionary

EVENT_BYTES = 250
"""The histories reducer's peak for each event, with ids as long as a UUID."""
MOST_EVENTS = 2_000_000
"""Larger shards fit, but their hash tables leave the processor's cache."""
SHARE_BYTES = 400
"""The popularity reducer's peak for each share, with all the counts of `auto` and no two shares of one id."""
PLAIN_ENTRY_BYTES, WEIGHTED_ENTRY_BYTES = 4, 12
POSTING_BYTES = 8
PLAIN_CELL_BYTES, WEIGHTED_CELL_BYTES = 20, 60
"""A reducer's accumulators and indexes have a cell for each number of a dictionary."""
NEIGHBOUR_BYTES, BASKET_BYTES = 8, 4
ROWS_OF_A_TASK = 50_000
"""Fewer rows than these are not worth a further task."""


@dataclass(frozen=True, kw_only=True)
class Workload:
    source: Counters
    """The counters of the stage whose output is read. For the window's events, there are only `interactions`."""
    joined: Counters
    tables: Path
    parameters: Parameters
    task_memory: int

    @property
    def rows(self) -> float:
        return self.source["interactions"]

    @property
    def histories(self) -> float:
        """Return the number of users or, after `audiences`, of items."""
        return self.source.get("users") or self.source.get("items", 0)


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The histories, the orders or the visits, in which the similarity stage counts pairs."""

    column: str
    """This column of the dictionary says how many of them hold each item."""
    count: float
    entries: float
    pairs: float
    entry_bytes: int

    @property
    def whole_bytes(self) -> float:
        """Each of them has one more entry, which marks its end."""
        return (self.entries + self.count) * self.entry_bytes

    @property
    def sent_bytes(self) -> float:
        """Return the bytes if each is sent once for each of its items."""
        return (self.pairs + 2 * self.entries) * self.entry_bytes


def shard_count(*, needed: float, rows: float, tasks: int) -> int:
    """Use whole rounds of as many tasks as the rows can keep busy.

    There is never a single shard, so that small runs take the path that large ones do.
    """
    needed = max(needed, 2)
    busy = min(tasks, math.ceil(max(needed, rows / ROWS_OF_A_TASK)))
    return math.ceil(needed / busy) * busy


def by_events(work: Workload) -> float:
    return work.rows / min(MOST_EVENTS, work.task_memory / EVENT_BYTES)


def by_shares(work: Workload) -> float:
    return work.source.get("shares", 0) * SHARE_BYTES / work.task_memory


def _pairings(work: Workload) -> Iterator[Pairing]:
    """The similarity reducer takes these one after another, so the largest decides."""
    yield Pairing(
        column="users",
        count=work.histories,
        entries=work.rows,
        pairs=work.source.get("pairs", 0),
        entry_bytes=PLAIN_ENTRY_BYTES if work.parameters.counts_suffice else WEIGHTED_ENTRY_BYTES,
    )
    for table in work.parameters.item_tables:
        if entries := work.source.get(f"{table}_entries"):
            count, pairs = work.source[f"{table}_groups"], work.source[f"{table}_pairs"]
            yield Pairing(
                column=table, count=count, entries=entries, pairs=pairs, entry_bytes=WEIGHTED_ENTRY_BYTES
            )


def by_pairs(work: Workload) -> float:
    """A shard gets each history that holds one of its items, and its share of the postings."""

    def needed(each: Pairing) -> int:
        def shard_bytes(shards: int) -> float:
            # Histories of unequal lengths would only make this share smaller.
            share = 1 - (1 - 1 / shards) ** (each.sent_bytes / each.whole_bytes)
            return each.whole_bytes * share + each.entries * POSTING_BYTES / shards

        return next(shards for shards in itertools.count(1) if shard_bytes(shards) <= work.task_memory)

    return max(map(needed, _pairings(work)))


def beyond_pairs(work: Workload, *, dictionary: str) -> float:
    """One shard gets every history that holds the most popular item, however many shards there are."""
    numbers = Dictionary(work.tables / dictionary)

    def surplus(each: Pairing) -> float:
        of_one_item = int(numbers.columns[each.column].max(initial=0)) * each.sent_bytes / each.entries
        return max(0, min(of_one_item, each.whole_bytes - work.task_memory))

    plain = work.parameters.counts_suffice and not work.parameters.placements
    cells = len(numbers) * (PLAIN_CELL_BYTES if plain else WEIGHTED_CELL_BYTES)
    return cells + max(map(surplus, _pairings(work)))


def basket_parts(work: Workload) -> int:
    """One part of every user's basket may fill half of a task's memory."""
    return math.ceil(2 * work.rows * BASKET_BYTES / work.task_memory)


def by_neighbours(work: Workload) -> float:
    """The other half is for a group of users: their neighbours, and their own items, which are hidden from them."""
    of_all_groups = work.joined.get("neighbours", 0) * NEIGHBOUR_BYTES + work.rows * BASKET_BYTES
    return basket_parts(work) * math.ceil(2 * of_all_groups / work.task_memory)


def beyond_neighbours(work: Workload) -> float:
    return len(Dictionary(work.tables / "users")) * PLAIN_CELL_BYTES
