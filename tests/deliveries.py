"""Logs that come night after night, and what a home then holds."""

import datetime as dt
import gzip
import random

import polars as pl
from shops import DAY, noon

from alsobought.backends import records_in
from alsobought.pipeline.intake import plan
from alsobought.pipeline.people import people
from alsobought.pipeline.steps import INTAKE, run_all, started
from alsobought_mr.events import BUY, CANCEL, RETURN
from alsobought_mr.model import netting
from alsobought_mr.model.people import read
from alsobought_mr.records.streaming import Task

ORDERS = ("order_id", "customer_id", "sku", "date", "quantity", "status")


def day(number):
    return DAY + dt.timedelta(number)


def events(number, count=200):
    """The distinct events of one day, in the order of their times."""
    rng = random.Random(number)
    times = sorted(rng.sample(range(-43_200, 43_200), count))
    return [(f"u{rng.randrange(30)}", f"i{rng.randrange(20)}", "buy", noon(day(number)) + t) for t in times]


def compress(log, name):
    packed = log.with_name(name)
    packed.write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    return packed


def take_in(shop, *places):
    return run_all(shop.settings(), [str(place) for place in places or [shop.folder / "logs"]], steps=INTAKE)


def assert_stored(shop, rows):
    assert sorted(shop.events()) == sorted(set(rows))


def standing(shop):
    """Return the purchases that the next model would see, as (customer, item, quantity)."""
    with started(shop.settings(), force=True) as run:
        chosen = [run.do(step) for step in (*INTAKE, plan, people)][2]
        records = records_in(run.storage, (part.path for part in chosen.with_undoing(chosen.window)))
        rows = pl.concat(read(Task({}, side=run.work), records), how="diagonal")
    lines = netting.purchases(rows.filter(pl.col("behaviour").is_in([BUY, RETURN, CANCEL])), timezone="UTC")
    return sorted(lines.select("user", "item", "quantity").rows(), key=str)
