"""Absence never deletes. A partition or `--replace` replaces an earlier version, and both can be undone."""

import json
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from deliveries import assert_stored, compress, day, events, take_in
from shops import DAY, Shop, noon

from alsobought.core.errors import RefusedLogs
from alsobought.ingest import inventory
from alsobought.pipeline import retention
from alsobought.pipeline.forget import forget
from alsobought.pipeline.steps import INTAKE, run_all

DATED = f"clicks-{DAY}.csv"


def edited(rows, at):
    rows = list(rows)
    rows[at] = (rows[at][0], "mended", *rows[at][2:])
    return rows


def replace(shop, log):
    return shop.counters(run_all(shop.settings(), [str(log)], replace=True, steps=INTAKE), "clean")


def restore_first(shop):
    return inventory.restore(shop.settings(), [inventory.listing(shop.settings())[0]["id"]])


@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_export_of_dates_sorted_by_customer_loses_nothing(shop, seed):
    rng = random.Random(seed)
    rows = {
        (f"u{rng.randrange(9)}", f"i{rng.randrange(6)}", "buy", noon(day(rng.randrange(12))))
        for _ in range(90)
    }
    for night in range(7):
        take_in(
            shop, shop.log(sorted(row for row in rows if noon(day(night)) <= row[3] < noon(day(night + 6))))
        )
    assert_stored(shop, rows)


def test_an_edited_log_without_a_date_only_adds_and_the_run_counts_what_it_lacks(shop, caplog):
    take_in(shop, shop.log(events(0)))
    counters = shop.counters(take_in(shop, shop.log(rows := edited(events(0), 77)[:190])), "clean")
    assert_stored(shop, events(0) + rows)
    assert (counters["absent"], counters["replaced"], caplog.text) == (11, 0, "")


def test_a_log_with_most_rows_of_one_that_was_moved_away_removes_none(shop):
    take_in(shop, everything := shop.log(events(0), "all.csv"))
    everything.unlink()
    take_in(shop, web := shop.log(events(0)[:90] + events(0)[100:], "web.csv"))
    assert_stored(shop, events(0))
    inventory.withdraw(shop.settings(), [str(web)])
    assert_stored(shop, events(0))


MENDED = {
    "the first row": (events(0), edited(events(0), 0)),
    "the last row": (events(0), edited(events(0), -1)),
    "rows in the middle": (events(0), events(0)[:50] + events(0)[60:]),
    "the first rows": (events(0), events(0)[60:]),
    "wrong dates": ([(*row[:3], row[3] - 86_400 * 29) for row in events(0)], events(0)),
    "swapped columns": ([(item, user, *rest) for user, item, *rest in events(0)], events(0)),
}


@pytest.mark.parametrize("fault", MENDED)
def test_a_partition_that_is_written_again_replaces_its_earlier_version(shop, fault):
    wrong, right = MENDED[fault]
    take_in(shop, shop.log(wrong, DATED))
    assert shop.counters(take_in(shop, shop.log(right, DATED)), "clean")["replaced"] == len(
        {*wrong} - {*right}
    )
    take_in(shop, shop.log(wrong, "stale copy.csv"))
    assert_stored(shop, right)


def test_a_partition_may_be_compressed_and_may_be_written_back(shop):
    take_in(shop, shop.log(events(0), DATED))
    take_in(shop, compress(shop.log(edited(events(0), 5), DATED), f"{DATED}.gz"))
    assert_stored(shop, edited(events(0), 5))
    take_in(shop, compress(shop.log(events(0), DATED), f"{DATED}.gz"))
    assert_stored(shop, events(0))


def test_only_a_date_below_the_given_folder_makes_a_partition(tmp_path):
    for given, stored in {
        "logs": edited(events(0), 5),
        f"logs/{DAY}": events(0) + edited(events(0), 5),
    }.items():
        shop = Shop(tmp_path / str(len(given)))
        for rows in (events(0), edited(events(0), 5)):
            shop.log(rows, f"{DAY}/a.csv")
            take_in(shop, shop.folder / given)
        assert_stored(shop, stored)


ADDS = {
    "carries on": (events(0)[:100], events(0)[100:]),
    "carries on within a second": (events(0)[:100], edited(events(0)[99:], 0)),
    "is cut": (sorted(events(0)), sorted(events(0))[:150]),
    "is cut within an id": (sorted(events(0)), [*sorted(events(0))[:185], ("u9", "i", "buy", noon())]),
    "is empty": (events(0), []),
    "is an export of three days": (events(-2) + events(-1) + events(0), events(-1)[5:] + events(0)),
}


@pytest.mark.parametrize("kind", ADDS)
def test_a_new_version_that_only_adds(shop, kind):
    for rows in ADDS[kind]:
        take_in(shop, shop.log(rows, DATED))
    assert_stored(shop, [row for rows in ADDS[kind] for row in rows])


def test_a_marked_folder_is_one_partition_once_all_its_files_can_be_read(shop):
    def write(*files):
        shutil.rmtree(shop.folder / "logs", ignore_errors=True)
        for rows in files:
            shop.log(rows, f"{DAY}/part-{random.random()}.csv")
        shop.log([], f"{DAY}/_SUCCESS")

    write(events(0)[:100], events(0)[100:])
    take_in(shop)
    write(events(0)[:60], [("u1", "", "buy", noon())] * 90)
    with pytest.raises(RefusedLogs):
        take_in(shop)
    assert_stored(shop, events(0))
    write(events(0)[:60], events(0)[70:150])
    take_in(shop, *(shop.folder / "logs").rglob("part-*"))
    assert_stored(shop, events(0)[:60] + events(0)[70:150])


@pytest.mark.parametrize("name", ["log.csv", "moved/renamed.csv"])
def test_replace_reaches_the_days_that_the_log_covers(shop, name):
    for first in range(2):
        take_in(shop, log := shop.log(events(first) + events(first + 1)))
    take_in(shop, shop.log(other := events(1)[:3], "other.csv"))
    log.unlink()
    rows = events(1)[10:] + events(2)[:150]
    assert replace(shop, shop.log(rows, name))["replaced"] == 57
    assert_stored(shop, events(0) + other + rows)


def test_replace_after_a_plain_run_and_its_undoing_by_the_command(shop):
    shop.run(shop.log(events(0)))
    shop.run(log := shop.log(events(0)[50:]))
    said = shop.cli("run", log, "--replace", "--json")
    assert shop.counters(json.loads(said.stdout), "plan")["events"] == 150
    log.unlink()
    [advice] = [line.split("`")[1].split() for line in said.stderr.splitlines() if "went: 50" in line]
    assert "Restored 50 events" in shop.cli(*advice[1:]).stderr
    assert_stored(shop, events(0))


def test_replaced_events_are_within_reach_of_forget(shop):
    for rows in (events(0), events(0)[100:]):
        shop.run(shop.log(rows, DATED))
    forget(shop.settings(), ["u1"])
    restore_first(shop)
    shop.run(shop.folder / "logs")
    assert_stored(shop, [row for row in events(0) if row[0] != "u1"])


def test_after_thirty_days_replaced_events_need_their_log(shop, monkeypatch):
    for rows in (events(0), events(0)[100:]):
        shop.run(shop.log(rows, DATED))
    files, later = len(list(shop.home.glob("events/*/*"))), time.time() + 31 * 86_400
    monkeypatch.setattr(retention.time, "time", lambda: later)
    run_all(shop.settings())
    assert len(list(shop.home.glob("events/*/*"))) == files - 1
    assert restore_first(shop) == (0, True)
    take_in(shop, shop.log(events(0), "from the backup.csv"))
    assert_stored(shop, events(0))


@pytest.mark.slow
def test_a_nightly_export_of_everything_grows_the_ledger_linearly(shop):
    sizes, rows = [], []
    for night in range(41):
        take_in(shop, shop.log(rows := rows + events(night, 5)))
        with closing(sqlite3.connect(shop.home / "ledger-local.db")) as ledger:
            sizes.append(sum(map(len, ledger.iterdump())))  # The file itself grows by whole pages.
    assert sizes[40] - sizes[20] <= 1.1 * (sizes[20] - sizes[0])
