"""Hive 3.1's own Parquet reader on the files of `events`."""

import datetime as dt
import subprocess
from pathlib import Path

import polars as pl
import pytest

from alsobought.cluster.install import find_jdk, install
from alsobought.cluster.launcher import FLAGS
from alsobought_mr.hive_events import write_events

pytestmark = pytest.mark.cluster

TIMES = ["2024-03-10 02:30:00", "2024-07-01 23:59:59.123456", "1999-12-31 00:00:00"]
"""The first of these never showed on a clock in New York."""


@pytest.mark.parametrize("skip_conversion", ["true", "false"])
def test_times_are_the_same_in_any_zone(tmp_path, skip_conversion):
    times = list(map(dt.datetime.fromisoformat, TIMES))
    events = pl.DataFrame({"user_id": "u", "item_id": "i", "behaviour": "buy", "event_time": times})
    write_events(tmp_path / "events.parquet", events.to_arrow(), others=[])

    jdk = find_jdk()
    hive = install("hive-3", jdk, recipes=Path(__file__).parents[1] / "site")
    java = [
        jdk / "bin/java",
        *FLAGS,
        "-Duser.timezone=America/New_York",
        "-cp",
        f"{hive}/classes:{hive}/lib/*",
    ]
    read = subprocess.run(
        [*java, "ReadEvents", tmp_path / "events.parquet", skip_conversion], capture_output=True, text=True
    )
    assert read.stdout.splitlines() == [f"u {time}" for time in TIMES], read.stderr
