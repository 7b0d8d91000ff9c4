import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsobought.core import days
from alsobought_mr.named_days import day_in_name

DAY = dt.date(2024, 3, 1)
ZONES = st.sampled_from(
    ["UTC", "Asia/Shanghai", "America/Los_Angeles", "America/Santiago", "Pacific/Kiritimati"]
)


@pytest.mark.parametrize(
    "path",
    [
        "2024-03-01.csv",
        "clicks_2024_03_01.csv.gz",
        "access.log-20240301",
        "events2024030123.jsonl",
        "events-20240301T235959.csv",
        "2024-03-01-23.csv",
        "dt=2024-03-01/part-00000",
        "dt=20240301/written-2024-03-02.csv",
        "2024/03/01/a.csv",
        "2024/3/1/23/a.csv",
        "202403/01/a.csv",
        "shop=7/year=2024/month=3/day=1/hour=5/a.parquet",
        "part-20110305-aaaa-bbbb-cccc-0123456789ab/2024-03-01.csv",
        "20249999/2024-03-01.csv",
    ],
)
def test_a_day_is_found_in_a_name(path):
    assert day_in_name(path) == DAY


@pytest.mark.parametrize(
    "path",
    ["log.csv", "part-00000", "FlumeData.1709251200123", "2024-03.csv", "2024-02-30.csv", "120240301.csv"],
)
def test_other_numbers_are_no_day(path):
    assert day_in_name(path) is None


@given(st.dates(dt.date(2000, 1, 1), dt.date(2040, 1, 1)), ZONES, st.integers(1, 22))
def test_schedule_form_and_backfill_agree(day, zone, hour):
    start, end = (days.start_of(each, zone).astimezone(dt.UTC) for each in (day, day + days.ONE_DAY))
    next_day, next_year = end + dt.timedelta(hours=hour), end + dt.timedelta(365)
    assert days.day_of_run(None, start, end, zone) == day  # scheduled, or backfilled
    assert days.day_of_run(None, next_day, next_day, zone) == day  # the form as it opens
    assert days.day_of_run(None, None, next_day, zone) == day  # the REST API
    assert days.day_of_run(None, start, next_year, zone) == day
    assert days.day_of_run(str(day), next_year, next_year, zone) == day
