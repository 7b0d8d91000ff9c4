"""Whole tables and long lists with rules, from each kind of model."""

import random

import polars as pl
import pytest
from habits import ITEMS, habits, learn_quickly
from polars.testing import assert_frame_equal
from shops import Shop, noon

from alsobought import Recommender
from alsobought.serving import bulk, campaigns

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


@pytest.mark.parametrize(("catalogue", "price"), [(None, 0), ("whole", 100), ("partial", 6)])
def test_arrays_give_the_rows_that_look_ups_give(shop, catalogue, price):
    blocked = random.Random(price).sample(range(ITEMS + RARE), 20)
    rules = [f"rules.block={['unknown', *(f'i{n}' for n in blocked)]}"]
    if catalogue:
        rules += [f"rules.filter=price<{price}", f"catalogue.show_missing={catalogue == 'partial'}"]
    chosen = shop.settings(*rules)
    if not catalogue:
        chosen = chosen.model_copy(update={"catalogue": chosen.catalogue.model_copy(update={"path": None})})
    for name in [table.name for table in shop.live.tables if table.columns and table.entry]:
        with pytest.MonkeyPatch.context() as patch:
            for limit, value in {"BATCH_ENTRIES": 2_000, "FIRST_DEPTH": 3, "MOST_VOTED": 1_000}.items():
                patch.setattr(bulk, limit, value)
            at_once = pl.concat(campaigns.batches(chosen, shop.live, name))
            patch.setattr(bulk, "can_apply", lambda policy: False)
            assert_frame_equal(
                at_once, pl.concat(campaigns.batches(chosen, shop.live, name)), check_exact=True
            )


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
    assert campaigns.buyers(shop.live, "B", 100)["user_id"].to_list() == names
