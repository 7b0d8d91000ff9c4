"""The sums of votes are those of a plain count."""

from collections import Counter

import numpy as np
import pytest

from alsobought_mr.model.scorer import Hidden, Tally, Voters, best_items
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists


@pytest.mark.parametrize("items", [3_000, 5_000_000])
def test_the_best_items_are_those_of_a_plain_count(items):
    """Votes are whole numbers, so that sums are exact and often equal. One user meets every item."""
    rng = np.random.default_rng(items)
    pool = rng.choice(items, 3_000, replace=False).astype(np.int32)

    def some(sizes, among):
        return np.concatenate([rng.choice(among, size, replace=False) for size in sizes]).astype(np.int32)

    size = rng.integers(0, 300, 1_500).astype(np.int32)
    votes = rng.integers(1, 4, size.sum()).astype(np.float32)
    lists = Lists(start=arrays.offsets(size)[:-1], size=size, number=some(size, pool), score=votes)
    voter_counts, hidden_counts = [5, 0, 1, 1_500, 40, 0, 3], [0, 9, 2_900, 50, 50, 0, 7]
    weights = rng.integers(1, 3, sum(voter_counts)).astype(np.float32)
    voters = Voters(arrays.offsets(voter_counts), some(voter_counts, len(size)), weights, lists)
    hidden = Hidden(arrays.offsets(hidden_counts), some(hidden_counts, pool))

    expected = []
    for user in range(1, len(voter_counts)):
        totals = Counter()
        for at in range(*voters.bounds[user : user + 2]):
            for item, vote in zip(*lists.rows(voters.number[at : at + 1]).values(), strict=True):
                totals[item] += float(weights[at] * vote)
        for item in hidden.number[slice(*hidden.bounds[user : user + 2])]:
            del totals[item]
        expected += sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
    best = best_items(voters, hidden, users=slice(1, len(voter_counts)), length=10, items=items)
    assert list(zip(best["number"], best["score"], strict=True)) == expected


def test_a_tally_has_every_item_but_no_vote_for_itself():
    number, vote = np.array([0, 1, 2, 1, 0, 3], np.int32), np.array([9, 1, 2, 9, 4, -1], np.float32)
    lists = Lists(start=np.array([0, 3]), size=np.array([3, 3], np.int32), number=number, vote=vote)
    bounds, own = np.array([0, 2, 2, 3]), np.array([0, 1, 1], np.int32)
    voters = Voters(bounds, own, np.array([1, 2, 1], np.float32), lists)
    tally = Tally(voters, Hidden(bounds, own), length=5, items=5)
    assert [each.tolist() for each in tally.best.values()] == [[1, 0, 1], [2, 0], [2, 4]]
    asked = np.array([4, 3, 2, 1, 0, 2, 1, 0], np.int32)
    assert tally.of(np.array([0, 5, 6, 8]), asked).tolist() == [0, -2, 2, 1, 8, 0, 0, 4]
