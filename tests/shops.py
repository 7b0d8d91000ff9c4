"""A shop for tests: a home, logs written in a short notation, and the product's answers."""

import datetime as dt
import random
import subprocess
import sys
from collections import defaultdict

import polars as pl

from alsobought.backends import records_in, storage_for
from alsobought.generations.archive import Archive
from alsobought.generations.tables import TABLES
from alsobought.ingest.ledger import Ledger
from alsobought.pipeline.building import Builder
from alsobought.pipeline.steps import run_all
from alsobought.settings import load
from alsobought_mr.events import NAMES
from alsobought_mr.records import blocks

DAY = dt.date(2024, 3, 1)


def noon(day=DAY):
    return int(dt.datetime.combine(day, dt.time(12), dt.UTC).timestamp())


def clicks(notation, day=DAY):
    """`u1:A,B; u2:A` as rows of a log."""
    users = (part.strip().split(":") for part in notation.split(";"))
    return [(user, item, "click", noon(day)) for user, items in users for item in items.split(",")]


def random_rows(seed, count=600, users=60, items=40, day=DAY, days=1):
    """Rows with skewed popularity, repeats and many equal times, on the days that end with `day`."""
    rng = random.Random(seed)
    return [
        (
            f"u{rng.randrange(users)}",
            f"i{int(items * rng.random() ** 2)}",
            rng.choice(["click", "click", "fav", "cart", "buy"]),
            noon(day) - 86_400 * rng.randrange(days) + 600 * rng.randrange(8),
        )
        for _ in range(count)
    ]


class Shop:
    def __init__(self, folder, *always):
        self.folder, self.home, self.always = folder, folder / "home", ["model.preset=classic", *always]

    def settings(self, *overrides):
        return load(self.home, overrides=[*self.always, *overrides])

    def log(self, rows, name="log.csv"):
        path = self.folder / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
        return path

    def run(self, logs, *overrides, **options):
        """`logs` is a path, or the notation of `clicks`."""
        path = self.log(clicks(logs)) if isinstance(logs, str) else logs
        return run_all(self.settings(*overrides), [str(path)], **options)

    def command(self, *words):
        settings = [word for setting in self.always for word in ("--set", setting)]
        command, *rest = map(str, words)
        return [sys.executable, "-m", "alsobought", command, "--home", str(self.home), *settings, *rest]

    def cli(self, *words, **options):
        return subprocess.run(self.command(*words), capture_output=True, text=True, **options)

    @property
    def live(self):
        return Archive(self.home).live()

    @staticmethod
    def counters(report, step):
        return next(each["counters"] for each in report["stages"] if each["name"] == step)

    def events(self):
        """The stored events that count, as rows of a log."""
        storage = storage_for(self.settings())
        records = records_in(storage, (part.path for part in Ledger(self.settings(), storage).parts()))
        return [
            (user, item, NAMES[behaviour], time // 10**6)
            for _, block in records
            for user, item, behaviour, time, *_ in blocks.frame(block).rows()
        ]

    def table(self, name):
        return pl.concat(self.live.batches(TABLES[name]))

    def tables(self):
        return {table.name: self.table(table.name).rows() for table in self.live.tables if table.columns}

    def lists(self, name):
        """{key: [(other id, score), ...]}"""
        found = defaultdict(list)
        for key, _, other, score, *_ in self.table(name).rows():
            found[key].append((other, score))
        return dict(found)


def limit_task_memory(monkeypatch, memory, *, stage):
    """Size one stage as if its tasks had so many bytes, which is far less than the settings allow."""
    run_stage = Builder.run_stage

    def limited(builder, current, *arguments, **options):
        with monkeypatch.context() as patch:
            if current.name == stage:
                patch.setattr(builder.runner, "task_memory", memory)
            return run_stage(builder, current, *arguments, **options)

    monkeypatch.setattr(Builder, "run_stage", limited)
