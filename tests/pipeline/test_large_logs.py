"""Logs that are cleaned and separated as errands are stored just as those that go through the driver.

The errands run on this machine, as they do after a failed job. The cluster's tests send them to real tasks.
"""

import gzip
import json

import pytest
from shops import Shop, noon, random_rows

from alsobought.backends.errands import Errands
from alsobought.core.errors import Problem, RefusedLogs
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import rejected_files
from alsobought.pipeline.forget import forget
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import INTAKE, run_all

DATED = "a-2024-02-29.csv"


def send_errands(patch):
    def errands(run):
        return Errands(
            runner=run.runner, storage=run.storage, work=run.work, scratch=run.scratch("errands"), limit=0
        )

    def fail(*_):
        raise Problem("There is no cluster.")

    patch.setattr(Run, "errands", errands)
    patch.setattr(Errands, "_in_tasks", fail)


def story(shop):
    """Yield after each change to the logs."""
    rows = sorted(set(random_rows(1, count=900, days=2)), key=lambda row: row[3])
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


def test_copies_overlaps_replacements_bad_logs_and_forgotten_users(tmp_path, monkeypatch, caplog):
    expected = outcomes(Shop(tmp_path / "driver"))
    assert expected[0][0]["repeated"] == 100 and len(expected[1][0]) == 2 and expected[2][0]["replaced"] == 1
    send_errands(monkeypatch)
    assert outcomes(Shop(tmp_path / "errands")) == expected
    assert caplog.text.count("There is no cluster.") == 6


def test_a_log_that_changes_before_its_errand_stores_nothing(shop, monkeypatch):
    send_errands(monkeypatch)
    run = Run.start(shop.settings(), logs=[str(shop.log(random_rows(1)))], detached=True)
    [entry] = run.do(INTAKE[0]).upload.in_place.values()
    with open(entry.path, "a") as file:  # noqa: PTH123
        file.write("u1,i1,buy,")
    with pytest.raises(Problem, match="changed while it was being read"):
        run.do(INTAKE[1])
    assert shop.events() == []
