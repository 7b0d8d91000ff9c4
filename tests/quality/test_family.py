"""The weighted model against a brute-force reading of its definition."""

import math
import random
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from shops import Shop, noon, random_rows
from textbook import assert_best, newest

from alsobought import Recommender
from alsobought_mr.kernels.pairs import SHOWN

STRENGTHS = ["click", "fav", "cart", "buy"]
WEIGHTS = st.fixed_dictionaries(
    {
        "similarity": st.sampled_from(["cosine", "jaccard", "llr", "bm25"]),
        "max_items_per_user": st.sampled_from([0, 6]),
        "click_weight": st.sampled_from([0.3, 1]),
        "cart_weight": st.sampled_from([0.8, 2]),
        "half_life_days": st.sampled_from([0, 1.5]),
        "length_penalty": st.sampled_from([0, 0.5]),
        "other_visit_weight": st.sampled_from([0, 0.5, 1]),
        "backward_weight": st.sampled_from([0, 0.3]),
        "distance_decay": st.sampled_from([0, 1]),
        "shrinkage": st.sampled_from([0, 2]),
        "popularity_boost": st.sampled_from([0, 0.4]),
        "voter_boost": st.sampled_from([-0.2, 0.3]),
        "trend_boost": st.sampled_from([0, 0.5]),
        "vote_power": st.sampled_from([0.7, 1]),
        "voter_decay": st.sampled_from([0, 1.2]),
    }
).map(lambda model: ["model.min_similarity=0", *(f"model.{key}={value}" for key, value in model.items())])


def measure(name, both, mine, theirs, users, mean):
    if name == "cosine":
        return both / math.sqrt(mine * theirs)
    if name == "jaccard":
        return both / (mine + theirs - both)
    if name == "bm25":
        return both * math.prod(2.2 / (1 + 1.2 * (0.25 + 0.75 * size / mean)) for size in (mine, theirs))
    if both * users <= mine * theirs:
        return 0
    table = [[both, mine - both], [theirs - both, users - mine - theirs + both]]
    return 1 - 1 / (1 + chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic)


def brute_force(rows, model):
    """Scores and votes by item and neighbour, and voters' weights by user and item."""
    latest, strongest = defaultdict(dict), defaultdict(int)
    for user, item, behaviour, time in rows:
        latest[user][item] = max(time, latest[user].get(item, 0))
        strongest[user, item] = max(strongest[user, item], STRENGTHS.index(behaviour))
    kept = {u: {i: t[i] for i in newest(t, model["max_items_per_user"])} for u, t in latest.items()}
    size, now = Counter(item for items in kept.values() for item in items), max(row[3] for row in rows)

    def fresh(time, days):
        return (1 + (now - time) / 86_400 / days * (2**0.5 - 1)) ** -2 if days else 1

    count, weight, recent, voters = Counter(), Counter(), Counter(), {}
    for user, times in kept.items():
        ago = {item: len({t for t in times.values() if t > time}) for item, time in times.items()}
        strength = {item: model[f"{STRENGTHS[strongest[user, item]]}_weight"] for item in times}
        voters[user] = {
            i: strength[i] / max(strength.values()) / (1 + ago[i]) ** model["voter_decay"] for i in times
        }
        recent.update({item: fresh(time, model["trend_days"]) for item, time in times.items()})
        for a, b in permutations(times, 2):
            w = strength[b] * fresh(times[b], model["half_life_days"]) / len(times) ** model["length_penalty"]
            if apart := ago[a] - ago[b]:
                w *= model["other_visit_weight"] / abs(apart) ** model["distance_decay"]
                w *= model["backward_weight"] if apart < 0 else 1
            if model["similarity"] == "bm25":
                w *= math.log(len(size) / (1 + len(times))) ** 2
            count[a, b] += 1
            weight[a, b] += w

    scores, votes = defaultdict(dict), defaultdict(dict)
    for (a, b), both in count.items():
        plain = measure(model["similarity"], both, size[a], size[b], len(kept), size.total() / len(size))
        if score := plain * weight[a, b] / (both + model["shrinkage"]):
            trend = (recent[b] * size.total() / recent.total() + 10) / (size[b] + 10)
            boost = size[b] ** model["popularity_boost"] * size[a] ** model["voter_boost"]
            scores[a][b] = score
            votes[a][b] = (score * boost * trend ** model["trend_boost"]) ** model["vote_power"]
    return scores, votes, voters, latest


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), weights=WEIGHTS)
def test_results_equal_the_definition(tmp_path_factory, seed, weights):
    shop, rows = Shop(tmp_path_factory.mktemp("shop")), random_rows(seed, items=25, days=3)
    shop.run(shop.log(rows), *weights)
    scores, votes, voters, seen = brute_force(rows, vars(shop.live.manifest.model))
    # A pair's weight is rounded up to a whole 1 / UNIT, which shows in the fifth digit of the faintest.
    assert_best(shop.lists("neighbours"), scores, 100, rel=1e-4)
    totals = defaultdict(Counter)
    for user, items in voters.items():
        for item, weight in items.items():
            totals[user].update({b: weight * vote for b, vote in votes[item].items() if b not in seen[user]})
    assert_best(shop.lists("recommendations"), totals, 10, rel=1e-4)


def test_the_log_likelihood_ratio_needs_no_weights(shop):
    rows = random_rows(2, items=25)
    shop.run(shop.log(rows), "model.similarity=llr", "model.min_similarity=0")
    assert_best(shop.lists("neighbours"), brute_force(rows, vars(shop.live.manifest.model))[0], 100)


def test_a_list_keeps_the_best_by_score_and_fills_up_by_vote(shop):
    rows, length = random_rows(3, count=4000, users=100, items=250, days=3), SHOWN + 5
    settings = ["model.preset=auto", f"model.neighbours={length}", "model.half_life_days=1"]
    shop.run(shop.log(rows), *settings, "model.min_shared_users=1")
    scores, votes, *_ = brute_force(rows, vars(shop.live.manifest.model))
    lists = shop.lists("neighbours")
    for item in (f"i{number}" for number in range(10)):
        shown = sorted(scores[item], key=scores[item].get, reverse=True)[:SHOWN]
        voted = sorted(votes[item].keys() - shown, key=votes[item].get, reverse=True)[: length - SHOWN]
        assert [other for other, _ in lists[item]] == sorted(
            shown + voted, key=scores[item].get, reverse=True
        )


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), weights=WEIGHTS, shards=st.integers(1, 20))
def test_shards_and_line_order_change_no_bit(tmp_path_factory, seed, weights, shards):
    plain, other = (Shop(tmp_path_factory.mktemp("shop"), *weights) for _ in range(2))
    rows = random_rows(seed, days=3)
    plain.run(plain.log(rows))
    random.Random(seed).shuffle(rows)
    other.run(other.log(rows), f"resources.shards={shards}")
    assert other.tables() == plain.tables()


@pytest.mark.parametrize(("behaviour", "gap"), [("click", 1), ("buy", 86_400)])
def test_a_cart_equals_the_batch_result_for_the_same_history(shop, behaviour, gap):
    cart = ["i7", "i2", "i30", "i11", "i4"]
    own = [("me", item, behaviour, noon() - gap * ago) for ago, item in enumerate(reversed(cart))]
    shop.run(shop.log(random_rows(4, days=3) + own), "model.preset=auto", "model.max_items_per_user=4")
    recommender = Recommender(shop.settings())
    events = [{"item_id": item, "behaviour": behaviour} for item in cart]
    assert recommender.cart(events) == recommender.recommend("me")
    assert recommender.cart(cart) != recommender.cart(cart[::-1])


def test_clicks_alone_are_enough_for_the_default_preset(shop):
    shop.run("u1:A,B; u2:A; u3:A,B", "model.preset=auto")
    assert {item for item, _ in shop.lists("recommendations")["u2"]} == {"A", "B"}


def test_extreme_weights_give_finite_lists_without_repeats(shop):
    extremes = [
        "half_life_days=1e-9",
        "click_weight=1e-30",
        "vote_power=2",
        "voter_decay=4",
        "voter_boost=-1",
    ]
    shop.run(shop.log(random_rows(5, days=3)), "model.preset=auto", *(f"model.{each}" for each in extremes))
    table = shop.table("recommendations")
    assert np.isfinite(table["score"].to_numpy()).all() and (table["score"] > 0).all()
    assert not table.select("user_id", "item_id").is_duplicated().any()
