"""Whole tables and long lists with rules, from each kind of model."""

import random

import polars as pl
import pytest
from habits import ITEMS, habits, learn_quickly
from pages import Page
from serving_kit import ids
from shops import Shop, noon

from alsobought import Recommender
from alsobought.generations.tables import ITEM, PLACEMENTS
from alsobought.serving import campaigns, exports
from alsobought.stores import embedded

MODELS = {
    "classic": [],
    "user-based": ["model.algorithm=user"],
    "votes": ["model.preset=auto", "model.ranker=off"],
    "ranker": ["model.preset=auto"],
}
RARE = 30


@pytest.fixture(scope="module", params=MODELS)
def shop(request, tmp_path_factory):
    """Some items are sold out, nameless or missing from the catalogue, and some users have only rare ones."""
    rng, shop = random.Random(1), Shop(tmp_path_factory.mktemp("shop"), *MODELS[request.param])
    products = [
        (
            f"i{n}",
            f"Ware{n % 40} kind{n % 9}" * (n % 11 > 0),
            rng.choice(["A", "B", ""]),
            n % 100,
            int(n % 7 > 0),
        )
        for n in range(ITEMS + RARE)
        if n % 13
    ]
    catalogue = shop.log([("id", "name", "category", "price", "stock"), *products], "../c.csv")
    shop.always.append(f"catalogue.path={catalogue}")
    loners = [
        (f"loner{n}", f"i{item}", "click", noon())
        for n in range(RARE)
        for item in (ITEMS + n, ITEMS + n // 2, *rng.sample(range(ITEMS), n % 2))
    ]
    regulars = habits(users=900 if request.param == "ranker" else 80)
    with pytest.MonkeyPatch.context() as patch:
        learn_quickly(patch)
        shop.run(shop.log(regulars + loners))
    assert shop.live.manifest.model.ranker == (request.param == "ranker")
    return shop


def random_rules(seed):
    """The first seed has no catalogue, and so only blocks and pins."""
    rng = random.Random(seed)
    blocked, pinned = ([f"i{n}" for n in rng.sample(range(ITEMS + RARE), count)] for count in (20, 3))
    rules = [f"rules.block={['unknown', *blocked]}", f"rules.pin={pinned}"]
    if not seed:
        return [*rules, "catalogue.path="]
    return [
        *rules[: rng.randint(1, 2)],
        f"rules.filter=price<{rng.choice([100, 30, 6])}",
        f"catalogue.show_missing={seed % 2 == 0}",
        f"rules.boost={['category=A*1.5', 'price<20*0.5'][: seed % 3]}",
        rng.choice(["rules.max_per_category=2", "rules.one_per=price"]),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_an_export_and_the_page_have_the_lists_of_the_api(shop, seed, monkeypatch):
    for limit, value in {"BATCH_ENTRIES": 2_000, "FIRST_DEPTH": 3, "MOST_OFFERED": 5_000}.items():
        monkeypatch.setattr(exports, limit, value)
    settings, rng = shop.settings(*random_rules(seed)), random.Random(seed)
    reader = Recommender(settings)
    for placement, table in PLACEMENTS.items():
        if table not in shop.live.tables or not table.entry:
            continue
        ask = reader.similar if table.key == ITEM else reader.recommend
        rows = pl.concat(campaigns.batches(settings, shop.live, placement))
        stored = shop.lists(table.name)
        for key in rng.sample(sorted(stored), min(25, len(stored))):
            exported = rows.filter(pl.col(table.key.column) == key).select(table.entry.column, "score").rows()
            served = ask(key, 100, placement=placement)["items"]
            served = [
                (each["item_id"], each["score"])
                for each in served
                if each["score"] or each["source"] in ("pinned", "cf")
            ]
            assert [(id, pytest.approx(score, rel=1e-6)) for id, score in exported] == served[: len(exported)]
            assert len(exported) >= min(len(served), len(stored[key]))
    page = Page.of(settings, kind="user", q="u1")
    assert page.served == ids(reader.recommend("u1"))


def test_an_export_of_best_sellers_goes_past_those_that_fill_lists(shop, monkeypatch):
    monkeypatch.setattr(embedded, "RANKED_ITEMS", 50)
    exported = (
        pl.concat(campaigns.batches(shop.settings(), shop.live, "popular")).select("item_id", "users").rows()
    )
    sold = [
        (id, users) for id, users in shop.table("popularity").rows() if int(id[1:]) % 13 and int(id[1:]) % 7
    ]
    assert exported == sold and len(sold) > 50


@pytest.mark.parametrize("factor", [0, 0.001, 1, 500])
def test_scores_never_rise_down_a_boosted_list(shop, factor):
    reader = Recommender(shop.settings())
    for user in ("u1", "u2", "loner3"):
        for visit in ([], ["i5"]):
            plain = reader.cart(visit, 1000, user=user)["items"]
            boosted = reader.cart(visit, 1000, user=user, boost=f"category=A*{factor}")["items"]
            scores = [each["score"] for each in boosted]
            assert scores == sorted(scores, reverse=True)
            assert {each["item_id"]: (each["source"], each["score"]) for each in boosted} == {
                each["item_id"]: (
                    each["source"],
                    pytest.approx(each["score"] * (factor if each["category"] == "A" else 1), rel=1e-5),
                )
                for each in plain
            }


def test_buyers_are_customers_in_the_order_of_their_ids_where_scores_are_equal(tmp_path):
    names = [f"c{n:02}" for n in range(30)]
    rows = [
        ("both", "A", 1),
        ("both", "B", 1),
        *(("", "A", 2),),
        *((name, "A", name) for name in names[::-1]),
    ]
    shop = Shop(tmp_path, "resources.shards=3")
    shop.run(shop.log([("user", "item", "order_id", "time"), *((*row, noon()) for row in rows)]))
    assert campaigns.buyers(shop.settings(), shop.live, "B", 100)["user_id"].to_list() == names
    assert (
        shop.cli("export", "for-you").stdout.count("order~")
        == 0
        < shop.cli("export", "for-you", "--guests").stdout.count("order~")
    )
