"""A home of each released format opens whole. The archives beside this file are never made again.

Each `format-N.tar.gz` holds two runs, after which the user `gone` was forgotten:
  2024-03-01, auto:     u1:A,B; u2:A,B; u3:A,C; u4:A; gone:A,C
  2024-03-02, classic:  u5:C,D; u6:D, and the rejected line `cut`
"""

import datetime as dt
import json
import shutil
from pathlib import Path

import pytest
from pages import Page
from shops import DAY, clicks

from alsobought import Recommender
from alsobought.pipeline.forget import forget


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("format-*.tar.gz")), ids=lambda archive: archive.name
)
def stored(shop, request):
    shutil.unpack_archive(request.param, shop.folder)
    return shop


def test_its_generations_are_served(stored):
    assert stored.lists("neighbours")["C"] == [
        ("A", pytest.approx(2 / (5 * 3) ** 0.5)),
        ("D", pytest.approx(1 / (3 * 2) ** 0.5)),
    ]
    [item] = Recommender(stored.home).recommend("u6", 1, explain=True)["items"]
    assert (item["item_id"], item["because"]) == ("C", "D")
    assert stored.cli("report", "--out", stored.folder / "report.html").returncode == 0
    page = Page.of(stored.settings(), kind="user", q="u6", n=1)
    assert (page.served, page.rows("unused")[0][-1]) == (["C"], "cut")

    assert stored.cli("rollback").returncode == 0
    assert stored.live.day == DAY
    assert Recommender(stored.home).cart(["B"], 1)["items"][0]["item_id"] == "A"


def test_its_histories_take_a_visit(stored):
    forget(stored.settings(), ["u1"])  # This writes the histories again.
    recommender = Recommender(stored.home)
    assert (recommender.history("u1"), recommender.history("u6")) == ([], ["D"])
    answer = recommender.cart([{"item_id": "B", "behaviour": "click"}], 2, user="u6")
    assert {item["item_id"] for item in answer["items"] if item["source"] == "cf"} == {"A", "C"}


def test_the_next_run_has_its_events_and_remembers_who_was_forgotten(stored):
    report = stored.run(stored.log(clicks("u7:D; gone:B", DAY + dt.timedelta(2))))
    assert (report["counters"]["kept"], report["counters"]["ignored"]) == (1, 1)
    assert dict(stored.table("popularity").rows()) == {"A": 4, "B": 2, "C": 2, "D": 3}


def test_a_newer_format_is_refused(stored):
    pointer = stored.home / "live.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"format": 99}))
    failed = stored.cli("similar", "A")
    assert failed.returncode == 1
    assert "newer" in failed.stderr


def test_events_that_format_1_stored_twice_count_once_after_the_next_run(shop):
    """That home read `u1:A,B; u2:A`, and then a gzipped copy that had grown by `u2:B; u3:C`."""
    shutil.unpack_archive(Path(__file__).with_name("repeats-format-1.tar.gz"), shop.folder)
    assert len(shop.events()) == 8
    report = json.loads(shop.cli("run", "--json").stdout)
    assert (shop.counters(report, "clean")["repeated"], shop.counters(report, "plan")["events"]) == (3, 5)
    assert sorted(shop.events()) == sorted(clicks("u1:A,B; u2:A,B; u3:C"))
