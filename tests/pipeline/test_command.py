import csv
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter

import polars as pl
import pyarrow.parquet as pq
import pytest
from shops import clicks, random_rows

from alsobought.cli import samples
from alsobought.core.errors import Refusal
from alsobought.generations.export import write_parquet
from alsobought.generations.tables import TABLES
from alsobought.settings import load


def test_run_prints_one_object_and_export_gives_each_format(shop):
    report = json.loads(shop.cli("run", shop.log(clicks("u1:007,=1+1; u2:007")), "--json").stdout)
    assert report["counters"] == {"read": 3, "kept": 3, "ignored": 0, "anonymous": 0, "rejected": 0}
    assert report["generation"] == shop.live.id
    assert all({"name", "seconds", "counters"} <= set(stage) for stage in report["stages"])

    expected = {"user_id": "u2", "rank": 1, "item_id": "=1+1", "score": pytest.approx(0.5**0.5)}
    assert json.loads(shop.cli("export", "recommendations").stdout) == expected
    shop.cli("export", "recommendations", "--out", shop.folder / "out.parquet")
    assert pl.read_parquet(shop.folder / "out.parquet").to_dicts() == [expected]
    as_csv = shop.cli("export", "popularity", "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(as_csv))) == [["item_id", "users"], ["007", "2"], ["'=1+1", "1"]]
    assert "Cannot write a .xlsx" in shop.cli("export", "popularity", "--out", shop.folder / "a.xlsx").stderr


def test_a_run_exports_each_table_as_parquet_that_reads_as_text(shop):
    rows = random_rows(5, count=3_000, users=200, items=90)
    (shop.folder / "out").mkdir()
    (shop.folder / "out" / "trending.parquet").write_text("from an earlier model")
    assert not shop.cli("run", shop.log(rows), "--export", shop.folder / "out").returncode
    files = {file.stem: pq.read_table(file) for file in (shop.folder / "out").iterdir()}
    assert set(files) == {"neighbours", "recommendations", "popularity"}
    for name, table in files.items():
        assert table.to_pylist() == shop.table(name).to_dicts()
        assert table.schema.field("item_id").type == "string"


@pytest.mark.parametrize("name", ["neighbours", "recommendations", "popularity"])
def test_parquet_has_the_same_rows_in_many_row_groups(shop, name):
    shop.run(shop.log(random_rows(5)))
    write_parquet(shop.live.coded_batches(TABLES[name], rows=15), file := io.BytesIO())
    assert pq.ParquetFile(file).num_row_groups > 1
    assert pl.read_parquet(file.getvalue()).equals(shop.table(name))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "nowhere.csv"], "no logs at nowhere.csv"),
        (["export", "neighbours"], "alsobought run"),
        (["forget", "u1"], "--home"),
        (["forget", os.fsdecode(b"caf\xe9")], "not UTF-8"),
        (["run", "x", "--set", "model.colour=red"], "Unknown setting model.colour"),
    ],
)
def test_a_failure_has_a_cause_and_no_traceback(shop, words, cause):
    failed = shop.cli(*words)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert cause in failed.stderr and "Traceback" not in failed.stderr


def test_settings_come_from_the_file_then_variables_then_set(tmp_path, monkeypatch):
    (tmp_path / "alsobought.toml").write_text("\ufeff[model]\ntop_n = 1\nneighbours = 1\nwindow_days = 1\n")
    monkeypatch.setenv("ALSOBOUGHT_MODEL_TOP_N", "2")
    monkeypatch.setenv("ALSOBOUGHT_MODEL__NEIGHBOURS", "2")
    settings = load(tmp_path, overrides=["model.top_n=3", "hadoop.properties.mapreduce.job.queuename=night"])
    assert (settings.model.window_days, settings.model.neighbours, settings.model.top_n) == (1, 2, 3)
    assert settings.hadoop.properties == {"mapreduce.job.queuename": "night"}


@pytest.mark.parametrize("override", ["model.top_n=many", "model.top_n", "backend.x=1", "resources.memory=4"])
def test_a_bad_setting_is_named(tmp_path, override):
    with pytest.raises(Refusal, match=override.partition("=")[0].removesuffix(".x")):
        load(tmp_path, overrides=[override])


def test_a_script_works_in_a_shell_pipe(shop):
    shop.run("u1:A,B; u2:A")
    module = f"{sys.executable} -m alsobought_mr"
    piped = subprocess.run(
        f"{module}.pipe cat events/*/*.seq | {module}.histories map | {module}.pipe sort"
        f" | {module}.histories reduce | {module}.pipe show",
        shell=True,
        cwd=shop.home,
        env=os.environ | {"STAGE_PARAMS": json.dumps(vars(shop.live.manifest.model))},
        capture_output=True,
        text=True,
    )
    assert "users (2): [2, 1]" in piped.stdout
    assert "reporter:counter:alsobought,interactions,3" in piped.stderr


def test_the_most_recommended_items_are_counted_at_every_rank(shop, capsys):
    shop.run(shop.log(random_rows(1)))
    samples.show_samples(shop.settings(), shop.live.id)
    rows = capsys.readouterr().out.partition("most recommended")[2]
    shown = {item: int(count) for item, count in re.findall(r"(i\d+)\s+(\d+)", rows)}
    counts = Counter(shop.table("recommendations")["item_id"])
    assert shown.items() <= counts.items()
    assert list(shown.values()) == [count for _, count in counts.most_common(5)]
