"""What the recorded lists earned, worked out on real Hadoop and read in Hive."""

import re
from pathlib import Path

import pytest
from serving_kit import hive_rows
from shops import Shop
from storefronts import assert_results, simulate

from alsobought.feedback.results import Results
from alsobought.pipeline.attribution import attribute
from alsobought.pipeline.steps import STEPS
from alsobought.stores.hive import Hive

pytestmark = pytest.mark.cluster

IN_TASKS = ["hadoop.driver_limit=0", "hadoop.containers=2", "hadoop.container_memory=1.5GiB"]
MANUAL = Path(__file__).parents[2] / "docs/results.md"


def test_hadoop_and_hive_give_a_local_runs_results(tmp_path, on_hadoop):
    local, remote = Shop(tmp_path / "local"), Shop(tmp_path / "remote", *on_hadoop, *IN_TASKS)
    for shop in local, remote:
        log, expected = simulate(shop, seed=0)
        report = shop.run(log, force=True, steps=STEPS[: STEPS.index(attribute) + 1])
    results, stage = Results.read(remote.home / "results.json"), report["stages"][-1]
    assert stage["job_id"] and stage["counters"]["clicks"] == sum(e["clicks"] for e in expected[0].values())
    assert_results(results.model_dump(), expected)
    assert results == Results.read(local.home / "results.json")

    Hive(settings := remote.settings()).stage(None)
    queries = re.findall(r"(?m)^(SELECT .*);$", MANUAL.read_text())
    rows, arms = (hive_rows(settings, query.replace("alsobought.", "")) for query in queries)
    assert arms == [("trial", arm, *figures.values(), False) for arm, figures in sorted(expected[1].items())]
    assert rows == [(name, *figures.values()) for name, figures in sorted(expected[0].items())]
    by_day = hive_rows(settings, "SELECT * FROM results WHERE `day` IS NOT NULL")
    assert sorted((name, str(day), *rest) for name, day, *rest in by_day) == [
        (name, str(day), *rest) for name, day, *rest in results.frame().drop_nulls().rows()
    ]
