"""Stage of the user-based model: each user's best items, out of the best that `baskets` found in each part.

The shuffle brings a batch of users together with their lists. A batch is known by the id of its first user.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought_mr.model import repeats
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.recommend import customer_blocks, with_recommendations
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import MOST_SHARDS, Record, Task, main, shard_key
from alsobought_mr.records.tables import Dictionary, Lists


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / "items")
    rates = repeats.repeat_rates(dictionary.columns) if "buy-again" in parameters.placements else None
    for label, value in records:
        if label == b"best":
            yield _key(blocks.unpack(value)["batch"].item()), value
        elif label == b"histories":
            histories = Histories.unpack(value)
            items = dictionary.numbers(histories.item_id)[histories.item]
            for users, block in customer_blocks(
                histories, dictionary, items=items, parameters=parameters, rates=rates
            ):
                yield _key(histories.user_id[users.start]), task.pack(block)


def _key(batch: str) -> bytes:
    """Nearly every batch is a shard of its own, so a reducer's memory does not grow with the shop."""
    return shard_key(zlib.crc32(batch.encode()) % MOST_SHARDS)


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    top_n, items = Parameters.of(task.params).top_n, len(Dictionary(task.side / "items"))
    batches, answers = [], defaultdict[str, list[arrays.Arrays]](list)
    for block in map(blocks.unpack, values):
        if "user_id" in block:
            batches.append(block)
        else:
            batch = block.pop("batch").item()
            answers[batch].append({name: column.to_numpy() for name, column in block.items()})
    for block in batches:
        ids: pl.Series = block["user_id"]
        voters = _voters(answers[ids[0]], users=len(ids))
        nothing = Hidden(np.zeros(len(ids) + 1, np.int64), np.empty(0, np.int32))
        best = best_items(voters, nothing, users=slice(0, len(ids)), length=top_n, items=items)
        yield with_recommendations(task, block, best)


def _voters(answers: list[arrays.Arrays], *, users: int) -> Voters:
    """A user's lists have no item in common, so adding them up merges them and changes no score."""
    integers = dict.fromkeys(("position", "size", "number"), np.empty(0, np.int32))
    found = arrays.joined([{**integers, "score": np.empty(0, np.float32)}, *answers])
    position = found.pop("position")
    return Voters(
        bounds=arrays.offsets(np.bincount(position, minlength=users)),
        number=np.argsort(position, kind="stable").astype(np.int32),
        weight=np.ones(len(position), np.float32),
        lists=Lists(start=arrays.offsets(found["size"])[:-1], **found),
    )


if __name__ == "__main__":
    main(mapper, reducer)
