"""The page's results, its pictures, and its tools for trying a rule and asking why."""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
from pages import Page
from serving_kit import ids
from shops import Shop, clicks
from storefronts import simulate

import alsobought
from alsobought import Recommender
from alsobought.feedback.journal import JournalFull
from alsobought.overview import render
from alsobought.serving.api import create_app
from alsobought.settings import load

CATALOGUE = """id,name,price,image,status
A,Men\u2019s mug,5,https://example.com/a.png,active
B,POPPY'S tin,30,https://example.com/b.png,active
C,\u0141\u00f3d\u017a map,10,javascript:alert(1),active
D,Stra\u00dfe <script>,15,,active
E,Draft,1,,draft
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("small"))
    (file := shop.folder / "c.csv").write_text(CATALOGUE, encoding="utf-8")
    shop.always.append(f"catalogue.path={file}")
    shop.run(shop.log(clicks("u1:A,B,C,D,E; u2:A,B,C; u3:A,B")))
    return shop


def test_the_report_begins_with_what_the_lists_earned(shop, small):
    assert "There are no results yet" in render.report(small.settings())
    shop.run(simulate(shop, 0)[0], force=True)
    page = Page(render.report(shop.settings()))
    earned = json.loads((shop.home / "results.json").read_text())["placements"]
    shown = {
        name: (float(revenue.replace(",", "")), int(orders))
        for name, revenue, orders, *_ in page.rows("results")
    }
    assert shown == {name: (each["revenue"], each["orders"]) for name, each in earned.items()} != {}
    assert (
        page.text.index("What the lists earned")
        < page.text.index("Revenue by")
        < page.text.index("Live model")
    )


def test_a_list_has_prices_and_only_pictures_from_the_web(small):
    page = Page.of(small.settings(), q="A")
    assert [row[2] for row in page.rows("served")] == ["30", "10", "15"]
    assert [each for each in page.addresses if not each.startswith("?")] == ["https://example.com/b.png"]
    assert page.removed == {"Draft": "unpublished"}


def test_a_tried_rule_gives_the_list_that_its_lines_give_once_saved(small, tmp_path):
    saved = "placements.similar.block=C"
    page = Page.of(small.settings(saved), q="A", rules=["pin:D"], rule="filter", value="price<=20")
    assert page.items["before"] == ids(Recommender(small.settings(saved)).similar("A")) == ["B", "D"]
    assert page.removed["POPPY'S tin"] == "placements.similar.filter: price<=20"
    [own] = tomllib.loads(page.texts["lines"])["placements"].values()
    pasted = small.settings(
        *(f"placements.similar.{name}={json.dumps(value)}" for name, value in own.items())
    )
    assert page.served == ids(Recommender(pasted).similar("A")) == ["D"]
    assert "needs a number" in Page.of(small.settings(), q="A", rules=["filter:price<cheap"]).text


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("poppys", "is number 1"),
        ("lodz", "is number 2"),
        ("strasse", "is number 3"),
        ("draft", "left out: unpublished"),
    ],
)
def test_why_finds_a_product_as_people_type_it(small, words, answer):
    assert answer in Page.of(small.settings(), q="men's mug", why=words).within("why")


def test_a_restored_home_goes_on_and_a_second_host_waits_for_a_whole_generation(shop, tmp_path):
    shop.run("u1:A,B; u2:A,B")
    second = Recommender(load(shutil.copytree(shop.home, tmp_path / "second")))
    (tmp_path / "second/ledger-local.db").unlink()
    with pytest.raises(JournalFull, match="no run would take in"):
        second.journal.add_events(list)
    shop.home = shop.home.rename(tmp_path / "restored")
    assert ids(second.similar("A")) == ["B"]
    shop.run(shop.log(clicks("u3:A,C; u4:A,C; u5:A,C"), "more.csv"))
    shutil.copy(shop.home / "live.json", tmp_path / "second")
    assert ids(second.similar("A")) == ["B"]
    shutil.copytree(shop.home / "generations" / shop.live.id, tmp_path / "second/generations" / shop.live.id)
    assert ids(second.similar("A")) == ["C", "B"]


def test_every_item_that_a_filter_takes_from_a_cart_is_counted_with_the_best_sellers(shop):
    folder = Path(__file__).parents[2] / "docs/shop"
    shop.always += ["model.preset=auto", f"catalogue.path={folder}/products_export.csv"]
    shop.run(folder / "orders_export.csv")
    asked = {"kind": "visit", "visit": ["cart:frother"], "placement": "bought-together"}
    reader, page = Recommender(shop.settings()), Page.of(shop.settings(), **asked, rules=["filter:price<=20"])
    before = reader.cart(
        [{"item_id": "frother", "behaviour": "cart"}], 10, placement="bought-together", fields="price"
    )
    dear = [each for each in before["items"] if float(each["fields"]["price"]) > 20]
    assert "popular" in {each["source"] for each in dear}
    assert {page.removed[each["name"]] for each in dear} == {"placements.bought-together.filter: price<=20"}
    assert f"removed {len(page.removed)} items" in page.text

    # The model knows these items by their products' handles, and the page by their SKUs.
    users = dict(shop.table("popularity").rows())
    assert f"Items{len(users)}" in page.text
    assert page.rows("best-sellers")[0][1] == f"{max(users.values())} users"
    teas = sorted(["sencha", "jasmine", "gyokuro"], key=lambda id: -users.get(f"{id}-green-tea", 0))
    assert Page.of(shop.settings(), q="green tea").items["matches"] == teas


def test_a_name_that_is_a_script_or_a_formula_stays_text_on_the_page_and_in_each_download(shop):
    nasty = ["<script>alert(1)</script>", "=1+1"]
    rows = [("id", "name", "category"), ("A", "Apple", "Fruit"), *((each,) * 3 for each in nasty)]
    shop.always.append(f"catalogue.path={shop.log(rows, '../c.csv')}")
    shop.run(shop.log(clicks(f"u1:A,{','.join(nasty)}; =2+2:A")))
    page, report = Page.of(shop.settings(), q="A", why=nasty[0]), Page(render.report(shop.settings()))
    assert (page.served, page.tags.count("script"), report.tags.count("script")) == (nasty, 1, 0)
    assert all(each in report.within("best-sellers") for each in nasty)
    out = shop.folder / "out.csv"
    for words in (["export", "for-you"], ["buyers", "=1+1"]):
        assert shop.cli(*words, "--out", out).returncode == 0
        cells = [cell for row in csv.reader(out.read_text().splitlines()) for cell in row]
        assert "'=2+2" in cells and not [cell for cell in cells if cell.startswith("=")]


def test_the_docs_explain_each_parameter_and_force_no_length(small):
    described = create_app(small.settings()).openapi()["paths"]["/api/recommend"]["post"]
    assert all(each["description"] for each in described["parameters"])
    assert [each["schema"].get("default") for each in described["parameters"] if each["name"] == "n"] == [
        None
    ]


def test_a_frame_is_built_with_a_catalogue_that_is_a_frame_or_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = pl.DataFrame(clicks("u1:A,B; u2:A,B"), ["user", "item", "event", "time"], orient="row")
    (products := pl.DataFrame({"id": ["A", "B"], "name": ["Apple", "Bread"]})).write_csv("products.csv")
    for catalogue in (products, "products.csv"):
        built = alsobought.build(events, catalogue=catalogue, settings={"model.preset": "classic"})
        assert built.similar("A")["items"][0]["name"] == "Bread"
