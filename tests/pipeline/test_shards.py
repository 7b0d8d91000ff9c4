"""Shards bound what a task holds, and change no result."""

import math
import random
from collections import Counter, defaultdict

import pytest
from shops import Shop, limit_task_memory, noon, random_rows
from textbook import assert_classic

from alsobought.backends.local.runner import LocalRunner, Shuffle
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import shard_of

USER_BASED = ("model.algorithm=user", "model.neighbours=8")


class Watched:
    """This holds the first job of each name, and the blocks that each of that job's shards is sent."""

    def __init__(self, monkeypatch):
        self.jobs, self.shards = {}, {}
        run, add = LocalRunner.run, Shuffle.add

        def watched_run(runner, job):
            self.sent = defaultdict(list)
            self.jobs.setdefault(job.name, job)
            self.shards.setdefault(job.name, self.sent)
            return run(runner, job)

        def watched_add(shuffle, record):
            self.sent[shard_of(record[0])].append(blocks.unpack(record[1]))
            add(shuffle, record)

        monkeypatch.setattr(LocalRunner, "run", watched_run)
        monkeypatch.setattr(Shuffle, "add", watched_add)


def personal_tables(shop):
    return shop.tables() | {"histories": shop.table("histories").rows()}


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
    rows, memory = random_rows(1, count=1000, users=100, items=150, days=3), 2500
    roomy, tight = (Shop(tmp_path / name, *USER_BASED, *model) for name in ("roomy", "tight"))
    roomy.run(roomy.log(rows), "resources.shards=1")

    limit_task_memory(monkeypatch, memory, stage="baskets")
    monkeypatch.setattr("alsobought_mr.recommend.BLOCK_ENTRIES", 700)
    monkeypatch.setattr("alsobought_mr.baskets.BLOCK_ENTRIES", 50)
    monkeypatch.setattr("alsobought_mr.user_recommend.MOST_SHARDS", 3)
    watched = Watched(monkeypatch)
    report = tight.run(tight.log(rows))
    assert personal_tables(tight) == personal_tables(roomy)
    assert_classic(tight, rows, *USER_BASED, *model)

    side_tables = {table.name for name in ("baskets", "user-recommend") for table in watched.jobs[name].side}
    assert side_tables == {"items", "users"}
    all_neighbours = 8 * len(tight.table("user-neighbours"))
    all_baskets = 4 * tight.counters(report, "histories")["interactions"]
    assert min(all_neighbours, all_baskets) > memory
    parts = set()
    for sent in watched.shards["baskets"].values():
        entries = (block[name] for block in sent for name in ("number", "score") if name in block)
        assert sum(column.estimated_size() for column in entries) <= memory
        baskets = (block for block in sent if block["kind"].item() == "baskets")
        parts.add(frozenset(item for block in baskets for item in block["number"]))
    assert len(parts) == math.ceil(2 * all_baskets / memory)
    assert sum(map(len, parts)) == len(set().union(*parts))


def test_only_the_newest_users_of_a_best_seller_are_shuffled(shop, monkeypatch):
    rows = [(f"u{n}", item, "click", noon() + n % 7) for n in range(300) for item in ("bag", f"i{n // 2}")]
    watched = Watched(monkeypatch)
    report = shop.run(shop.log(rows), *USER_BASED, "model.max_users_per_item=5", "resources.shards=2")
    sent = [block for blocks in watched.shards["audiences"].values() for block in blocks]
    assert sum((block["user"] == "bag").sum() for block in sent) == 2 * 6
    assert shop.counters(report, "audiences")["items_capped"] == 1
    assert_classic(shop, rows, *USER_BASED, "model.max_users_per_item=5")


def with_a_best_seller(rng):
    items = ((user, item) for user in range(1000) for item in ["bag", *rng.sample(range(100), 3)])
    return [(f"u{user}", f"i{item}", "click", noon()) for user, item in items]


def with_many_visits(rng):
    visits = [(user, noon() - 3600 * hour) for user in range(5) for hour in range(300)]
    return [
        (f"u{user}", f"i{item}", "click", time) for user, time in visits for item in rng.sample(range(100), 3)
    ]


@pytest.mark.parametrize("rows_of", [with_a_best_seller, with_many_visits])
def test_no_similarity_shard_gets_more_than_its_job_asks_room_for(shop, monkeypatch, rows_of):
    memory = 30_000
    limit_task_memory(monkeypatch, memory, stage="similarity")
    watched = Watched(monkeypatch)
    shop.run(shop.log(rows_of(random.Random(1))), "model.placements=also-viewed", "model.shrinkage=1")
    for sent in watched.shards["similarity"].values():
        by_kind = Counter()
        for name, column in (each for block in sent for each in block.items()):
            by_kind[name.partition(".")[0]] += column.estimated_size()
        assert max(by_kind.values()) <= memory + watched.jobs["similarity"].beyond_shard < 3 * memory
