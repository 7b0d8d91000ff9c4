"""Shards bound what a task holds, and change no result."""

import math
from collections import Counter, defaultdict

import pytest
from shops import Shop, limit_task_memory, random_rows
from textbook import assert_classic

from alsobought.backends.local.runner import LocalRunner, Shuffle
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import shard_of

USER_BASED = ("model.algorithm=user", "model.neighbours=20")


def personal_tables(shop):
    return shop.tables() | {"histories": sorted(shop.table("histories").rows())}


@pytest.mark.parametrize(
    "model",
    [
        ["model.max_items_per_user=8"],
        ["model.exclude=bought", "model.max_users_per_item=3", "model.placements=buy-again"],
    ],
)
def test_user_based_lists_are_the_same_when_no_task_can_hold_the_neighbours_or_the_baskets(
    tmp_path, monkeypatch, model
):
    rows, memory = random_rows(1, count=1500, users=100, items=150, days=3), 3000
    roomy, tight = (Shop(tmp_path / name, *USER_BASED, *model) for name in ("roomy", "tight"))
    roomy.run(roomy.log(rows), "resources.shards=1")

    limit_task_memory(monkeypatch, memory, stage="baskets")
    monkeypatch.setattr("alsobought_mr.recommend.BLOCK_ENTRIES", 500)
    monkeypatch.setattr("alsobought_mr.baskets.BLOCK_ENTRIES", 50)
    monkeypatch.setattr("alsobought_mr.user_recommend.MOST_SHARDS", 3)
    side_tables, received, items = set(), defaultdict(Counter), defaultdict(set)
    run, add = LocalRunner.run, Shuffle.add

    def watched_run(runner, job):
        if job.name in ("baskets", "user-recommend"):
            side_tables.update(folder.name for folder in job.side)
        return run(runner, job)

    def watched_add(shuffle, record):
        if "kind" in (block := blocks.unpack(record[1])):
            shard, kind = shard_of(record[0]), block["kind"].item()
            received[shard][kind] += sum(block[c].estimated_size() for c in ("number", "score") if c in block)
            items[shard].update(block["number"] if kind == "baskets" else ())
        add(shuffle, record)

    monkeypatch.setattr(LocalRunner, "run", watched_run)
    monkeypatch.setattr(Shuffle, "add", watched_add)
    report = tight.run(tight.log(rows))

    assert personal_tables(tight) == personal_tables(roomy)
    assert_classic(tight, rows, *USER_BASED, *model)
    assert side_tables == {"items", "users"}
    neighbours = 8 * len(tight.table("user-neighbours"))
    baskets = 4 * tight.counters(report, "histories")["interactions"]
    assert min(neighbours, baskets) > memory >= max(kinds.total() for kinds in received.values())
    parts = {frozenset(each) for each in items.values()}
    assert len(parts) == math.ceil(2 * baskets / memory)
    assert sum(map(len, parts)) == len(set().union(*parts))
