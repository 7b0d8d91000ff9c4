"""Logs that are cleaned and separated by jobs over whole files are stored just as those that go through the driver.

The jobs run on this machine. The cluster's tests send them to real tasks.
"""

import gzip
import io
import json
import subprocess
import sys

import polars as pl
import pytest
from shops import Shop, clicks, noon, random_rows

from alsobought.backends.jobs import Jobs
from alsobought.core.errors import Problem, RefusedLogs
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import rejected_files
from alsobought.pipeline.forget import forget
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import INTAKE, run_all
from alsobought_mr.records.streaming import read_records, shard_key, write_records

DATED = "a-2024-02-29.csv"


def all_is_large(patch):
    patch.setattr(Jobs, "is_large", lambda self, size: size > 0)


def story(shop):
    """Yield after each change to the logs."""
    rows = sorted(dict.fromkeys(random_rows(1, count=900, days=2)), key=lambda row: row[3])
    shop.log(rows[:500], DATED)
    shop.log([*rows[400:], ("cut",)], "b.csv")
    (shop.folder / "logs/copy.csv.gz").write_bytes(gzip.compress((shop.folder / "logs" / DATED).read_bytes()))
    yield
    shop.log([*rows[:100], (rows[100][0], "mended", *rows[100][2:]), *rows[101:500]], DATED)
    shop.log([("u1", "i1", "buy", "never")] * 9, "bad.csv")
    (shop.folder / "logs/binary.csv").write_bytes(bytes(5000))
    yield
    for name in ("bad.csv", "binary.csv"):
        (shop.folder / "logs" / name).unlink()
    forget(shop.settings(), ["u2"])
    shop.log([("u2", "new", "buy", noon()), ("u3", "new", "buy", noon())], "c.csv")
    shop.log(rows[:500], DATED)
    yield


def outcomes(shop):
    found = []
    for _ in story(shop):
        try:
            said = shop.counters(run_all(shop.settings(), [str(shop.folder / "logs")], steps=INTAKE), "clean")
            said = {name: count for name, count in said.items() if name not in ("shards", "shuffle_bytes")}
        except RefusedLogs as refusal:
            said = sorted(refusal.reasons.values())
        deliveries = sorted(
            (each.id, each.state, each.tally, each.ends)
            for each in Ledger(shop.settings(), None).deliveries().values()
        )
        rejected = sorted(file.read_text() for file in rejected_files(shop.home))
        everything = json.dumps([said, deliveries, rejected, sorted(shop.events())], sort_keys=True)
        found.append(json.loads(everything.replace(str(shop.folder), "")))
    return found


def test_copies_overlaps_replacements_bad_logs_and_forgotten_users(tmp_path, monkeypatch):
    expected = outcomes(Shop(tmp_path / "driver"))
    assert expected[0][0]["repeated"] == 100 and len(expected[1][0]) == 2 and expected[2][0]["replaced"] == 1
    all_is_large(monkeypatch)
    assert outcomes(Shop(tmp_path / "tasks")) == expected


def test_a_log_that_changes_before_its_task_stores_nothing(shop, monkeypatch):
    all_is_large(monkeypatch)
    run = Run.start(shop.settings(), logs=[str(shop.log(random_rows(1)))], detached=True)
    [entry] = run.do(INTAKE[0]).upload.in_place.values()
    with open(entry.path, "a") as file:  # noqa: PTH123
        file.write("u1,i1,buy,")
    with pytest.raises(Problem, match="changed while it was being read"):
        run.do(INTAKE[1])
    assert shop.events() == []


def test_a_job_over_files_runs_in_a_shell_pipe(shop, tmp_path):
    run_all(shop.settings(), [str(shop.log(clicks("u1:A,B")))], steps=INTAKE)
    [part] = shop.home.glob("events/*/*.seq")
    orders = {"shared": {}, "orders": [{"number": 7, "files": [[str(part), part.stat().st_size]]}]}
    write_records(given := io.BytesIO(), [(shard_key(0), json.dumps(orders).encode())])
    command = [sys.executable, "-m", "alsobought_mr.hive_events", "reduce"]
    said = subprocess.check_output(command, input=given.getvalue(), cwd=tmp_path)
    assert list(read_records(io.BytesIO(said))) == [(b"7", b"null")]
    rows = pl.read_parquet(tmp_path / "files/7/events.parquet").select("user_id", "item_id").rows()
    assert sorted(rows) == [("u1", "A"), ("u1", "B")]
