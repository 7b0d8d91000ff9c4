"""The sums of votes are the same in an array of all items as in the hash table that a large shop gets."""

from collections import Counter

import numpy as np
import pytest

from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists


@pytest.mark.parametrize("items", [3_000, 1_000_001, 5_000_000])
def test_the_best_items_are_those_of_a_plain_count(items):
    """Votes are whole numbers, so that sums are exact and often equal. One user has too many for a hash table."""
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
