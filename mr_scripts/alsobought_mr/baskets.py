"""Stage of the user-based model: the baskets of each user's neighbours vote for the items in them.

A basket is a user's kept items. All users' neighbours and baskets would not fit in a task, so they are joined
in the shuffle. The users are dealt into groups and the items into parts, and a shard gets one group's neighbours
and one part of every basket. All the votes of a user for an item meet in one shard, in the order of the
neighbours, so their sum is the same for any number of groups and parts.

The output is each user's best items within each part, from which `user_recommend` takes the best of all.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.recommend import BLOCK_ENTRIES, user_batches
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record, Task, main, shard_key
from alsobought_mr.records.tables import Dictionary, Lists, ListsWriter


@dataclass(frozen=True)
class Grid:
    """A user's group is their number modulo `groups`, and an item's part is its number modulo `parts`."""

    groups: int
    parts: int

    @classmethod
    def of(cls, task: Task) -> "Grid":
        return cls(groups=math.ceil(task.shards / task.params["parts"]), parts=task.params["parts"])

    def key(self, *, group: int, part: int) -> bytes:
        return shard_key(group * self.parts + part)


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    items, users = Dictionary(task.side / "items"), Dictionary(task.side / "users")
    for label, value in records:
        if label == b"neighbours":
            yield from _deal_neighbours(task, blocks.unpack(value))
        elif label == b"histories":
            histories = Histories.unpack(value)
            item, user = items.numbers(histories.item_id)[histories.item], users.find(histories.user_id)
            is_common = items.columns["users"][item] >= Parameters.of(task.params).min_voter_users
            yield from _deal_baskets(task, histories, item=item, user=user, is_common=is_common)
            yield from _deal_questions(task, histories, item=item, user=user)


def _deal_neighbours(task: Task, block: blocks.Block) -> Iterator[Record]:
    grid = Grid.of(task)
    user, size, number, score = (block[name].to_numpy() for name in ("row", "size", "number", "score"))
    neighbours = Lists(start=arrays.offsets(size)[:-1], size=size, number=number, score=score)
    for group in np.unique(user % grid.groups).tolist():
        members = np.flatnonzero(user % grid.groups == group)
        value = _pack(task, "neighbours", neighbours, members, row=user[members] // grid.groups)
        for part in range(grid.parts):
            yield grid.key(group=group, part=part), value


def _deal_baskets(
    task: Task, histories: Histories, *, item: np.ndarray, user: np.ndarray, is_common: np.ndarray
) -> Iterator[Record]:
    """Deal out the entries that have a common item, since a vote for a rare one would show whose basket it is in.

    A user whose number is -1 is in no item's audience, and so is nobody's neighbour.
    """
    grid, kept = Grid.of(task), np.zeros(len(item), bool)
    kept[histories.counted] = True
    task.counters["baskets"] += int(np.count_nonzero(histories.kept))
    for part in range(grid.parts):
        baskets = _lists(histories, item, where=kept & is_common & (item % grid.parts == part))
        owners = np.flatnonzero((user >= 0) & (baskets.size > 0))
        value = _pack(task, "baskets", baskets, owners, row=user[owners])
        for group in range(grid.groups):
            yield grid.key(group=group, part=part), value


def _deal_questions(
    task: Task, histories: Histories, *, item: np.ndarray, user: np.ndarray
) -> Iterator[Record]:
    """A question names some users and their hidden items. Its `batch` and `position` say where the answer belongs."""
    grid, parameters = Grid.of(task), Parameters.of(task.params)
    hides, group_of = parameters.hides(histories.behaviour), np.where(user >= 0, user % grid.groups, -1)
    for part in range(grid.parts):
        hidden = _lists(histories, item, where=hides & (item % grid.parts == part))
        for batch in user_batches(histories, parameters):
            for group in range(grid.groups):
                if len(position := np.flatnonzero(group_of[batch] == group)):
                    members = batch.start + position
                    value = _pack(
                        task,
                        "questions",
                        hidden,
                        members,
                        row=user[members] // grid.groups,
                        batch=histories.user_id[batch].head(1),
                        position=position.astype(np.int32),
                    )
                    yield grid.key(group=group, part=part), value


def _lists(histories: Histories, item: np.ndarray, *, where: np.ndarray) -> Lists:
    bounds = arrays.offsets(where)[histories.bounds]
    return Lists(start=bounds[:-1], size=np.diff(bounds).astype(np.int32), number=item[where])


def _pack(task: Task, kind: str, lists: Lists, chosen: np.ndarray, **more: np.ndarray | pl.Series) -> bytes:
    return task.pack({"kind": pl.Series([kind]), "size": lists.size[chosen], **lists.rows(chosen), **more})


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    items, users = (len(Dictionary(task.side / name)) for name in ("items", "users"))
    with tempfile.TemporaryDirectory(dir=task.params.get("scratch", ".")) as scratch:
        writers = {kind: ListsWriter(Path(scratch, kind)) for kind in ("neighbours", "baskets")}
        questions = []
        for block in map(blocks.unpack, values):
            if (kind := block.pop("kind").item()) == "questions":
                questions.append(block)
            else:
                columns = {name: column.to_numpy() for name, column in block.items()}
                writers[kind].add(columns.pop("row"), columns.pop("size"), columns)
        if not questions:
            return
        writers.pop("neighbours").close(math.ceil(users / Grid.of(task).groups))
        writers.pop("baskets").close(users)
        neighbours, baskets = Lists.open(Path(scratch, "neighbours")), Lists.open(Path(scratch, "baskets"))
        for question in questions:
            yield b"best", _answer(task, question, neighbours=neighbours, baskets=baskets, items=items)


def _answer(task: Task, question: blocks.Block, *, neighbours: Lists, baskets: Lists, items: int) -> bytes:
    row, top_n = question["row"].to_numpy(), Parameters.of(task.params).top_n
    hidden_bounds, hidden_items = arrays.offsets(question["size"].to_numpy()), question["number"].to_numpy()
    best = []
    for some in arrays.batches(neighbours.size[row], BLOCK_ENTRIES):
        voters = Voters.similar_users(row[some], neighbours=neighbours, baskets=baskets)
        hidden = Hidden(hidden_bounds[some.start : some.stop + 1], hidden_items)
        best.append(
            best_items(voters, hidden, users=slice(0, some.stop - some.start), length=top_n, items=items)
        )
    return task.pack({"batch": question["batch"], "position": question["position"], **arrays.joined(best)})


if __name__ == "__main__":
    main(mapper, reducer)
