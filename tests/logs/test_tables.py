"""Parquet logs, whose columns have types."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from alsobought.core.errors import Refusal
from alsobought_mr.logs import tables

NOON = datetime(2021, 6, 13, 12)


def saved(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("user", "stored"),
    [
        (pa.array([1234567890123456789]), "1234567890123456789"),
        (pa.array([17850.0]), "17850"),
        (pa.array([Decimal("17850.00")]), "17850"),
        (pa.array([Decimal("17850.000")]), "17850"),
        (pa.array([UUID(int=7).bytes], pa.uuid()), str(UUID(int=7))),
        (pa.array([b"u1"]), "u1"),
        (pa.array(["007"]).dictionary_encode(), "007"),
        (pa.array([{"id": 7, "name": "x"}]), "7"),
    ],
)
def test_ids_of_any_type(take, user, stored):
    log = saved({"user": user, "item": ["A"], "how": pa.array(["view"]).dictionary_encode(), "time": [NOON]})
    assert take(log).events == [(stored, "A", "click", "2021-06-13 12:00:00")]


@pytest.mark.parametrize(
    ("time", "options", "utc"),
    [
        (pa.array([NOON], pa.timestamp("ms")), {}, "2021-06-13 03:00:00"),
        (pa.array([NOON.replace(tzinfo=UTC)], pa.timestamp("ns", "Europe/Paris")), {}, "2021-06-13 12:00:00"),
        (pa.array([NOON.replace(tzinfo=UTC)], pa.timestamp("ms", "+05:30")), {}, "2021-06-13 12:00:00"),
        ([NOON], {"use_deprecated_int96_timestamps": True}, "2021-06-13 12:00:00"),
        ([date(2021, 6, 13)], {}, "2021-06-12 15:00:00"),
        ([1623585600000], {}, "2021-06-13 12:00:00"),
        ([1623585600.0], {}, "2021-06-13 12:00:00"),
        (["13/06/2021 21:00"], {}, "2021-06-13 12:00:00"),
    ],
)
def test_times_of_any_type(take, time, options, utc):
    log = saved({"user": [1], "item": [2], "time": time}, **options)
    assert take(log, timezone="Asia/Tokyo").events[0][3] == utc


def test_a_time_of_day_is_joined_to_its_date(take):
    log = saved({"user": [1], "item": [2], "date": [NOON.date()], "time": [NOON.time()]})
    assert take(log).events[0][3] == "2021-06-13 12:00:00"


def test_rounded_and_missing_values(take, monkeypatch):
    monkeypatch.setattr(tables, "ROWS", 2)
    users = [1.0, None, float("nan"), 2.0**53, 1.2e18, 2.0]
    taken = take(saved({"user": users, "item": ["A"] * 6, "time": [NOON] * 5 + [None]}), judge=False)
    assert (taken.counters["kept"], taken.counters["anonymous"]) == (1, 2)
    assert [(row["line"], row["reason"]) for row in taken.rejected] == [
        (4, "damaged_id"),
        (5, "damaged_id"),
        (6, "bad_time"),
    ]


def test_text_that_is_not_utf8_spoils_one_row(take):
    items = pa.array([b"A", b"\xe9"]).view(pa.string())
    taken = take(saved({"user": [1, 2], "item": items, "time": [NOON] * 2}), judge=False)
    assert (len(taken.events), taken.reasons) == (1, ["encoding"])


def test_an_empty_table_has_no_chunks(take):
    assert not take(saved({"user": pa.array([], pa.string())})).counters


def test_what_cannot_be_read(take):
    with pytest.raises(Refusal, match=r"log\.csv.*truncated"):
        take(saved({"user": [1], "item": [2], "time": [NOON]})[:-20])
    with pytest.raises(Refusal, match="cannot be the item"):
        take(saved({"user": [1], "item": [b"\xff"], "time": [NOON]}))
