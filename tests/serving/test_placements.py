"""Each placement beside an answer that is worked out from the log, and the rule of evidence on every route."""

import itertools
import json
import random
from collections import Counter, defaultdict

import pytest
from serving_kit import ids, serving
from shops import Shop, noon

from alsobought import Recommender
from alsobought.core.errors import Refusal

HOUR = 3_600


def auto(folder, *settings):
    return Shop(folder, "model.preset=auto", *settings)


def visits(seed):
    """Return visits as (user, behaviour, items, time). They are hours apart, and most items are rare."""
    rng = random.Random(seed)
    return [
        (
            f"u{rng.randrange(40)}",
            rng.choice(["click", "buy"]),
            {f"i{int(150 * rng.random() ** 3)}" for _ in range(rng.randint(1, 5))},
            noon() - 2 * HOUR * number,
        )
        for number in range(150)
    ]


def rows(visits):
    return [
        (user, item, act, time + at)
        for user, act, items, time in visits
        for at, item in enumerate(sorted(items))
    ]


def users_by_pair(groups):
    found = defaultdict(set)
    for user, items in groups:
        for pair in itertools.permutations(items, 2):
            found[pair].add(user)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_lists_rest_on_several_customers_and_on_the_right_events(tmp_path, seed):
    shop, log = auto(tmp_path), visits(seed)
    shop.run(shop.log(rows(log)))
    reader, histories, bought = Recommender(shop.settings()), defaultdict(set), defaultdict(set)
    for user, act, items, _ in log:
        histories[user] |= items
        bought[user] |= items if act == "buy" else set()
    users = Counter(item for items in histories.values() for item in items)
    evidence = {
        "similar": users_by_pair(histories.items()),
        "bought-together": users_by_pair((user, items) for user, act, items, _ in log if act == "buy"),
        "also-viewed": users_by_pair((user, items) for user, act, items, _ in log if act == "click"),
    }
    assert 1 in users.values()
    for item in users:
        backed = {
            name: {b for (a, b), who in pairs.items() if a == item and len(who) > 1}
            for name, pairs in evidence.items()
        }
        for placement, expected in backed.items():
            listed = ids(reader.similar(item, 1000, placement=placement), "cf")
            assert set(listed) <= expected
            assert len(listed) >= min(len(expected), 20)
        assert (
            set(ids(reader.cart([item], 1000, placement="bought-together"), "cf"))
            <= backed["bought-together"]
        )
        if users[item] < 3:
            for visit in ([item], [{"item_id": item, "behaviour": "click"}]):
                for options in ({"n": 1000}, {"candidates": list(users)}):
                    assert set(ids(reader.cart(visit, **options), "cf")) <= backed["similar"] | {item}
    for user, own in bought.items():
        assert set(ids(reader.recommend(user, 1000, placement="buy-again"))) == own
        assert not own & set(ids(reader.recommend(user, 1000)))
    assert {each["item_id"]: each["score"] for each in reader.popular(1000)["items"]} == users


def test_a_catalogue_does_not_give_away_the_basket_of_an_only_buyer(tmp_path):
    (file := tmp_path / "c.csv").write_text(
        "id,name\nmug,Red china mug\ncup,Blue china mug\nnew,Green china mug\ntea,Tea\nsecret,Ointment\n"
    )
    shop = auto(tmp_path, f"catalogue.path={file}")
    orders = [("only", "mug"), ("only", "secret"), *itertools.product("abc", ["cup", "tea"])]
    shop.run(shop.log([(*order, "buy", noon()) for order in orders]))
    reader = Recommender(shop.settings())
    for item in ("mug", "new"):
        answers = [
            reader.similar(item, placement=each) for each in ("similar", "bought-together", "also-viewed")
        ]
        for answer in [*answers, reader.cart([item]), reader.cart([item], placement="bought-together")]:
            assert "secret" not in ids(answer, "cf") + ids(answer, "content")
        assert "tea" in ids(answers[1], "content")
    assert "new" in ids(reader.similar("cup"), "content")
    assert reader.cart(["new"], 1, explain=True)["items"][0]["because"] == "new"
    scores = [each["score"] for each in reader.cart(["cup"])["items"]]
    assert scores == sorted(scores, reverse=True)


def test_one_faint_namesake_does_not_displace_what_every_buyer_chose(tmp_path):
    (file := tmp_path / "c.csv").write_text(
        "id,name,category\ndripper,Dripper,Brewers\npot,Pot,Brewers\npapers,Paper filters,Filters\n"
    )
    shop = auto(tmp_path, f"catalogue.path={file}")
    shop.run(shop.log([(f"u{n}", item, "buy", noon()) for n in range(25) for item in ("dripper", "papers")]))
    reader = Recommender(shop.settings())
    assert ids(reader.similar("dripper")) == ["papers", "pot"]
    assert ids(reader.similar("pot"), "content") == ["dripper", "papers"]


def test_an_order_id_joins_purchases_that_are_hours_apart(tmp_path):
    lines = [
        (user, item, "buy", noon() - hours * HOUR, f"{user}-{order}")
        for user in "ab"
        for item, hours, order in (("tea", 5, 1), ("milk", 0, 1), ("soap", 0, 2))
    ]
    shop = auto(tmp_path)
    shop.run(shop.log([("user_id", "item_id", "event", "time", "order_id"), *lines]))
    assert ids(Recommender(shop.settings()).similar("milk", placement="bought-together"), "cf") == ["tea"]


def test_nothing_is_trending_without_an_earlier_period(tmp_path):
    shop = auto(tmp_path)
    shop.run("u1:A,B; u2:A,B")
    assert shop.table("trending").is_empty()
    assert ids(Recommender(shop.settings()).popular(placement="trending"), "popular") == ["A", "B"]


def test_trending_is_what_rises_and_not_what_sells_most(tmp_path):
    steady = [
        (f"u{day}-{n}", "bread", "buy", noon() - 24 * HOUR * day) for day in range(28) for n in range(10)
    ]
    shop = auto(tmp_path)
    shop.run(shop.log(steady + [(f"v{n}", "sledge", "buy", noon()) for n in range(30)]))
    reader = Recommender(shop.settings())
    assert (ids(reader.popular(1)), ids(reader.popular(1, placement="trending"))) == (["bread"], ["sledge"])


def test_a_log_too_small_for_any_pair_runs_and_says_why(tmp_path):
    done = (shop := auto(tmp_path)).cli(
        "run", shop.log([("u", "A", "buy", noon()), ("u", "B", "buy", noon())])
    )
    assert (done.returncode, "model.min_shared_users=2" in done.stderr) == (0, True)
    assert ids(Recommender(shop.settings()).similar("A"), "popular") == ["B"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = auto(tmp_path_factory.mktemp("shop"))
    shop.run(shop.log(rows(visits(9))))
    return shop


def test_pages_join_up_and_stay_personal(shop):
    reader = Recommender(shop.settings())
    for ask, about in ((reader.recommend, "u1"), (reader.similar, "i0"), (reader.cart, ["i0", "i1"])):
        pages = [each for offset in range(0, 70, 7) for each in ask(about, 7, offset=offset)["items"]]
        assert pages == ask(about, 70)["items"]
    scores = [each["score"] for each in reader.recommend("u1", 25)["items"]]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > 0


def test_the_latest_events_count_at_once(shop):
    reader = Recommender(shop.settings())
    first, *_, last = ids(reader.recommend("u1", 25))
    assert reader.cart(user="u1") == reader.recommend("u1")
    assert ids(reader.cart(user="u1", placement="bought-together"), "cf") == []
    assert first not in ids(reader.cart([first], 1000, user="u1"))
    assert last in ids(reader.cart([{"item_id": last, "behaviour": "click"}], user="u1"))
    assert last not in ids(reader.cart([{"item_id": last, "behaviour": "cart"}], 1000, user="u1"))
    own = ids(reader.recommend("u1", 100, placement="buy-again"))
    assert not set(own) & set(ids(reader.cart([last], 1000, user="u1")))
    assert ids(reader.cart(own[:1], 100, user="u1", placement="buy-again")) == own[1:]


def test_candidates_are_ordered_and_none_is_lost(shop):
    reader = Recommender(shop.settings())
    best = ids(reader.recommend("u1", 20))
    assert ids(reader.cart(user="u1", candidates=["z", *best[::-1], "a"])) == [*best, "z", "a"]
    assert ids(reader.cart(candidates=["z", "i0", "a"])) == ["z", "i0", "a"]
    again = reader.cart(
        ["i0"], user="u1", candidates=[f"i{n}" for n in range(150)], placement="buy-again", explain=True
    )
    assert ids(again, "cf") and not any("because" in each for each in again["items"])


def test_the_api_and_the_commands_answer_as_python_does(shop):
    reader, viewed = Recommender(shop.settings()), {"item_id": "i2", "behaviour": "click"}
    expected = reader.cart([viewed, "i1"], user="u1", offset=2, pin=["i7"])
    with serving(shop) as client:
        body = {"user": "u1", "items": [viewed, "i1"], "pin": ["i7"]}
        assert client.post("/api/recommend?offset=2", json=body).json() == expected
        assert client.get("/api/recommend/i0?placement=also-viewed").json() == reader.similar(
            "i0", placement="also-viewed"
        )
        for query, named in (
            ("placment=x", "placment"),
            ("placement=x", "'x'"),
            ("placement=trending", "trending"),
        ):
            refused = client.get(f"/api/recommend/i0?{query}")
            assert (refused.status_code, named in refused.text) == (422, True)
    done = shop.cli("cart", "i1", "--viewed", "i2", "--user", "u1", "--offset", 2, "--pin", "i7", "--json")
    assert json.loads(done.stdout) == expected


def test_the_likeliest_buyers_are_those_whose_own_lists_score_the_item_highest(shop):
    reader = Recommender(shop.settings())
    lists = {f"u{n}": reader.recommend(f"u{n}", 1000)["items"] for n in range(40)}
    scores = {
        user: each["score"] for user, items in lists.items() for each in items if each["item_id"] == "i3"
    }
    buyers = [json.loads(line) for line in shop.cli("buyers", "i3").stdout.splitlines()]
    expected = {user: score for user, score in scores.items() if score}
    assert {each["user_id"]: each["score"] for each in buyers} == pytest.approx(expected, rel=1e-4)
    assert [each["score"] for each in buyers] == sorted((each["score"] for each in buyers), reverse=True)


def test_a_placement_that_was_not_built_is_refused(tmp_path):
    (shop := Shop(tmp_path)).run("u1:A,B")
    with pytest.raises(Refusal, match=r"model\.placements"):
        Recommender(shop.settings()).similar("A", placement="bought-together")


def test_an_item_that_nobody_has_bought_does_not_outvote_the_rest_of_a_cart(tmp_path):
    names = {"new": "green tea", "sencha": "green tea", "pot": "teapot", "cup": "mug", "lid": "cover"}
    (file := tmp_path / "catalogue.csv").write_text(
        "id,name\n" + "".join(f"{id},{name}\n" for id, name in names.items())
    )
    shop = auto(tmp_path, f"catalogue.path={file}")
    orders = [(f"u{n}", "buy", {"pot", "cup", "lid"}, noon()) for n in range(10)]
    shop.run(shop.log(rows([*orders, ("ann", "buy", {"sencha"}, noon())])))
    answer = Recommender(shop.settings()).cart(["new", "pot", "cup"], 2, placement="bought-together")
    assert ids(answer) == ["lid", "sencha"]
