"""Stage: from events to each user's distinct, ordered, capped items, and to their orders and visits.

The mapper sends events to their person's shard. The reducer drops what was undone, and writes `histories` blocks, a
kind of block for each table that is built from groups, and its share of each item's counts as `popularity` blocks.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.events import BUY, REQUIRED
from alsobought_mr.model import groups, netting, people, repeats, trending, variants
from alsobought_mr.model.histories import Histories, encoded, is_learned_from
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.items import tallies
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record, Task, main

BLOCK_ENTRIES = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for events in people.read(task, records):
        task.counters["events"] += len(events)
        yield from task.scatter(events, by="user")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    parameters = Parameters.of(task.params)
    zone = task.params.get("timezone", "UTC")
    events = netting.net(map(blocks.frame, values), timezone=zone, with_earlier=parameters.preset == "auto")
    if events.is_empty():
        return
    events, user_id, item_id = encoded(events)
    if products := variants.products_for(task):
        events, item_id = variants.pooled(events, item_id, products)
    cap = parameters.max_items_per_user
    histories = Histories.of_encoded(events, user_id, item_id, cap=cap, share=parameters.sample_share)

    def users_of(items: np.ndarray) -> np.ndarray:
        return np.bincount(items, minlength=len(item_id)).astype(np.int32)

    counts = {"all_users": users_of(histories.item[histories.in_window(parameters)])}
    if products:
        counts["logged"] = users_of(events["variant"].to_numpy())
    if parameters.ranker:
        counts |= tallies(histories, parameters)
    if "buy-again" in parameters.placements:
        orders, user = groups.groups_of(events.filter(pl.col("behaviour") == BUY), histories)
        counts |= repeats.count(histories, orders, order_user=user, now=parameters.now)
        histories.variant = variants.last_bought(events, histories) if products else None
    if parameters.placements:
        events = events.filter(is_learned_from(events))
    if "trending" in parameters.placements:
        counts |= trending.count(events, items=len(item_id), parameters=parameters)
    for table, behaviour in groups.BEHAVIOUR_OF.items():
        if table in parameters.placements:
            own = events.filter(pl.col("behaviour") == behaviour)
            found, user = groups.groups_of(own if behaviour == BUY else own.select(REQUIRED), histories)
            counts[table] = users_of(found.item[found.counted])
            yield from _group_blocks(task, table, found, user)
    yield from summarise(task, histories, counts, cap=cap, noun="users")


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
    task: Task, histories: Histories, counts: arrays.Arrays, *, cap: int, noun: str
) -> Iterator[Record]:
    kept = histories.kept.astype(np.int64)
    task.counters[noun] += len(kept)
    task.counters[f"{noun}_capped"] += int(((kept == cap) & (histories.size > cap)).sum()) if cap else 0
    task.counters["interactions"] += int(kept.sum())
    task.counters["pairs"] += int(kept @ (kept - 1))
    for users in arrays.batches(histories.size, BLOCK_ENTRIES):
        yield b"histories", task.pack(histories.block(users))
    shares = pl.DataFrame(
        {"id": histories.item_id, **histories.popularity(Parameters.of(task.params)), **counts}
    )
    task.counters["shares"] += len(shares)
    for part in shares.iter_slices(BLOCK_ENTRIES):
        yield b"popularity", task.pack(part.to_dict())


if __name__ == "__main__":
    main(mapper, reducer)
