"""Stage: from events to each user's distinct, ordered, capped items, and to their orders and visits.

The mapper sends events to their user's shard, and any histories of the last run whole to theirs. The reducer writes
`histories` blocks, a kind of block for each table that is built from groups,
and its share of each item's counts as `popularity` blocks.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.model import carrying, groups, repeats, traits
from alsobought_mr.model.histories import EVENT_COLUMNS, Histories
from alsobought_mr.model.parameters import BUY, Parameters
from alsobought_mr.model.weights import DAY
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record, Task, main, shard_key

BLOCK_ENTRIES = 1_000_000
NO_EVENTS = pl.DataFrame(
    schema={"user": pl.String, "item": pl.String, "behaviour": pl.UInt8, "time": pl.Int64}
)


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for label, alike in itertools.groupby(records, key=lambda record: record[0]):
        values = (value for _, value in alike)
        if label == b"events":
            for events in blocks.gathered(values):
                task.counters["events"] += len(events)
                yield from task.scatter(events, by="user")
        elif label == b"histories":
            for value in values:
                # If a new polars hashes otherwise, the block is left out. The driver then misses its events.
                shards = task.shards_of(blocks.column(value, "user_id"))
                if shards.min() == shards.max():
                    yield shard_key(shards[0]), value


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    """With the parameter `details`, the next run can read the histories. `periods` says which events this one takes."""
    parameters, new, carried = Parameters.of(task.params), [NO_EVENTS], []
    for block in map(blocks.unpack, values):
        if "item_id" in block:
            carried.append(carrying.events_in(block, periods=task.params["periods"]))
            task.counters["carried"] += len(carried[-1].events)
        else:
            new.append(pl.DataFrame(block))
    events, user_id, item_id = carrying.encoded_together(pl.concat(new, how="diagonal"), carried)
    del new, carried
    if events.is_empty():
        return
    cap = parameters.max_items_per_user
    histories, entry = Histories.of_encoded(events, user_id, item_id, cap=cap, share=parameters.sample_share)
    details = carrying.details(events, histories, entry=entry) if task.params.get("details") else None

    def users_of(items: np.ndarray) -> np.ndarray:
        return np.bincount(items, minlength=len(item_id)).astype(np.int32)

    counts = {"all_users": users_of(histories.item)}
    if parameters.ranker:
        counts |= traits.tallies(histories, parameters)
    if "trending" in parameters.placements:
        period = int(parameters.trending_days * DAY)
        for name, end in (("users_lately", parameters.now), ("users_before", parameters.now - period)):
            within = events.filter(pl.col("time").is_between(end - period, end, closed="right"))
            pairs = (within["user"].cast(pl.Int64) * len(item_id) + within["item"]).unique()
            counts[name] = users_of(pairs.to_numpy() % len(item_id))
    for table, behaviour in groups.BEHAVIOUR_OF.items():
        for_repeats = behaviour == BUY and "buy-again" in parameters.placements
        if table in parameters.placements or for_repeats:
            own = events.filter(pl.col("behaviour") == behaviour)
            found, user = groups.groups_of(own if behaviour == BUY else own.select(EVENT_COLUMNS), histories)
            if for_repeats:
                counts |= repeats.count(histories, found, order_user=user, now=parameters.now)
            if table in parameters.placements:
                counts[table] = users_of(found.item[found.counted])
                yield from _group_blocks(task, table, found, user)
    yield from summarise(task, histories, counts, cap=cap, noun="users", details=details)


def _group_blocks(task: Task, table: str, found: Histories, user: np.ndarray) -> Iterator[Record]:
    """One user's groups stay in one block, so that the similarity stage counts that user once."""
    paired = np.flatnonzero(found.kept > 1)
    found, user = found.only(paired), user[paired]
    task.counters[f"{table}_groups"] += len(paired)
    task.counters[f"{table}_entries"] += len(found.item)
    task.counters[f"{table}_pairs"] += int(found.kept.astype(np.int64) @ (found.kept - 1))
    first_groups = arrays.offsets(np.bincount(user))
    for users in list(arrays.batches(np.diff(found.bounds[first_groups]), BLOCK_ENTRIES)) or [slice(0, 0)]:
        yield (
            table.encode(),
            task.pack(found.block(slice(first_groups[users.start], first_groups[users.stop]))),
        )


def summarise(
    task: Task,
    histories: Histories,
    counts: arrays.Arrays,
    *,
    cap: int,
    noun: str,
    details: pl.DataFrame | None = None,
) -> Iterator[Record]:
    kept = histories.kept.astype(np.int64)
    task.counters[noun] += len(kept)
    task.counters[f"{noun}_capped"] += int(((kept == cap) & (histories.size > cap)).sum()) if cap else 0
    task.counters["interactions"] += int(kept.sum())
    task.counters["pairs"] += int(kept @ (kept - 1))
    for users in arrays.batches(histories.size, BLOCK_ENTRIES):
        entries = slice(histories.bounds[users.start], histories.bounds[users.stop])
        further = {} if details is None else carrying.block_of(details, entries=entries)
        yield b"histories", task.pack({**histories.block(users), **further})
    shares = pl.DataFrame(
        {"id": histories.item_id, **histories.popularity(Parameters.of(task.params)), **counts}
    )
    task.counters["shares"] += len(shares)
    for part in shares.iter_slices(BLOCK_ENTRIES):
        yield b"popularity", task.pack(part.to_dict())


if __name__ == "__main__":
    main(mapper, reducer)
