"""Cancellations and returns undo their purchase, whenever and in whichever file they arrive."""

import pytest
from deliveries import ORDERS, day, standing, take_in
from orders import SHAPES, deliver, expected, random_orders
from shops import DAY, Shop, noon

from alsobought import Recommender
from alsobought.pipeline.forget import forget

OTHERS = [(90, "zed", "salt", day(0), 1, "paid")]
SALT = [("zed", "salt", 1)]


def rows(notation):
    """`7 ann tea 0 2 paid; ...` as rows of ORDERS, with a day's number for the date and `_` for an empty cell."""
    lines = ([cell.strip("_") for cell in line.split()] + [""] for line in notation.split(";"))
    return [
        (order, user, item, day(int(number)), quantity, status)
        for order, user, item, number, quantity, status, *_ in lines
    ]


STORIES = {
    "cancelled later": (["1 ann tea 0 1 paid; 1 ann jam 0 1 paid", "1 ann tea 0 1 cancelled"], ""),
    "cancelled on another date": (["1 ann tea 0 1; 2 ann tea 0 2", "1 ann tea 3 1 cancelled"], "ann tea 2"),
    "cancelled by its number alone": (
        ["1 ann tea 0 1; 1 ann jam 0 1; 2 ann jam 0 3", "1 _ _ 3 _ cancelled"],
        "ann jam 3",
    ),
    "cancelled with no customer": (["1 ann tea 0 1; 1 ann jam 0 1", "1 _ tea 0 1 cancelled"], ""),
    "a backfill revives nothing": (["1 ann tea 0 1 refunded", "1 ann tea 0 1 paid"], ""),
    "failed": (["1 ann tea 0 1 pending", "1 ann tea 0 1 failed"], ""),
    "paid beats failed": (
        ["1 ann tea 0 1 pending", "1 ann tea 0 1 paid", "1 ann tea 0 1 failed"],
        "ann tea 1",
    ),
    "repeated lines add up": (["1 ann tea 0 1; 1 ann tea 0 1; 1 ann tea 0 3"], "ann tea 5"),
    "the latest quantity holds": (
        ["1 ann tea 0 2", "1 ann tea 1 3", "1 ann tea 0 2; 2 bob jam 0 1"],
        "ann tea 2; bob jam 1",
    ),
    "a line is edited to none": (
        ["1 ann tea 0 2; 1 ann jam 0 1", "1 ann tea 0 0; 1 ann jam 0 1"],
        "ann jam 1",
    ),
    "a guest's order gets its customer": (["1 _ tea 0 1", "1 ann tea 0 1"], "ann tea 1"),
    "half a return": (["1 ann tea 0 2", "C9 ann tea 3 -1"], "ann tea 1"),
    "two halves": (["1 ann tea 0 2", "1 ann tea 3 -1", "1 ann tea 4 -1"], ""),
    "a return names its order": (["1 ann tea 0 1; 2 ann tea 1 2", "1 _ tea 3 -1"], "ann tea 2"),
    "newest first, up to its time": (
        ["1 ann tea 0 2; 2 ann tea 1 2; 3 ann tea 5 7", "_ ann tea 3 -3"],
        "ann tea 1; ann tea 7",
    ),
    "a return comes first": (["_ ann tea 3 -1", "1 ann tea 0 1"], ""),
    "a refund stated both ways": (
        ["1 ann tea 0 1; 2 ann tea 1 2", "1 ann tea 0 1 refunded; C1 ann tea 3 -1"],
        "ann tea 2",
    ),
    "a till's number, for two customers": (
        ["7 ann tea 0 1", "7 bob tea 1 1", "7 bob tea 1 1 cancelled"],
        "ann tea 1",
    ),
    "a failed attempt adds no quantity": (["1 ann tea 0 1 failed; 1 ann tea 0 1 paid; 1 ann tea 2 -1"], ""),
    "a refund both ways in one log, and a return": (
        ["1 ann tea 0 1 paid; 2 ann tea 1 1; 1 ann tea 2 1 refunded; C1 ann tea 2 -1; C2 ann tea 4 -1"],
        "",
    ),
    "asking undoes nothing": (
        ["1 ann tea 0 1 return-requested; 2 bob tea 0 1 refund-failed; 3 cy tea 0 1 CancellationRequested"],
        "ann tea 1; bob tea 1; cy tea 1",
    ),
    "a till's number alone cancels a guest's last order": (
        ["7 ann tea 0 1; 7 _ oil 1 1", "7 _ _ 2 _ cancelled"],
        "ann tea 1",
    ),
    "a till's number alone cancels a customer's last order": (
        ["7 _ oil 0 1; 7 ann tea 1 1; 7 bob jam 3 1", "7 _ _ 2 _ cancelled"],
        "bob jam 1; order~7 oil 1",
    ),
    "a return takes nothing from a later sale with its number": (
        ["7 _ tea 0 1; 7 _ oil 0 1; 7 _ tea 2 -1; 7 _ tea 5 4; 7 _ rye 5 1"],
        "order~7 oil 1; order~7 rye 1; order~7 tea 4",
    ),
    "a till's number, for guests": (
        ["7 _ tea 0 1; 7 _ jam 0 1", "7 _ tea 1 2; 7 _ oil 1 1", "7 _ tea 2 3 cancelled; 7 _ rye 2 1"],
        "order~7 jam 1; order~7 oil 1; order~7 tea 1; order~7 tea 2",
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_what_stands(shop, story):
    deliveries, left = STORIES[story]
    for number, notation in enumerate(deliveries):
        take_in(shop, shop.log([ORDERS, *OTHERS, *rows(notation)], f"{number}.csv"))
    kept = [
        (user, item, int(quantity)) for user, item, quantity in map(str.split, filter(None, left.split(";")))
    ]
    assert standing(shop) == kept + SALT


def test_a_coupon_does_not_refund_its_order(shop):
    lines = [(1, "ann", item, day(0), 1, "paid", price) for item, price in [("tea", 9), ("", -2)]]
    assert take_in(shop, shop.log([(*ORDERS, "price"), *lines]))["counters"]["ignored"] == 1
    assert standing(shop) == [("ann", "tea", 1)]


def test_a_return_of_a_purchase_before_the_window_leaves_a_later_one(shop):
    shop.always.append("model.window_days=2")
    take_in(shop, shop.log([ORDERS, *rows("1 ann tea 0 1; 2 ann tea 4 2; 1 ann tea 5 -1")]))
    assert standing(shop) == [("ann", "tea", 2)]


def test_an_event_without_an_order_id_is_the_same_as_its_later_copy_with_one(shop):
    shop.run(shop.log([("ann", item, "buy", DAY) for item in ("tea", "jam")], "plain.csv"))
    report = shop.run(shop.log([ORDERS, *rows("1 ann tea 0 2; 1 ann jam 0 1")]))
    assert shop.counters(report, "plan")["events"] == 2
    assert standing(shop) == [("ann", "jam", 1), ("ann", "tea", 2)]


def listed(answer):
    return [each["item_id"] for each in answer["items"] if each["source"] != "popular"]


def test_a_days_only_order_is_cancelled_after_a_forget_and_the_live_lists_follow(shop):
    shop.always.append("model.preset=auto")
    shop.run(
        shop.log([ORDERS, *rows("1 ann tea 0 1; 2 bob tea 0 1; 2 bob jam 0 1; 3 cy oil 0 1; 4 ann jam 1 1")])
    )
    forget(shop.settings(), ["cy"])
    assert shop.run(shop.log([ORDERS, *rows("4 ann jam 1 1 cancelled")]))["generation"] == shop.live.id
    assert listed(Recommender(shop.settings()).recommend("ann", placement="buy-again")) == ["tea"]


def test_returned_goods_are_not_offered_again_and_explain_nothing(shop):
    shop.always.append("model.preset=auto")
    others = "; ".join(f"{n} u{n} {item} 0 1" for n in range(2, 6) for item in ("kettle", "tea"))
    shop.run(shop.log([ORDERS, *rows(f"1 ann kettle 0 1; 1 ann jam 0 1; {others}")]))
    assert listed(Recommender(shop.settings()).recommend("ann")) == ["tea"]
    shop.run(shop.log([ORDERS, *rows("C1 ann kettle 9 -1")], "returns.csv"))
    recommender = Recommender(shop.settings())
    assert listed(recommender.recommend("ann", placement="buy-again")) == ["jam"]
    assert listed(recommender.recommend("ann")) == []


def test_two_orders_on_one_date_both_keep_their_tea(shop):
    shop.run(
        shop.log([ORDERS, *rows("1 ann tea 0 1; 1 ann milk 0 1; 2 ann tea 0 1; 2 ann jam 0 1")]),
        "model.preset=auto",
        "model.min_shared_users=1",
    )
    together = shop.lists("bought-together")
    assert {item: {other for other, _ in together[item]} for item in together} == {
        "tea": {"milk", "jam"},
        "milk": {"tea"},
        "jam": {"tea"},
    }


@pytest.mark.parametrize("preset", ["classic", "auto"])
def test_an_uncart_and_a_dislike_count_in_a_log_as_in_a_request(shop, preset):
    others = [(f"u{n}", item, "buy", noon()) for n in range(4) for item in ("tea", "jam", "oil", "rye")]
    visit = [
        ("tea", "click"),
        ("jam", "cart"),
        ("jam", "remove_from_cart"),
        ("oil", "dislike"),
        ("urn", "dislike"),
    ]
    own = [("ann", item, behaviour, noon() + n) for n, (item, behaviour) in enumerate(visit)]
    shop.run(shop.log(others + own), f"model.preset={preset}", "model.exclude=seen")
    recommender = Recommender(shop.settings())
    sent = recommender.cart([{"item_id": item, "behaviour": behaviour} for item, behaviour in visit])
    assert recommender.history("ann") == ["tea"]
    for answer in (recommender.recommend("ann"), sent):
        assert [each["item_id"] for each in answer["items"]] == ["jam", "rye"]
    assert listed(recommender.cart([{"item_id": "jam", "behaviour": "return"}], user="u1")) == ["jam"]


@pytest.mark.parametrize(("seed", "clocks"), [(0, True), (1, False)])
def test_every_shape_of_delivery_gives_the_same_orders_and_lists(tmp_path, seed, clocks):
    orders, tables = random_orders(seed), []
    for shape in SHAPES:
        shop = Shop(tmp_path / shape, "model.preset=auto")
        for log in deliver(shop, orders, shape=shape, clocks=clocks, seed=seed):
            take_in(shop, log)
        assert standing(shop) == expected(orders), shape
        shop.run(log, force=True)
        tables.append(shop.tables())
    assert all(each == tables[0] for each in tables)
