"""What the page shows a merchandiser."""

import datetime as dt
import random
import re

import pytest
from pages import Page
from serving_kit import ids
from shops import DAY, Shop, clicks, random_rows

from alsobought import Recommender
from alsobought.overview import render
from alsobought.overview.question import Question

NEXT = DAY + dt.timedelta(1)
ALL_PLACEMENTS = 'model.placements=["bought-together", "also-viewed", "buy-again", "trending"]'


def catalogue(shop, text):
    (file := shop.folder / "catalogue.csv").write_text(text, encoding="utf-8")
    return f"catalogue.path={file}"


def ladder(items, day=DAY):
    """Clicks by which A's list is exactly these items, since each has one user fewer than the one before."""
    return clicks("; ".join(f"u{n}:A,{','.join(items[: n + 1])}" for n in range(len(items))), day)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Item `in` is sold out if n ends in 7, and i3 is not in the catalogue."""
    shop = Shop(tmp_path_factory.mktemp("varied"), ALL_PLACEMENTS)
    rows = (f"i{n},kind{n % 4},brand{n % 3},{n},{int(n % 10 != 7)}\n" for n in range(40) if n != 3)
    shop.always.append(catalogue(shop, "id,category,brand,price,in_stock\n" + "".join(rows)))
    shop.run(shop.log(random_rows(1, 2500, users=300, days=20)))
    return shop


def test_every_placement_is_shown_as_the_api_serves_it(varied):
    settings = varied.settings(
        "rules.block=i2",
        "rules.boost=brand=brand1*2",
        "placements.cart-page.list=bought-together",
        "placements.cart-page.max_per_category=1",
        "placements.cart-page.pin=i30",
    )
    api = Recommender(settings)
    visit = [{"item_id": "i1", "behaviour": "click"}, {"item_id": "i5", "behaviour": "buy"}]
    for question, ask, placements in [
        (
            {"q": "i1"},
            lambda **given: api.similar("i1", **given),
            "similar bought-together also-viewed cart-page",
        ),
        ({"kind": "user", "q": "u1"}, lambda **given: api.recommend("u1", **given), "for-you buy-again"),
        (
            {"kind": "visit", "visit": ["click:i1"], "q": "i5", "behaviour": "buy", "user": "u1"},
            lambda **given: api.cart(visit, user="u1", **given),
            "for-you bought-together buy-again cart-page",
        ),
        ({"kind": "shop"}, api.popular, "popular trending"),
    ]:
        for placement in placements.split():
            page = Page.of(settings, placement=placement, **question)
            assert f"Placement {placements}" in page.text
            assert page.served == ids(ask(placement=placement)) != []
            assert all(reason for *_, reason, _ in page.rows("served"))

    causes = [item["because"] for item in api.cart(visit, explain=True)["items"]]
    rows = Page.of(settings, kind="visit", visit=["click:i1", "buy:i5"]).rows("served")
    assert [reason.split()[2] for *_, reason, _ in rows] == causes
    for _, item, _, category, reason, _ in rows:
        assert category == f"kind{int(item[1:]) % 4}"
        assert ("boost brand=brand1*2" in reason) == (int(item[1:]) % 3 == 1)
    assert "answers another question" in Page.of(settings, q="i1", placement="popular").text


@pytest.mark.parametrize("seed", range(8))
def test_every_item_that_a_list_skips_is_shown_with_a_rule_that_it_breaks(varied, seed):
    rng = random.Random(seed)
    blocked, hidden, price = rng.randrange(4, 9), rng.randrange(4, 9), rng.randrange(15, 40)
    settings = varied.settings(
        f"rules.block=i{blocked}",
        "rules.filter=brand!=brand2",
        "placements.own.list=similar",
        f"placements.own.block=i{hidden}",
        f"placements.own.filter=price<{price}",
        "placements.own.max_per_category=2",
    )
    item = f"i{rng.randrange(12)}"
    page = Page.of(settings, q=item, placement="own", n=rng.randrange(5, 8))
    served = [int(each[1:]) for each in page.served]
    breaks = {
        "sold out": lambda n: n % 10 == 7,
        "not in the catalogue": lambda n: n == 3,
        "rules.block": lambda n: n == blocked,
        "placements.own.block": lambda n: n == hidden,
        "rules.filter: brand!=brand2": lambda n: n % 3 == 2,
        f"placements.own.filter: price<{price}": lambda n: n >= price,
        "placements.own.max_per_category = 2": lambda n: sum(each % 4 == n % 4 for each in served) == 2,
    }
    assert page.removed and all(breaks[rule](int(each[1:])) for each, rule in page.removed.items())
    own = [each for each, _ in varied.lists("neighbours")[item]]
    assert set(own[: own.index(page.served[-1])]) - set(page.served) <= page.removed.keys() - set(page.served)


def test_a_pin_that_cannot_be_shown_and_the_item_that_a_pin_displaces_are_told(varied):
    last = Page.of(varied.settings(), q="i1", n=2).served[-1]
    removed = Page.of(varied.settings('rules.pin=["i37", "i39"]'), q="i1", n=2).removed
    assert (removed["i37"], removed[last]) == ("sold out", "pushed down by pins or boosts")


def test_the_count_of_shared_users_is_true_of_heavy_buyers_too(shop):
    heavy = "; ".join(f"heavy{n}:0,X,Y" for n in range(5))
    shop.run(f"{heavy}; u1:X,Y; u2:X,Y", "model.max_items_per_user=2")
    [(_, item, reason, _), *_] = Page.of(shop.settings(), q="Y").rows("served")
    assert (item, reason) == ("X", "at least 2 users chose both")  # Seven did, but five are past the cap.


def test_a_list_has_the_models_length_and_its_changes_are_true(shop):
    items = [f"i{n:02}" for n in range(24)]
    shop.run(shop.log(ladder(items)), "model.top_n=20")
    moved = [items[21], *items[:5], "new", *items[6:21]]
    shop.run(shop.log(ladder(moved, NEXT), "next.csv"), "model.top_n=20", "model.window_days=1")
    page = Page.of(shop.settings(), q="A")
    assert page.served == moved[:20]
    marks = {item: mark for _, item, _, _, mark in page.rows("served")}
    assert [marks[item] for item in ("i21", "i00", "new", "i06")] == ["▲ 21", "▼ 1", "new", "▼ 1"]
    assert page.within("gone") == "No longer in the first 20 i05 i19, now #21"

    stock = "".join(f"{item},{int(item != 'i21')}\n" for item in [*items, "new"])
    page = Page.of(shop.settings(catalogue(shop, f"id,in_stock\n{stock}")), q="A")
    assert {mark for *_, mark in page.rows("served")} == {"same", "new"}
    assert (page.removed, page.items["gone"]) == ({"i21": "sold out"}, ["i05"])


def test_a_search_finds_every_match_with_best_sellers_first_and_invents_nothing(shop):
    shop.run("u1:c7,c20,butter,fat,lean; u2:c7,c20,butter,lean; u3:c20,butter,unlisted")
    cheeses = "".join(f"c{n},Cheese no. {n}\n" for n in range(32))
    others = "cheese,Cheese\nbutter,Buttermilk\nfat,Milk\nlean,Skimmed milk\ncf,CRÈME fraîche\n"
    settings = shop.settings(catalogue(shop, f"id,name\n{cheeses}{others}"))
    page = Page.of(settings, q="cheese")
    assert len(page.items["matches"]) == 33 and "33 items match" in page.text
    assert Page.of(settings, q="Cheese").items["matches"][:2] == ["c20", "c7"]
    assert Page.of(settings, q="milk").items["matches"] == ["lean", "fat", "butter"]
    for words, name in (("creme", "CRÈME fraîche"), ("Fraîche  crème", "CRÈME"), ("unlisted", "unlisted")):
        assert f"Shown with {name}" in Page.of(settings, q=words).text
    for kind, typo in (("item", "chese"), ("visit", "chese"), ("item", "(["), ("item", "\u0301")):
        page = Page.of(settings, kind=kind, q=typo)
        assert "was not found" in page.text and not page.served
    assert "User “nobody” was not found" in Page.of(settings, kind="user", q="nobody").text


def test_a_list_of_best_sellers_has_its_true_reason(shop):
    shop.run("u1:A,B; u2:A,B; u3:lonely; u4:C")
    settings = shop.settings(catalogue(shop, "id,in_stock\nA,1\nB,0\nC,1\nlonely,1\nunsold,1\n"))
    page = Page.of(settings, q="A")
    assert "The model has a list, but stock and rules leave none" in page.text
    assert (page.removed, page.served) == ({"B": "sold out"}, ["C", "lonely"])
    assert "Too few users chose this item and another" in Page.of(settings, q="lonely").text
    assert "too few events of this item" in Page.of(settings, q="unsold").text


def test_a_mere_viewer_sees_neither_a_users_items_nor_a_rejected_row(shop):
    shop.run(shop.log([*random_rows(1), *clicks("ann:A,B; bob:A,B"), ["cy@example.com cut"]]))
    for question in ({"kind": "user", "q": "ann"}, {"kind": "visit", "user": "ann"}):
        for is_editor in (True, False):
            text = Page.of(shop.settings(), may_show_users=is_editor, **question).text
            assert ("newest items" in text, "cy@example.com" in text) == (is_editor, is_editor)
    assert Page.of(shop.settings(), may_show_users=False, q="A").served[0] == "B"


def test_a_bad_cell_leaves_the_last_good_catalogue_in_use_with_a_warning(shop):
    shop.run("u1:A,B; u2:A,B")
    bad, good = (f"id,name,in_stock\nA,Apple,1\nB,Bread,{stock}\n" for stock in ("perhaps", 1))
    settings = shop.settings(catalogue(shop, bad))
    assert "Lists cannot be shown" in Page.of(settings).text and shop.live.id in render.report(settings)
    catalogue(shop, good)
    assert "as last read" not in Page.of(settings).text
    catalogue(shop, bad)
    for html in (render.page(settings, Question(q="A"), may_show_users=True), render.report(settings)):
        assert "Bread" in html and re.search("perhaps.*The catalogue as last read stays in use", html)
