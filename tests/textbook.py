"""The classic model by brute force, straight from its definition, in exact arithmetic where ties matter."""

import math
from collections import Counter, defaultdict
from itertools import permutations

import pytest


def newest(times, cap):
    ordered = sorted(sorted(times), key=times.get, reverse=True)
    return ordered[:cap] if cap else ordered


def similarities(groups, measure, least):
    """{a: {b: (score, co-occurrence)}}"""
    size = Counter(member for group in groups for member in group)
    found = defaultdict(dict)
    for (a, b), both in Counter(pair for group in groups for pair in permutations(group, 2)).items():
        score = both / (math.sqrt(size[a] * size[b]) if measure == "cosine" else size[a] + size[b] - both)
        if score >= least:
            found[a][b] = (score, both)
    return found


def assert_best(listed, scores, length, rel=1e-5):
    """`listed` must be a best `length` of `scores`, with equal scores in any order."""
    assert set(listed) == {key for key, row in scores.items() if row}
    for key, row in listed.items():
        assert len(dict(row)) == len(row)
        assert [score for _, score in row] == pytest.approx(
            sorted(scores[key].values())[::-1][:length], rel=rel
        )
        assert [score for _, score in row] == pytest.approx([scores[key][other] for other, _ in row], rel=rel)


def assert_classic(shop, rows, *overrides):
    model = {
        "algorithm": "item",
        "similarity": "cosine",
        "max_items_per_user": 50,
        "max_users_per_item": 1000,
        "neighbours": 100,
        "top_n": 10,
        "min_similarity": 0.05,
        "exclude": "seen",
    }
    for key, value in (override.removeprefix("model.").split("=", 1) for override in overrides):
        if key in model:
            model[key] = type(model[key])(value)

    latest, bought = defaultdict(dict), defaultdict(set)
    for user, item, behaviour, time in rows:
        latest[user][item] = max(time, latest[user].get(item, 0))
        if behaviour == "buy":
            bought[user].add(item)
    kept = {user: newest(times, model["max_items_per_user"]) for user, times in latest.items()}
    assert dict(shop.table("popularity").rows()) == Counter(
        item for items in latest.values() for item in items
    )

    def check(table, groups):
        true = similarities(groups, model["similarity"], model["min_similarity"])
        scores = {a: {b: score for b, (score, _) in row.items()} for a, row in true.items()}
        assert_best(shop.lists(table), scores, model["neighbours"])
        assert all(true[a][b][1] == both for a, _, b, _, both in shop.table(table).rows())
        return shop.lists(table)

    neighbours = check("neighbours", list(kept.values()))
    if model["algorithm"] == "item":
        votes = {
            user: [vote for item in items for vote in neighbours.get(item, [])]
            for user, items in kept.items()
        }
    else:
        audiences = defaultdict(dict)
        for user, items in kept.items():
            for item in items:
                audiences[item][user] = latest[user][item]
        alike = check("user-neighbours", [newest(t, model["max_users_per_item"]) for t in audiences.values()])
        votes = {
            user: [(item, s) for other, s in alike.get(user, []) for item in kept[other]] for user in kept
        }

    hidden = {"seen": latest, "bought": bought, "none": defaultdict(set)}[model["exclude"]]
    totals = defaultdict(Counter)
    for user, cast in votes.items():
        for item, score in cast:
            if item not in hidden[user]:
                totals[user][item] += score
    assert_best(shop.lists("recommendations"), totals, model["top_n"])
