import datetime as dt
import os
import time
from pathlib import Path

import pytest
from shops import DAY, clicks

from alsobought.core import days
from alsobought.core.errors import Problem, RefusedLogs
from alsobought.ingest import arrival
from alsobought.pipeline.steps import INTAKE, run_all

BEFORE, AFTER = DAY - days.ONE_DAY, DAY + days.ONE_DAY


class Inbox:
    def __init__(self, shop):
        self.shop, self.folder = shop, shop.folder / "logs"

    def put(self, name, age=3600, rows=None):
        path = self.shop.log(rows or clicks(f"u1:A,{name}"), name)
        os.utime(path, (time.time() - age,) * 2)
        return path

    def settings(self, *overrides):
        return self.shop.settings(f"airflow.logs={self.folder}", *overrides)

    def survey(self, *overrides, day=DAY):
        return arrival.survey(self.settings(*overrides), day)

    def names(self, *overrides, day=DAY):
        return sorted(
            str(Path(name).relative_to(self.folder)) for name in self.survey(*overrides, day=day).logs
        )

    def take_in(self, day=DAY):
        run_all(self.settings(), self.survey(day=day).logs, steps=INTAKE)


@pytest.fixture
def inbox(shop):
    return Inbox(shop)


def test_a_day_without_logs_is_absent(inbox):
    assert inbox.survey().absent
    inbox.put(f"{BEFORE}.csv")
    inbox.put(f"{AFTER}.csv")
    assert inbox.survey().absent
    assert str(DAY) in inbox.survey().waiting_for


def test_a_run_takes_its_day_and_earlier_ones_but_nothing_later(inbox):
    for name in (f"{BEFORE}.csv", f"dt={DAY}/a.csv", "2024/03/01/b.csv", f"{AFTER}.csv", "README.md"):
        inbox.put(name)
    inbox.put(f"{AFTER}-2.csv.tmp", age=0)
    assert not inbox.survey().waiting_for
    assert inbox.names() == [f"{BEFORE}.csv", "2024/03/01/b.csv", f"dt={DAY}/a.csv"]


@pytest.mark.parametrize(
    ("name", "age"),
    [
        ("b.csv", 0),
        ("b.csv.tmp", 3600),
        ("b.csv._COPYING_", 3600),
        ("_temporary/0/part-00000", 3600),
        (".part-0-0.inprogress.ab12", 3600),
        (".b.csv.Xy12Zq", 0),
    ],
)
def test_logs_that_are_being_written_hold_their_day_back(inbox, name, age):
    inbox.put(f"dt={DAY}/a.csv")
    path = inbox.put(f"dt={DAY}/{name}", age)
    found = inbox.survey()
    assert str(path) in found.waiting_for
    assert not found.absent
    assert str(path) not in inbox.survey(day=AFTER).logs


def test_a_day_must_be_over_and_its_stragglers_get_time(inbox):
    yesterday = days.yesterday("UTC")
    for day in (yesterday, yesterday + days.ONE_DAY):
        inbox.put(f"dt={day}/a.csv")
    assert "not over" in inbox.survey(day=yesterday + days.ONE_DAY).waiting_for
    assert "grace_minutes" in inbox.survey("airflow.grace_minutes=1500", day=yesterday).waiting_for
    assert not inbox.survey("airflow.grace_minutes=0", day=yesterday).waiting_for
    inbox.put(f"dt={yesterday}/_SUCCESS", age=0)
    assert not inbox.survey("airflow.grace_minutes=1500", day=yesterday).waiting_for


def test_days_end_in_the_shops_zone(inbox):
    day = days.yesterday("Pacific/Kiritimati")  # 26 hours ahead of the other
    inbox.put(f"{day}.csv")
    assert not inbox.survey(
        "input.timezone=Pacific/Kiritimati", "airflow.grace_minutes=0", day=day
    ).waiting_for
    assert "not over" in inbox.survey("input.timezone=Etc/GMT+12", day=day).waiting_for


@pytest.mark.parametrize("marker", ["_SUCCESS", "READY"])
def test_a_required_marker(inbox, marker):
    rule = f"airflow.marker={marker}"
    inbox.put(f"dt={BEFORE}/a.csv")
    inbox.put(f"dt={DAY}/hour=3/a.csv", age=1)
    assert inbox.survey(rule, "airflow.settle_seconds=0").waiting_for.endswith(f"has no {marker} yet")
    inbox.put(f"dt={DAY}/{marker}", age=0)
    assert not inbox.survey(rule).waiting_for
    assert inbox.names(rule) == [f"dt={DAY}/hour=3/a.csv"]


def test_last_nights_marker_does_not_vouch_for_tonights_log(inbox):
    inbox.put("_SUCCESS", age=7200)
    inbox.put(f"{DAY}.csv")
    assert inbox.survey("airflow.marker=_SUCCESS").waiting_for
    inbox.put("_SUCCESS", age=0)
    assert not inbox.survey("airflow.marker=_SUCCESS").waiting_for


def test_an_undated_log_counts_once_it_is_written_after_the_day(inbox):
    inbox.put("early.csv", age=time.time() - dt.datetime(2024, 3, 1, 9, tzinfo=dt.UTC).timestamp())
    assert inbox.survey().absent
    inbox.put("late.csv", age=0)
    assert "still being written" in inbox.survey().waiting_for
    inbox.put("late.csv")
    inbox.put("current.csv", age=0)
    assert not inbox.survey().waiting_for
    assert inbox.names() == ["early.csv", "late.csv"]


def test_old_logs_are_left_alone_and_late_or_changed_ones_are_not(inbox):
    for name in ("2024-02-27.csv", "2024-02-28.csv", f"{DAY}.csv"):
        inbox.put(name)
    inbox.take_in()
    inbox.put(f"{AFTER}.csv")
    assert inbox.names(day=AFTER) == [f"{AFTER}.csv"]
    inbox.put("2024-02-28.csv", rows=clicks("u2:A,B,C"))
    inbox.put(f"{BEFORE}.csv")
    assert inbox.names(day=AFTER) == ["2024-02-28.csv", f"{BEFORE}.csv", f"{AFTER}.csv"]


@pytest.mark.parametrize("name", [f"{BEFORE}.csv", f"{BEFORE}-late.csv", f".{BEFORE}.csv.Xy12Zq"])
def test_an_earlier_days_log_that_is_being_mended_is_waited_for(inbox, name):
    inbox.put(f"{BEFORE}.csv")
    inbox.put(f"{DAY}.csv")
    inbox.put("2024-02-20.csv.tmp")
    inbox.take_in()
    mended = inbox.put(name, age=0, rows=clicks("u2:A,B,C", BEFORE))
    assert inbox.survey().waiting_for == f"{mended} is still being written"
    assert not inbox.survey("airflow.settle_seconds=0").waiting_for


def test_a_run_that_starts_just_after_a_mend_takes_the_log_once_it_has_settled(inbox):
    own, mended = inbox.put(f"{DAY}.csv"), inbox.put(f"{BEFORE}.csv", age=0)
    logs = arrival.logs_to_take(inbox.settings("airflow.settle_seconds=1"), DAY, wait=True)
    assert logs == [str(own), str(mended)]
    inbox.put(f"{DAY}-2.csv.tmp")
    with pytest.raises(Problem, match=r"no longer complete: .*2\.csv\.tmp"):
        arrival.logs_to_take(inbox.settings("airflow.settle_seconds=0"), DAY, wait=True)


def test_a_run_that_does_not_wait_names_the_log_that_it_leaves_out(inbox, caplog):
    own, mended = inbox.put(f"{DAY}.csv"), inbox.put(f"{BEFORE}.csv", age=0)
    assert arrival.logs_to_take(inbox.settings(), DAY, wait=False) == [str(own)]
    assert f"{mended} is still being written" in caplog.text


def test_a_day_whose_logs_were_cleared_away_can_still_be_built(inbox):
    log = inbox.put(f"{DAY}.csv")
    inbox.take_in()
    log.unlink()
    assert inbox.survey() == arrival.Arrival()


def test_a_refused_log_stays_out_of_later_days_until_it_changes(inbox):
    bad = inbox.put(f"{DAY}.csv", rows=[["nonsense"]])
    inbox.put(f"{AFTER}.csv")
    with pytest.raises(RefusedLogs):
        run_all(inbox.settings(), [str(bad)])
    assert inbox.names(day=AFTER) == [f"{AFTER}.csv"]
    assert inbox.names(day=DAY) == [f"{DAY}.csv"]
    inbox.put(f"{DAY}.csv")
    assert inbox.names(day=AFTER) == [f"{DAY}.csv", f"{AFTER}.csv"]
