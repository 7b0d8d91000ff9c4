"""Under the default preset, no route shows which items went with an item that has one buyer."""

import random

import pytest
from shops import Shop, noon, random_rows

from alsobought import Recommender

ITEMS = [f"i{number}" for number in range(25)]


def everything_about_rare(recommender):
    """Return where each answer has the item `rare`, unless that is as a best-seller or as a mere candidate."""
    answers = {
        ("rare", "page"): recommender.similar("rare", 100),
        ("rare", "cart"): recommender.cart(["rare"], 100),
    }
    for item in ITEMS:
        for placement in ("similar", "bought-together", "also-viewed"):
            answers[item, placement] = recommender.similar(item, 100, placement=placement)
        answers[item, "cart"] = recommender.cart([item], 100)
        answers[item, "together"] = recommender.cart([item], 100, placement="bought-together")
        answers[item, "candidates"] = recommender.cart([item], candidates=["unknown", "rare", "unheard-of"])
    answers |= {(f"u{user}", "for-you"): recommender.recommend(f"u{user}", 100) for user in range(60)}
    return {
        question: [
            (entry["item_id"], entry["source"], entry["score"] if entry["source"] == "cf" else None)
            for entry in answer["items"]
            if question[1] == "candidates"
            or (entry["source"] == "cf" and "rare" in (question[0], entry["item_id"]))
        ]
        for question, answer in answers.items()
    }


@pytest.mark.parametrize(("seed", "algorithm"), [(0, "item"), (1, "item"), (2, "user")])
def test_no_route_shows_what_a_lone_buyer_bought(tmp_path, seed, algorithm):
    rows, rng, seen = random_rows(seed, items=25, days=3), random.Random(seed), []
    for number in range(2):
        shop = Shop(tmp_path / str(number), "model.preset=auto", f"model.algorithm={algorithm}")
        basket = [
            ("loner", item, act, noon())
            for item in ["rare", *rng.sample(ITEMS, 3)]
            for act in ("click", "buy")
        ]
        shop.run(shop.log(rows + basket))
        seen.append(everything_about_rare(Recommender(shop.settings())))
    assert seen[0] == seen[1]
    assert not any(found for (_, route), found in seen[0].items() if route != "candidates")
