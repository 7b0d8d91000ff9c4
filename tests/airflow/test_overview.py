"""What the page and the report tell an operator."""

import datetime as dt
import re

import pytest
from deliveries import ORDERS
from hypothesis import given
from hypothesis import strategies as st
from pages import Page
from serving_kit import Publisher
from shops import DAY, clicks, noon, random_rows

from alsobought.core.errors import Refusal
from alsobought.generations.archive import Archive
from alsobought.overview import render
from alsobought.overview.charts import ticks
from alsobought.overview.facts import Facts
from alsobought.overview.status import Status
from alsobought.pipeline.backfill import backfill
from alsobought.publishing.switching import rollback

NEXT = DAY + dt.timedelta(1)
NASTY = "<b>x</b>"


def test_the_report_is_one_file_that_names_no_user_and_keeps_the_shops_words_as_text(shop):
    catalogue = shop.log([("item_id", "name"), ("i0", "<script>alert(1)</script>")], "../catalogue.csv")
    shop.run(shop.log([*random_rows(1), *clicks(f"u1:{NASTY}; u2:{NASTY}"), ["<img src=x> ann@example.com"]]))
    out = shop.folder / "out" / "report.html"
    done = shop.cli("report", "--out", out, "--set", f"catalogue.path={catalogue}")
    assert done.returncode == 0, done.stderr
    report = Page(out.read_text())
    for words in (shop.live.id, "<script>alert(1)</script>", "malformed: 1", "line 603"):
        assert words in report.text
    assert "ann@example.com" not in out.read_text()
    assert not {"script", "img", "b", "link"} & set(report.tags)
    assert not report.addresses

    for words in (NASTY, f'"{NASTY}'):
        for kind in ("item", "user", "visit", "shop"):
            page = Page.of(shop.settings(), kind=kind, q=words, user=words, visit=[f"buy:{words}"])
            assert "<img src=x> ann@example.com" in page.text
            assert not {"img", "b"} & set(page.tags)
        assert "b" not in Page.of(shop.settings(), q="i0", placement=words).tags


def test_a_report_of_nothing_says_what_to_do(shop):
    done = shop.cli("report", "--out", shop.folder / "report.html")
    assert (done.returncode, "alsobought run" in done.stderr) == (1, True)
    assert not (shop.folder / "report.html").exists()


def test_a_log_that_was_set_aside_is_shown_even_if_nothing_is_live(shop):
    assert "Nothing is live" in Page.of(shop.settings()).text
    odd = shop.log([(f"u{n}", "A", "teleport", noon()) for n in range(9)], "odd.csv")
    with pytest.raises(Refusal):
        shop.run(odd)
    [(log, reason)] = Page.of(shop.settings()).rows("set-aside")
    assert (log, "behaviours that are not known" in reason) == (str(odd), True)
    shop.run("u1:A,B")
    assert Page(render.report(shop.settings())).rows("set-aside") == [[log, reason]]
    odd.rename(elsewhere := odd.with_suffix(".old"))
    assert "could not be taken in" not in Page.of(shop.settings()).text
    shop.run(elsewhere.rename(odd), "input.behaviours.teleport=click")
    assert not Page.of(shop.settings()).rows("set-aside")


def test_a_rollback_and_a_day_that_was_passed_over_are_told_with_the_live_settings(shop):
    shop.run(shop.log(clicks("u1:A,B; u2:A")), "model.top_n=7")
    first = shop.live.id
    shop.run(shop.log(clicks("u1:A,C", NEXT), "next.csv"), "model.similarity=jaccard")
    second = shop.live.id
    page = Page.of(shop.settings())
    assert "similarity = jaccard, but the settings now say cosine" in page.within("live")
    assert "rolled back" not in page.text and "passed over" not in page.text

    Publisher(shop).publish("u1:A,D", -1)
    assert f"The model of {DAY - dt.timedelta(1)} was built and passed over" in Page.of(shop.settings()).text

    rollback(shop.settings())
    for _ in ("while the newer generation is kept", "after it has expired"):
        for page in (Page.of(shop.settings()), Page(render.report(shop.settings()))):
            assert f"A newer model, of {NEXT}, was rolled back" in page.text
            assert f"{first} is live because a newer one was rolled back" in page.within("live")
            assert "top_n = 7" in page.within("live") and "jaccard" not in page.text
        Archive(shop.home).remove(second)


def test_quality_outlives_the_generations_and_equal_series_are_drawn_as_one(shop):
    measured = {}
    for seed, day in enumerate((DAY, NEXT)):
        log = shop.log(random_rows(seed, 4000, users=400, day=day, days=10), f"{day}.csv")
        shop.run(log, "retention.generation_hours=0", "model.placements=also-viewed", force=True)
        quality = shop.live.manifest.quality
        ndcg = {row["model"]: row["value"] for row in quality["evaluation"] if row["metric"] == "ndcg"}
        measured[day] = ndcg["model"]
    assert len(list(shop.home.glob("generations/*"))) == 1
    assert Facts(shop.settings(), shop.live, Status(shop.settings()).nights).quality["This model"] == measured

    report = Page(render.report(shop.settings("placements.sidebar.list=also-viewed")))
    assert "This model = Classic model" in report.text
    assert report.tags.count("circle") == 4
    viewed = quality["placements"]["also-viewed"]
    shown = {name: [float(own.strip("▼ ")), float(other)] for name, own, other, _ in report.rows("quality")}
    assert shown["for-you"] == pytest.approx([ndcg["model"], ndcg["popular"]], abs=5e-4)
    assert shown["also-viewed also as sidebar"] == pytest.approx(
        [viewed["ndcg"], viewed["popular"]], abs=5e-4
    )


def test_the_axis_of_three_rows_counts_in_whole_numbers(shop):
    shop.run("u1:A,B; u2:A")
    assert re.findall(r'class="tick".*>(.*)</text', render.report(shop.settings())) == ["0", "1", "2", "3"]


@given(st.integers(0, 10**10) | st.floats(0, 1).map(lambda share: round(share, 6)))
def test_an_axis_has_a_few_distinct_ticks_and_reaches_the_highest_value(highest):
    found = ticks(highest)
    assert found == sorted(set(found)) and 2 <= len(found) <= 6
    assert found[0] == 0 and found[-1] >= highest
    assert isinstance(highest, float) or all(isinstance(tick, int) for tick in found)


def test_a_backfills_report_has_the_rejected_rows_of_the_days_logs(shop):
    shop.log([*random_rows(1), ["cut"]], f"{DAY}.csv")
    logs = shop.log([*random_rows(2, day=NEXT), ["cut"], ["cut too"]], f"{NEXT}.csv").parent
    list(backfill(shop.settings(), DAY, NEXT, [str(logs)]))
    report = Page(render.report(shop.settings()))
    assert "Rejected rows2of 602" in report.text
    assert [row[1] for row in report.rows("unused")] == ["line 601", "line 602"]


@pytest.mark.parametrize("offset", [-2, 2])
def test_a_log_that_holds_other_days_than_its_name_is_named_with_them(shop, offset):
    other = DAY + dt.timedelta(offset)
    log = shop.log(random_rows(1, day=other, days=2), f"{DAY}.csv")
    with pytest.raises(Refusal) as refused:
        shop.run(log, day=DAY)
    assert f"{log} holds events from {other - dt.timedelta(1)} to {other}." in str(refused.value)


def test_a_run_says_when_nothing_is_new(shop, caplog):
    log = shop.log([ORDERS, (1, "ann", "A", DAY, 1, "paid"), (1, "ann", "B", DAY, 2, "paid")])
    first = shop.run(log)["generation"]
    shop.run(log)
    assert f"Nothing is new since generation {first}" in caplog.text
    caplog.clear()
    shop.run(log, "input.user=none")
    shop.run(shop.log([ORDERS, (1, "ann", "B", DAY, -1, "")], "returns.csv"))
    shop.run(shop.log(clicks("bob:A"), "late.csv"))
    assert "Nothing is new" not in caplog.text
