"""Conditions read a catalogue's cells as a person would, and a request's text stays text."""

import datetime as dt

import polars as pl
import pytest
from pages import Page
from serving_kit import ids
from shops import Shop

from alsobought import Recommender
from alsobought.core.errors import Refusal
from alsobought.serving import campaigns
from alsobought.serving.query import Query
from alsobought.serving.rules import Rules

TODAY = dt.datetime.now(dt.UTC).date()
CELLS = {
    "A": ("Tea", "5", "0,125", "2020-01-31", "38, 39"),
    "B": ("tea", "5,99", "2", f"{TODAY + dt.timedelta(2)} 08:00", "38"),
    "C": ("Sale, Tea", "0,99", "1.5 kg", "25.03.2025", "A38"),
    "D": ("[Sale] Mugs", "4.50E+00", "", "", "39|40"),
    "E": ("Jam", "0.00 €", "125", "soon", "38.0"),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    lines = ["id;category;price;weight;launch;size", *(";".join([id, *cells]) for id, cells in CELLS.items())]
    (file := shop.folder / "c.csv").write_text("\n".join(lines), encoding="utf-8")
    shop.always.append(f"catalogue.path={file}")
    shop.run("u1:A,B,C,D,E")
    return shop


@pytest.fixture(scope="module")
def reader(shop):
    return Recommender(shop.settings())


@pytest.mark.parametrize(
    ("condition", "met"),
    {
        "price=5": "A",
        "price!=0": "ABCD",
        "price=4.5": "D",
        "weight<1": "A",
        "size=38": "ABE",
        "size=40": "D",
        "launch<=today": "AC",
        "launch>=2025-03-25": "BC",
        "launch=2025-03-25": "C",
    }.items(),
)
def test_numbers_and_dates_compare_as_such(reader, condition, met):
    assert "".join(ids(reader.popular(filter=condition))) == met


@pytest.mark.parametrize("condition", ["price=<2", "price=>2", "price==2", "launch<2025-13-01"])
def test_a_misspelt_condition_is_refused(reader, condition):
    with pytest.raises(Refusal, match="filter"):
        reader.popular(filter=condition)


def test_a_limit_counts_a_category_however_it_is_written(reader):
    assert ids(reader.popular(max_per_category=1)) == ["A", "D", "E"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Handle,Title,Variant SKU,Product Category", '{id},Tin,{id},"Food, Drink > {kind}"'),
        ("id,title,availability,google_product_category", '{id},Tin,in stock,"Food, Drink > {kind}"'),
        ("SKU,Type,Name,In stock?,Published,Categories", '{id},simple,Tin,1,1,"Food\\, Drink > {kind}"'),
    ],
)
def test_a_comma_within_a_shop_systems_category_separates_nothing(shop, tmp_path, header, row):
    rows = (row.format(id=id, kind=kind) for id, kind in zip("ABC", ("Tea", "Tea", "Jam"), strict=True))
    (file := tmp_path / "products.csv").write_text("\n".join([header, *rows]))
    reader = Recommender(shop.settings(f"catalogue.path={file}"))
    items = reader.popular(max_per_category=1, category="Food, Drink")["items"]
    assert [each["category"] for each in items] == ["Food, Drink > Tea", "Food, Drink > Jam"]


def test_a_category_is_only_ever_text(shop, reader):
    assert ids(reader.popular(category="[Sale] Mugs")) == ["D"]
    assert ids(Recommender(shop.settings("rules.category=[Sale] Mugs")).popular()) == ["D"]
    assert ids(reader.popular(category="[" * 1000)) == []
    assert ids(reader.popular(category=["jam", *(f"{n}{'(x' * 500}" for n in range(999))])) == ["E"]


def test_ids_in_one_exclude_are_understood(reader):
    assert ids(reader.popular(exclude="A,C")) == ["B", "D", "E"]


def test_long_rules_are_not_remembered(reader):
    long, short = ({"pin": ["x" * length]} for length in (1000, 10))
    for rules, is_remembered in ((long, False), (short, True)):
        first, second = (reader.look_up(Query.of(**rules)).rules for _ in range(2))
        assert (first is second) == is_remembered


def test_a_new_rule_holds_in_look_ups_exports_and_explanations(shop, monkeypatch):
    made = Rules.__init__

    def with_toy_rule(rules, *arguments):
        made(rules, *arguments)
        rules._add_test("it is B", lambda keys, rows: rows != rules.index.row("B"))

    monkeypatch.setattr(Rules, "__init__", with_toy_rule)
    reader = Recommender(shop.settings())
    exported = pl.concat(campaigns.batches(shop.settings(), shop.live, "similar"))
    assert (
        ids(reader.similar("A")) == exported.filter(item_id="A")["neighbour_id"].to_list() == ["C", "D", "E"]
    )
    assert reader.why("B", item="A")["reason"] == Page.of(shop.settings(), q="A").removed["B"] == "it is B"


def test_the_variables_that_kubernetes_sets_are_no_settings(shop, monkeypatch):
    link = "tcp://10.0.0.1:80"
    for name, value in {
        "SERVICE_HOST": "x",
        "API_SERVICE_PORT": "80",
        "API_PORT": link,
        "PORT_80_TCP": link,
    }.items():
        monkeypatch.setenv(f"ALSOBOUGHT_{name}", value)
    assert shop.settings().api.port == 8000
