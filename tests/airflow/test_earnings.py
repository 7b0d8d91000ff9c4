"""The page's results, its pictures, and its tools for trying a rule and asking why."""

import json
import shutil
import tomllib

import pytest
from pages import Page
from serving_kit import ids
from shops import Shop, clicks
from storefronts import simulate

from alsobought import Recommender
from alsobought.overview import render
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
    shop.home = shop.home.rename(tmp_path / "restored")
    assert ids(second.similar("A")) == ["B"]
    shop.run(shop.log(clicks("u3:A,C; u4:A,C; u5:A,C"), "more.csv"))
    shutil.copy(shop.home / "live.json", tmp_path / "second")
    assert ids(second.similar("A")) == ["B"]
    shutil.copytree(shop.home / "generations" / shop.live.id, tmp_path / "second/generations" / shop.live.id)
    assert ids(second.similar("A")) == ["C", "B"]
