import datetime as dt
import os
import subprocess

import polars as pl
import pytest
from shops import DAY, Shop, clicks, random_rows

from alsobought.core import days
from alsobought.core.errors import Refusal
from alsobought.generations.archive import Archive
from alsobought.generations.tables import TABLES
from alsobought.pipeline.backfill import backfill
from alsobought.pipeline.steps import run_all

FIRST, SECOND, THIRD, FOURTH = days.between(DAY, DAY + dt.timedelta(3))


def test_each_day_with_events_is_built_and_sees_nothing_after_it(shop):
    shop.log(clicks("u1:A,B; u2:A", FIRST), f"{FIRST}.csv")
    logs = shop.log(clicks("u2:C; u3:A", THIRD) + clicks("u3:D", FOURTH), "rest.csv").parent
    reports = list(backfill(shop.settings(), FIRST - dt.timedelta(400), THIRD, [str(logs)]))
    assert [report["day"] for report in reports] == [str(FIRST), str(THIRD)]
    assert [shop.counters(report, "upload")["files"] for report in reports] == [0, 0]
    store = Archive(shop.home)
    seen = [
        dict(next(store.get(each["generation"]).batches(TABLES["popularity"])).rows()) for each in reports
    ]
    assert seen == [{"A": 2, "B": 1}, {"A": 3, "B": 1, "C": 1}]


def test_the_newer_day_stays_live_and_the_last_equals_a_direct_run(shop, tmp_path):
    log = shop.log(random_rows(1, day=FOURTH, days=4))
    shop.run(log)
    *_, last = backfill(shop.settings(), FIRST, THIRD)
    assert shop.live.day == FOURTH
    direct = Shop(tmp_path / "direct")
    direct.run(log, day=THIRD)
    built = Archive(shop.home).get(last["generation"])
    assert next(built.batches(TABLES["recommendations"])).equals(direct.table("recommendations"))


@pytest.mark.slow
def test_a_month_of_online_retail_beside_a_newer_run(tmp_path, shared):
    shop, direct = (Shop(tmp_path / name, "model.preset=auto") for name in ("shop", "direct"))
    logs = sorted(map(str, shared.glob("online-retail/2011-03-*.csv")))
    last = dt.date(2011, 3, 30)
    reports = backfill(shop.settings(), dt.date(2011, 3, 1), last, logs[:-1])
    next(reports)
    with subprocess.Popen(shop.command("run", *logs)) as newer:
        *_, report = reports
    assert (newer.returncode, shop.live.day) == (0, dt.date(2011, 3, 31))
    run_all(direct.settings(), logs, day=last)
    built = Archive(shop.home).get(report["generation"])
    assert {
        name: pl.concat(built.batches(TABLES[name])).rows() for name in direct.tables()
    } == direct.tables()


def test_days_are_not_built_without_a_log_that_is_being_written(shop):
    os.utime(shop.log(clicks("u1:A,B", FIRST), f"{FIRST}-a.csv"), (0, 0))
    logs = shop.log(clicks("u2:A,C", FIRST), f"{FIRST}-b.csv").parent
    with pytest.raises(Refusal, match=r"b\.csv is still being written"):
        list(backfill(shop.settings(f"airflow.logs={logs}"), FIRST, SECOND))


def test_a_refused_day_does_not_stop_the_rest(shop):
    shop.log(random_rows(1, day=FIRST) + clicks("u1:A", SECOND) + random_rows(2, day=THIRD))
    done = shop.cli(
        "backfill",
        FIRST,
        THIRD,
        "--set",
        f"airflow.logs={shop.folder}/logs",
        "--set",
        "airflow.settle_seconds=0",
    )
    assert done.returncode == 1
    assert done.stdout.count("Built generation") == 2
    assert f"1 of 3 days were not built.\n{SECOND}: The volume collapsed" in done.stderr
    assert shop.live.day == THIRD


@pytest.mark.parametrize(
    ("first", "last", "said"),
    [(SECOND, FIRST, "is after"), (FIRST, SECOND, "no events"), (FIRST, dt.date.max, "no events")],
)
def test_a_range_with_nothing_in_it_is_refused(shop, first, last, said):
    with pytest.raises(Refusal, match=said):
        list(backfill(shop.settings(), first, last))
