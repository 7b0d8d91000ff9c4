"""Lists that a shop can put its name to: variants, people, whole pages, promotions and their reasons."""

import datetime as dt
import json

import polars as pl
import pytest
from serving_kit import ids, serving
from shops import DAY, Shop, noon

import alsobought
from alsobought import Recommender
from alsobought.cli.samples import show_samples
from alsobought.ingest import window
from alsobought.pipeline.intake import plan
from alsobought.pipeline.steps import INTAKE

CATALOGUE = """sku,parent_id,name,category,size,stock,price,tag
shirt-s,shirt,Shirt S,Clothes,S,1,10,
shirt-m,shirt,Shirt M,Clothes,M,0,11,
shirt-l,shirt,Shirt L,Clothes,L,1,12,
belt-s,belt,Belt S,Clothes,S,1,5,
belt-l,belt,Belt L,Clothes,L,1,6,
phone-a,,Acme smart phone A,Phones,,1,300,
phone-b,,Acme smart phone B,Phones,,1,300,
phone-c,,Acme smart phone C,Phones,,1,300,
cover,,Cover,Covers,,1,9,
rare,,Ointment,Health,,1,3,
launch,,Xylophone,Music,,1,40,new
"""
LONG_AGO = noon(DAY - dt.timedelta(400))
ORDERS = [
    *(("ann", item) for item in ("shirt-m", "belt-s")),
    *(("bob", item) for item in ("shirt-l", "belt-l")),
    *(("cy", item) for item in ("shirt-m", "shirt-l", "belt-l", "rare")),
    *((f"p{n}", item) for n in range(4) for item in ("phone-a", "cover")),
    ("dee", "belt-s"),
    ("eve", "phone-b"),
]
EXCHANGE = [
    ("fay", "", "belt-s", "buy", noon()),
    ("fay", "", "belt-l", "buy", noon() + 60),
    ("fay", "", "belt-s", "return", noon() + 90),
]


def build(folder, *settings):
    (file := folder / "c.csv").write_text(CATALOGUE)
    shop = Shop(folder, "model.preset=auto", f"catalogue.path={file}", *settings)
    rows = [
        *((user, "", item, "buy", noon()) for user, item in ORDERS),
        ("old", "", "shirt-s", "buy", LONG_AGO),
    ]
    visit = [("", "v1", "cover", "buy", noon()), ("ann", "v2", "phone-c", "dislike", noon())]
    shop.run(shop.log([("user_id", "visitor_id", "item_id", "event", "time"), *rows, *visit, *EXCHANGE]))
    return shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def reader(shop):
    return Recommender(shop.settings())


def test_variants_pool_their_evidence_and_a_list_shows_the_best_selling_one_in_stock(reader):
    for belt in ("belt-s", "belt-l", "belt"):
        shown = reader.similar(belt, 100, placement="bought-together")
        assert ids(shown, "cf") == ["shirt-l"]
        assert [id for id in ids(shown) if id.startswith(("belt", "shirt"))] == ["shirt-l"]
    assert ids(reader.similar("belt-s", filter="size=S"), "cf") == ["shirt-s"]
    assert ids(reader.similar("belt-s", boost="size=S*2"), "cf") == ["shirt-s"]
    assert ids(reader.similar("belt-s", exclude="shirt-l"), "cf") == ["shirt-s"]
    assert ids(reader.similar("belt-s", exclude="shirt"), "cf") == []
    [first] = reader.cart(["belt-l"], 1, explain=True)["items"]
    assert (first["item_id"], first["because"], first["because_name"]) == ("shirt-l", "belt-l", "Belt L")
    assert ids(reader.cart(["belt-l"], candidates=["x", "shirt-s", "shirt-l"])) == ["shirt-s", "shirt-l", "x"]


def test_buying_again_names_the_variant_and_nobody_is_offered_another(reader):
    assert ids(reader.recommend("dee", placement="buy-again")) == ["belt-s"]
    assert not [id for id in ids(reader.recommend("dee", 100)) if id.startswith("belt")]


def test_an_exchange_of_sizes_undoes_only_the_size_that_went(reader):
    assert ids(reader.recommend("fay", placement="buy-again")) == ["belt-l"]
    assert not [id for id in ids(reader.recommend("fay", 100)) if id.startswith("belt")]
    steps = [("belt-l", "cart"), ("belt-s", "cart"), ("belt-s", "uncart")]
    visit = [{"item_id": id, "behaviour": behaviour} for id, behaviour in steps]
    for placement in ("for-you", "bought-together"):
        asked = {"placement": placement, "explain": True}
        assert reader.cart(visit, **asked) == reader.cart(visit[:1], **asked)


def test_a_products_pin_reaches_the_variant_that_was_bought_or_given(shop, reader):
    for product, variant in (("belt", "belt-l"), ("shirt", "shirt-l")):
        pinning = Recommender(shop.settings(f"rules.pin={product}"))
        served = pinning.recommend("bob", placement="buy-again")
        assert ids(served, "pinned") == [variant]
        assert pinning.frame("buy-again").filter(user_id="bob")["item_id"].to_list() == ids(served)
    assert ids(reader.cart(["phone-a"], candidates=["cover", "belt-s"], pin="belt")) == ["belt-s", "cover"]


def test_a_slot_orders_candidates_by_its_item_and_takes_null_as_not_given(reader):
    slot = {"item_id": "belt-s", "candidates": ["rare", "belt-l", "shirt-s"], "placement": None}
    [answer] = reader.page([slot], distinct=None)["slots"]
    assert ids(answer) == ["shirt-s", "rare", "belt-l"]


def test_the_runs_hint_names_what_leads_buy_again_and_each_product(shop, reader, capsys):
    show_samples(shop.settings(), shop.live.id)
    rows = [line.split() for line in capsys.readouterr().out.partition("most recommended")[2].splitlines()]
    assert ["shirt", "Shirt", "L"] in [row[:3] for row in rows]
    [leader] = {ids(reader.recommend(f"p{n}", placement="buy-again"))[0] for n in range(4)}
    assert [leader, "4", "buy-again"] in [[row[0], *row[-2:]] for row in rows]


def test_a_sold_out_candidate_goes_last(reader):
    answer = reader.cart(["belt-l"], candidates=["x", "shirt-m", "shirt-l"], pin="shirt-m")
    assert ids(answer) == ["shirt-l", "x", "shirt-m"]


def test_a_page_is_filled_from_its_own_category_whatever_else_the_visit_saw(reader):
    seen = [{"item_id": "cover", "behaviour": "click"}]
    asked = {"placement": "bought-together", "exclude": "shirt"}
    assert ids(reader.similar("phone-a", items=seen, **asked)) == ids(reader.similar("phone-a", **asked))


def test_what_was_taken_out_of_the_cart_does_not_lead(reader):
    visit = [{"item_id": "rare", "behaviour": behaviour} for behaviour in ("cart", "uncart")]
    assert reader.cart(visit, user="dee") == reader.recommend("dee")


def test_a_cart_never_offers_itself(reader):
    cart = [{"item_id": id, "behaviour": "cart"} for id in ("phone-a", "cover", "belt-s")]
    for placement in ("for-you", "bought-together"):
        assert not {"phone-a", "cover", "belt-s", "belt-l"} & {
            *ids(reader.cart(cart, 100, placement=placement))
        }


def test_fields_give_any_column_under_the_shops_own_header(reader):
    [item] = reader.similar("belt", 1, fields=["SKU", "name", "size", "tag"])["items"]
    assert item["fields"] == {"SKU": "shirt-l", "name": "Shirt L", "size": "L", "tag": None}


def test_an_export_has_each_variants_page(reader):
    pages = reader.frame("bought-together")
    for item in ("belt-s", "belt-l", "shirt-m"):
        served = reader.similar(item, placement="bought-together")["items"]
        assert (
            pages.filter(item_id=item)["neighbour_id"].to_list()
            == [each["item_id"] for each in served if each["score"]]
            != []
        )


def test_a_like_name_is_no_purchase_together(reader):
    assert [
        each["item_id"]
        for each in reader.similar("phone-a", placement="bought-together")["items"]
        if each["score"]
    ] == ["cover"]
    assert ids(reader.similar("phone-b", placement="bought-together"), "content") == ["cover"]
    assert {each["source"] for each in reader.similar("phone-a", placement="also-viewed")["items"]} == {
        "content",
        "popular",
    }


def test_among_purchases_together_a_like_item_moves_up_and_no_other_comes_in(tmp_path):
    flavours = "".join(f"{each},Acme fruit yogurt {each}\n" for each in ("plum", "pear", "lime"))
    others = "".join(f"x{n},Thing{n}\n" for n in range(30))
    (file := tmp_path / "c.csv").write_text(f"id,name\nspoon,Spoon\n{flavours}{others}")
    orders = [(f"u{n}", item) for n in range(9) for item in ("plum", "spoon", *["pear"] * (n > 0))]
    shop = Shop(tmp_path, "model.preset=auto", f"catalogue.path={file}")
    shop.run(shop.log([(user, item, "buy", noon()) for user, item in (*orders, ("eve", "lime"))]))
    listed = Recommender(shop.settings()).similar("plum", placement="bought-together")["items"]
    assert [each["item_id"] for each in listed if each["score"]] == ["pear", "spoon"]


def test_huge_orders_do_not_decide_what_goes_together(tmp_path):
    restocked = [(f"w{n}", f"i{k}") for n in range(30) for k in range(120)]
    small = [(f"c{n}", item) for n in range(2) for item in ("i0", "lid")]
    elsewhere = [(f"d{n}", "lid") for n in range(28)]
    shop = Shop(tmp_path, "model.preset=auto")
    shop.run(shop.log([(user, item, "buy", noon()) for user, item in (*restocked, *small, *elsewhere)]))
    reader = Recommender(shop.settings())
    assert ids(reader.similar("i0", placement="bought-together"))[0] == "lid"
    assert {item["source"] for item in reader.similar("i1", placement="bought-together")["items"]} == {"cf"}


def test_a_lapsed_customer_is_known(reader):
    assert ids(reader.recommend("old"), "cf")[0].startswith("belt")


@pytest.mark.parametrize("algorithm", ["item", "user"])
def test_a_purchase_before_the_window_is_still_owned(tmp_path, algorithm):
    reader = Recommender(build(tmp_path, "model.window_days=30", f"model.algorithm={algorithm}").settings())
    assert ids(reader.recommend("old", placement="buy-again")) == ["shirt-s"]
    assert not [id for id in ids(reader.recommend("old", 100)) if id.startswith("shirt")]
    assert {each["item_id"]: each["score"] for each in reader.popular()["items"]}["shirt-l"] == 3


def test_the_window_fits_the_shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path, "model.preset=auto", "model.placements=[]")
    log = shop.log([(f"u{age}", "A", "buy", noon(DAY - dt.timedelta(age))) for age in range(0, 800, 10)])
    for events, kept, days in [(100, 0, 80), (40, 0, 36), (5, 0, 9), (100, 25, 3)]:
        monkeypatch.setattr(window, "AFFORDABLE_EVENTS", events)
        report = shop.run(log, f"retention.event_days={kept}", steps=(*INTAKE, plan))
        assert shop.counters(report, "plan")["days"] == days


def test_any_list_leaves_out_what_its_person_owns_or_dislikes(reader):
    assert {"phone-c", "cover"} < set(ids(reader.similar("phone-a", 100)))
    assert ids(reader.similar("phone-a", 100, user="ann")) == [
        id for id in ids(reader.similar("phone-a", 100)) if not id.startswith(("shirt", "belt", "phone-c"))
    ]
    assert "cover" not in ids(reader.popular(visitor="v1")) + ids(reader.recommend("ann", visitor="v1"))
    assert reader.popular(visitor="v2") == reader.popular()


def test_a_rule_reaches_an_item_with_no_events(reader):
    assert "launch" not in ids(reader.popular(100))
    for rules in ({"filter": "tag=new"}, {"category": "Music"}):
        assert ids(reader.recommend("ann", **rules), "catalogue") == ["launch"]
    assert ids(reader.recommend("nobody", 1, boost="tag=new*2")) == ["launch"]


def test_why(reader):
    def why(wanted, **asked):
        found = reader.why(wanted, **asked)
        return found["rank"], found["reason"]

    assert why("shirt", item="belt-s", placement="bought-together") == (
        1,
        "at least 3 users bought both together",
    )
    assert why("shirt-l", user="dee") == (1, "because of belt")
    assert why("shirt-m", item="belt-s") == (None, "sold out")
    assert why("shirt-s", item="belt-s") == (None, "another variant is in the list")
    assert why("belt-l", item="belt-s") == (None, "it is the page's own product")
    assert why("cover", user="p1") == (None, "the person owns or dislikes it, or has it in their cart")
    assert why("cover", item="belt-s", filter="price>9") == (None, "request.filter: price>9")
    again = {"user": "cy", "placement": "buy-again"}
    assert why("shirt", **again) == why("shirt-m", **again) == (None, "sold out")
    assert why("shirt-l", **again) == (None, "they bought shirt-m last")
    assert why("nothing", user="p1") == (None, "not in the catalogue")
    assert (
        why("rare", item="belt-s")[1] == why("rare", item="cover")[1] == "a best-seller that fills the list"
    )


def test_a_page_and_why_by_every_interface(shop, reader):
    slots = [
        {"placement": "bought-together", "item_id": "phone-a", "n": 2, "fields": ["price", "name"]},
        {"items": [{"item_id": "belt-s", "behaviour": "cart"}], "n": 2},
        {"placement": "popular", "n": 2},
    ]
    page = reader.page(slots, user="eve")
    products = [id.split("-s")[0].split("-l")[0] for slot in page["slots"] for id in ids(slot)]
    assert len(set(products)) == len(products) >= 3 and not {"phone-a", "phone-b", "belt"} & set(products)
    assert page["slots"][0]["items"][0]["fields"] == {"price": "9", "name": "Cover"}
    assert reader.page(slots, distinct=False)["slots"][2] == reader.popular(2)
    with serving(shop) as client:
        assert client.post("/api/page", json={"user": "eve", "slots": slots}).json() == page
        assert client.get("/api/recommend/phone-a?user=ann&fields=tag").json() == reader.similar(
            "phone-a", user="ann", fields="tag"
        )
        assert client.get("/api/why/cover?item=phone-a").json() == reader.why("cover", item="phone-a")
        assert client.get("/api/popular?fields=colour").status_code == 422
    assert json.loads(shop.cli("why", "cover", "--user", "p1", "--json").stdout) == reader.why(
        "cover", user="p1"
    )


def test_build_takes_a_catalogue_as_a_frame_or_a_relative_path(tmp_path, monkeypatch):
    sales = pl.DataFrame(ORDERS, ["user", "item"], orient="row").with_columns(time=noon())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_text(CATALOGUE)
    for given in ({"catalogue": pl.read_csv("c.csv")}, {"settings": {"catalogue.path": "c.csv"}}):
        assert alsobought.build(sales, **given).similar("belt", 1)["items"][0]["name"] == "Shirt L"
