"""The ranker's loops: finding and describing each user's candidates, and scoring them with trees."""

import numpy as np
from numba import boolean, float32, float64, int32, int64, uint8

from alsobought_mr.kernels.compiled import LINE, given, kernel, prefetch
from alsobought_mr.kernels.selection import LAST, rank_keys, select_keys, sort_key

SUMS = ("votes", "newest_votes", "unweighted_votes", "largest_vote", "list_shares", "second_hand_votes")
VOTES, NEWEST, UNWEIGHTED, LARGEST, SHARES, SECOND_HAND = range(len(SUMS))
FACTS = ("visits_ago", "days_ago", "events", "behaviour")
TRAITS = ("users", "lately", "just_now", "trend", "surge", "repeat_rate", "purchase_rate")
FEATURES = (*SUMS, "taste", *FACTS, *TRAITS, "lift", "plain_list_shares", "history_length")
TASTE, FIRST_FACT, FIRST_TRAIT = (FEATURES.index(name) for name in ("taste", FACTS[0], TRAITS[0]))
FACTORS = 4
ITEM_BYTES = len(TRAITS) + FACTORS
"""An item's row of `traits` ends with its factors of taste, which are signed bytes."""
NOT_OWN = np.array([1e9, 1e9, 0, -1], np.float32)
"""These are the facts about an item that the user never had."""
DEPTH, NODES = 4, 15
"""`tree_sums` is written for this depth."""
LATELY = FEATURES.index("lately")
DAMPING = (2 ** (-np.arange(256) / 25)).astype(np.float32)
"""This turns the byte `lately` into about one over the square root of the share that it stands for."""
BLOCK = 512
"""The trees take so many candidates at a time, whose features then stay in the processor's cache."""


@kernel(float32[:, ::1], int64, int32[::1], boolean[::1], int64, int64, int64[::1])
def _best(
    sums: np.ndarray,
    column: int,
    item: np.ndarray,
    taken: np.ndarray,
    found: int,
    best: int,
    keys: np.ndarray,
) -> int:
    """Leave the `keys` of the best items that are not taken, by one of their sums, and say how many there are."""
    held, floor = 0, sort_key(0, 0)
    for row in range(1, found + 1 if best else 0):
        keys[np.uint64(held)] = key = sort_key(sums[np.uint64(row), np.uint64(column)], item[np.uint64(row)])
        held += (key > floor) & ~taken[np.uint64(row)]
        if held == 3 * best:
            select_keys(keys, held, best)
            held, floor = best, keys[best - 1]
    if held > best:
        select_keys(keys, held, best)
    return min(held, best)


@kernel(
    *(given(int64), given(int32), given(float32), given(boolean), given(float32)),
    *(given(int64), given(int32), given(int32), given(float32), given(uint8), given(int32)),
    *(int64, int64, int64, int64, int32[::1], float32[:, ::1]),
)
def candidates(
    bounds: np.ndarray,
    own: np.ndarray,
    weights: np.ndarray,
    hidden: np.ndarray,
    facts: np.ndarray,
    start: np.ndarray,
    length: np.ndarray,
    listed: np.ndarray,
    votes: np.ndarray,
    traits: np.ndarray,
    best_sellers: np.ndarray,
    most_own: int,
    most_voted: int,
    relays: int,
    most_relayed: int,
    row_of: np.ndarray,
    sums: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """For each history in `bounds`: add up its votes, choose the candidates and describe them.

    The best new items by votes, so many as `relays`, pass their votes on to their own lists. Each item that
    is met gets a row of `sums`, counted from 1. That and `row_of` are all zeros before and after.
    Returns `size` by user, then each candidate's `number`, whether it is `personal`, and a row for each feature.
    """
    users, most = len(bounds) - 1, most_own + most_voted + most_relayed + len(best_sellers)
    size, number = np.zeros(users, np.int32), np.empty(users * most, np.int32)
    personal, features = np.empty(users * most, np.bool_), np.empty((len(FEATURES), users * most), np.float32)
    item, taken = np.empty(len(sums), np.int32), np.empty(len(sums), np.bool_)
    keys = np.empty(3 * max(most_voted, relays, most_relayed) + 1, np.int64)
    relay, relay_weight = np.empty(relays, np.int32), np.empty(relays, np.float32)
    taste, cells = np.empty(FACTORS, np.int64), sums.reshape(-1)

    def meet(other: np.uint32, found: int) -> tuple[np.uint32, int]:
        """Return an item's row, which follows those `found` so far if it has none yet, and how many there are now."""
        is_new = row_of[other] == 0
        row = np.uint32(row_of[other] + is_new * (found + 1))
        row_of[other] = row
        item[row] = other
        return row, found + is_new

    def factor(other: int, which: int) -> np.int64:
        return np.int64(np.int8(traits[np.int64(other) * ITEM_BYTES + len(TRAITS) + which]))

    def fetch(voter: int) -> None:
        for entry in range(start[voter], start[voter] + length[voter], LINE):
            prefetch(listed, entry)
            prefetch(votes, entry)

    written = 0
    for user in range(users):
        first, entries, found = written, bounds[user + 1] - bounds[user], 0
        taste[:] = 0
        for at in range(bounds[user], bounds[user + 1]):
            _, found = meet(np.uint32(own[at]), found)
            if not hidden[at] and written - first < most_own:
                number[written] = own[at]
                written += 1
            for which in range(FACTORS):
                taste[which] += factor(own[at], which)
            if weights[at]:
                fetch(own[at])
        if written == first and not most_voted:
            entries = 0

        for at in range(bounds[user], bounds[user] + entries):
            voter, weight, total = own[at], weights[at], np.float32(0)
            is_newest = np.float32(facts[at * len(FACTS)] == 0)
            begin, end = np.uint64(start[voter]), np.uint64(start[voter] + (length[voter] if weight else 0))
            for entry in range(begin, end):
                total += votes[entry] * np.float32(listed[entry] != voter)
                prefetch(row_of, listed[entry])
            for entry in range(begin, end):
                if listed[entry] != voter:
                    row, found = meet(np.uint32(listed[entry]), found)
                    vote = votes[entry]
                    sums[row, VOTES] += weight * vote
                    sums[row, NEWEST] += is_newest * vote
                    sums[row, UNWEIGHTED] += vote
                    sums[row, LARGEST] = max(sums[row, LARGEST], weight * vote)
                    sums[row, SHARES] += weight / total * vote

        taken[: entries + 1], taken[entries + 1 : found + 1] = True, False
        voted = _best(sums, VOTES, item, taken, found, most_voted, keys)
        for key in keys[:voted]:
            number[written] = LAST - (key & LAST)
            taken[row_of[number[written]]] = True
            written += 1

        before, count = found, rank_keys(keys, voted, relays, relay, relay_weight)
        for voter in relay[:count]:
            fetch(voter)
        for at in range(count):
            voter, weight = relay[at], relay_weight[at] / relay_weight[0]
            begin, end = np.uint64(start[voter]), np.uint64(start[voter] + length[voter])
            for entry in range(begin, end):
                prefetch(row_of, listed[entry])
            for entry in range(begin, end):
                if listed[entry] != voter:
                    row, found = meet(np.uint32(listed[entry]), found)
                    sums[row, SECOND_HAND] += weight * votes[entry]
        taken[before + 1 : found + 1] = False
        for key in keys[: _best(sums, SECOND_HAND, item, taken, found, most_relayed, keys)]:
            number[written] = LAST - (key & LAST)
            taken[row_of[number[written]]] = True
            written += 1

        # A history without votes gets no best-sellers, which would bury what its items borrow.
        for other in best_sellers[: len(best_sellers) * (voted > 0)]:
            if not row_of[other] or not taken[row_of[other]]:
                number[written] = other
                written += 1

        for other in number[first:written]:
            prefetch(traits, np.int64(other) * ITEM_BYTES)
        for place in range(np.uint64(first), np.uint64(written)):
            row = np.uint32(row_of[np.uint32(number[place])])
            traits_at = np.uint64(number[place]) * np.uint64(ITEM_BYTES)
            for column in range(len(SUMS)):
                features[column, place] = sums[row, column]
            liking = 0
            for which in range(FACTORS):
                liking += taste[which] * factor(number[place], which)
            features[TASTE, place] = max(liking, 0)
            is_own, at = 0 < row <= entries, bounds[user] + row - 1
            for fact in range(len(FACTS)):
                features[FIRST_FACT + fact, place] = (
                    facts[at * len(FACTS) + fact] if is_own else NOT_OWN[fact]
                )
            for trait in range(len(TRAITS)):
                features[FIRST_TRAIT + trait, place] = traits[traits_at + np.uint64(trait)]
            features[-2, place], features[-1, place], personal[place] = sums[row, SHARES], entries, row > 0
        # Sums count relative to the user's largest, so that trees from a sample also fit the whole shop.
        for column in range(TASTE + 1):
            values, largest = features[column, first:written], np.float32(1e-37)
            for value in values:
                largest = max(largest, value)
            for place in range(len(values)):
                values[place] /= largest

        for place in range(first, written):
            features[-3, place] = (features[VOTES, place] + 0.01) * DAMPING[np.uint8(features[LATELY, place])]

        size[user] = written - first
        for other in item[1 : found + 1]:
            row_of[np.uint32(other)] = 0
        for cell in range((found + 1) * len(SUMS)):  # numba is three times as slow at clearing a slice.
            cells[cell] = 0
    return size, number[:written], personal[:written], features


@kernel(float32[:, ::1], int64, int32[:, ::1], float32[:, ::1], float32[:, ::1])
def tree_sums(
    features: np.ndarray, count: int, feature: np.ndarray, threshold: np.ndarray, leaf: np.ndarray
) -> np.ndarray:
    """Add up what complete binary trees say of the first `count` candidates.

    Node n leads to node 2n + 1 if its feature is under its threshold, and else to 2n + 2. Testing every
    node, and choosing between values, takes no branches, so the processor does many candidates in one step.
    """
    total, below = np.zeros(count, np.float32), np.empty((4, BLOCK), np.float32)

    def fork(tree: int, node: int, first: int) -> tuple[np.ndarray, np.float32]:
        return features[feature[tree, node], first:], threshold[tree, node]

    for first in range(0, count, BLOCK):
        size = min(BLOCK, count - first)
        block = total[first : first + size]
        for tree in range(len(leaf)):
            # Each of the four nodes on the third level chooses among four leaves, and the root among those nodes.
            for branch in range(4):
                node, leaves = 3 + branch, leaf[tree, 4 * branch :]
                x, x_limit = fork(tree, node, first)
                y, y_limit = fork(tree, 2 * node + 1, first)
                z, z_limit = fork(tree, 2 * node + 2, first)
                a, b, c, d, chosen = leaves[0], leaves[1], leaves[2], leaves[3], below[branch]
                for at in range(size):
                    left, right = b if y[at] >= y_limit else a, d if z[at] >= z_limit else c
                    chosen[at] = right if x[at] >= x_limit else left
            x, x_limit = fork(tree, 0, first)
            y, y_limit = fork(tree, 1, first)
            z, z_limit = fork(tree, 2, first)
            for at in range(size):
                a, b, c, d = below[0, at], below[1, at], below[2, at], below[3, at]
                left, right = b if y[at] >= y_limit else a, d if z[at] >= z_limit else c
                block[at] += right if x[at] >= x_limit else left
    return total


@kernel(given(int32), given(int32), given(boolean), given(float64), int64)
def best_first(
    size: np.ndarray, number: np.ndarray, personal: np.ndarray, odds: np.ndarray, best: int
) -> tuple[np.ndarray, ...]:
    """Keep each user's best candidates. A score is the candidate's share of the user's `odds`.

    Returns `size` by user, then `number`, `score` and `personal`.
    """
    kept = np.minimum(size, np.int32(best))
    ranked, score = np.empty(kept.sum(), np.int32), np.empty(kept.sum(), np.float32)
    is_personal = np.ones(len(ranked), np.bool_)
    keys = np.empty(size.max() if len(size) else 0, np.int64)
    first = written = 0
    for count in size:
        all_odds = odds[first : first + count].sum()
        for at in range(count):
            keys[at] = sort_key(odds[first + at] / all_odds, number[first + at])
        end = written + rank_keys(keys, count, best, ranked[written:], score[written:])
        for at in range(first, first + count):
            if not personal[at]:
                for place in range(written, end):
                    is_personal[place] &= ranked[place] != number[at]
        first, written = first + count, end
    return kept, ranked, score, is_personal
