"""The ranker's loops. Each takes the lists of some users, which lie end to end between `bounds`."""

import numba
import numpy as np
from numba import boolean, float32, float64, int8, int32, int64

from alsobought_mr.kernels.compiled import AHEAD, LINE, given, kernel, prefetch
from alsobought_mr.kernels.places import FIRST_STAMP, bits_for, may_hold, next_stamp, place_of
from alsobought_mr.kernels.selection import rank_keys, sort_key
from alsobought_mr.records.arrays import END

SUMS = ("weighted", "newest", "unweighted", "largest", "shares")
WEIGHTED, NEWEST, UNWEIGHTED, LARGEST, SHARES = range(len(SUMS))
DEPTH, NODES = 4, 15
"""`tree_sums` is written for this depth."""
BLOCK = 512
"""The trees take so many candidates at a time, whose features then stay in the processor's cache."""
VECTORS = numba.types.Array(int8, 2, "A", readonly=True)


@kernel(given(int64), given(int32), given(boolean), int64, given(int32), given(int32))
def union(
    bounds: np.ndarray, own: np.ndarray, wanted: np.ndarray, most: int, sizes: np.ndarray, offered: np.ndarray
) -> tuple[np.ndarray, ...]:
    """List at `most` so many of each user's `wanted` own items, and then each new item that is `offered` to them.

    `sizes` and `offered` have one source after another. Returns `bounds`, and each item's `number` and its
    position in `own`, or END.
    """
    sizes = sizes.reshape(-1, len(bounds) - 1)
    cursors = np.cumsum(sizes.sum(axis=1)) - sizes.sum(axis=1)
    met = np.diff(bounds) + sizes.sum(axis=0)
    index, stamp = np.zeros(1 << bits_for(met.max() if len(met) else 0), np.uint32), FIRST_STAMP
    held, ends, written = np.empty(met.sum() + 1, np.int32), np.zeros(len(bounds), np.int64), 0
    number, entry = np.empty(len(held), np.int32), np.full(len(held), END)
    for user in range(len(bounds) - 1):
        bits, count = bits_for(met[user]), np.uint64(0)
        for at in range(bounds[user], bounds[user + 1]):
            count += np.uint64(place_of(own[at], held, count, index, stamp, bits) == count)
            if wanted[at] and written - ends[user] < most:
                number[written], entry[written] = own[at], at
                written += 1
        for source in range(len(sizes)):
            for item in offered[cursors[source] : cursors[source] + sizes[source, user]]:
                is_new = place_of(item, held, count, index, stamp, bits) == count
                number[np.uint64(written)] = item
                count, written = count + np.uint64(is_new), written + is_new
            cursors[source] += sizes[source, user]
        ends[user + 1], stamp = written, next_stamp(index, stamp, count)
    return ends, number[:written], entry[:written]


@kernel(given(int32), given(int32), given(float32), int64)
def heads(size: np.ndarray, number: np.ndarray, score: np.ndarray, length: int) -> tuple[np.ndarray, ...]:
    """Return the `bounds` and `number`s of the lists' first entries, and their scores relative to the best."""
    bounds, first = np.zeros(len(size) + 1, np.int64), 0
    kept, weight = np.empty_like(number), np.empty_like(score)
    for user, count in enumerate(size):
        bounds[user + 1] = bounds[user] + min(count, length)
        for at in range(min(count, length)):
            kept[bounds[user] + at] = number[first + at]
            weight[bounds[user] + at] = score[first + at] / score[first]
        first += count
    return bounds, kept[: bounds[-1]], weight[: bounds[-1]]


@kernel(
    *(given(int64), given(int32)),
    *(given(int64), given(int32), given(float32), given(boolean)),
    *(given(int64), given(int32), given(int32), given(float32)),
)
def vote_sums(
    bounds: np.ndarray,
    candidates: np.ndarray,
    voter_bounds: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
    is_newest: np.ndarray,
    start: np.ndarray,
    length: np.ndarray,
    listed: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    """Add up what each user's voters give to that user's candidates, in a row for each of SUMS.

    A user's candidates are distinct. A voter's vote for itself, which would lead its list, does not count.
    """
    sums, longest = np.empty((len(SUMS), len(candidates)), np.float32), 0
    for voter in voters:
        longest = max(longest, length[voter])
    likely = np.empty(longest + 1, np.uint64)
    most = np.diff(bounds).max() if len(bounds) > 1 else 0
    bits, stamp = bits_for(most), FIRST_STAMP
    index, held = np.zeros(1 << bits, np.uint32), np.empty(most + 1, np.int32)
    own = np.zeros((most + 1, len(SUMS)), np.float32)
    for user in range(len(bounds) - 1):
        first, count = np.uint64(bounds[user]), np.uint64(bounds[user + 1] - bounds[user])
        for place in range(count):
            place_of(candidates[first + place], held, place, index, stamp, bits)
        for at in range(voter_bounds[user], voter_bounds[user + 1] * (count > 0)):
            voter, weight, total, hits = voters[at], weights[at], np.float32(0), np.uint64(0)
            soon, later = voters[min(at + 2, len(voters) - 1)], voters[min(at + AHEAD, len(voters) - 1)]
            prefetch(start, later)
            prefetch(length, later)
            for line in range(start[soon], start[soon] + length[soon] + LINE - 1, LINE):
                prefetch(listed, line)
                prefetch(votes, line)
            size = length[voter] * (weight > 0)
            itself = size > 0 and listed[start[voter]] == voter
            entries = range(np.uint64(start[voter] + itself), np.uint64(start[voter] + size))
            for entry in entries:
                likely[hits] = entry  # Noting every entry spares a branch that is hard to guess.
                hits += may_hold(listed[entry], index, stamp, bits)
            for entry in entries:
                total += votes[entry]
            newest, share = np.float32(is_newest[at]), weight / total
            for hit in range(hits):
                vote = votes[likely[hit]]
                place = place_of(listed[likely[hit]], held, count, index, stamp, bits)
                own[place, WEIGHTED] += weight * vote
                own[place, NEWEST] += newest * vote
                own[place, UNWEIGHTED] += vote
                own[place, LARGEST] = max(own[place, LARGEST], weight * vote)
                own[place, SHARES] += share * vote
        for row in range(len(SUMS)):
            for place in range(count):
                sums[row, first + place], own[place, row] = own[place, row], 0
            own[count, row] = 0  # All other items went there.
        stamp = next_stamp(index, stamp, count)
    return sums


@kernel(given(int64), VECTORS, given(int64), VECTORS)
def matches(own_bounds: np.ndarray, own: np.ndarray, bounds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return each vector's dot product with the sum of its user's `own`, or 0 if that is more."""
    match, profile = np.empty(len(vectors), np.float32), np.empty(own.shape[1], np.int64)
    for user in range(len(bounds) - 1):
        for axis in range(len(profile)):
            profile[axis] = own[own_bounds[user] : own_bounds[user + 1], axis].sum()
        for at in range(np.uint64(bounds[user]), np.uint64(bounds[user + 1])):
            product = 0
            for axis in range(len(profile)):
                product += profile[axis] * vectors[at, axis]
            match[at] = max(product, 0)
    return match


@kernel(given(int64), given(int32), given(float32), given(int64), given(int32))
def shares(
    own_bounds: np.ndarray, own: np.ndarray, weights: np.ndarray, bounds: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return for each of the `codes` the share of its user's `weights` whose `own` code is the same."""
    found, by_code = np.zeros(len(codes), np.float32), np.zeros(own.max() + 1 if len(own) else 0, np.float32)
    for user in range(len(bounds) - 1):
        entries, total = range(own_bounds[user], own_bounds[user + 1]), np.float32(1e-9)
        for at in entries:
            by_code[own[at]] += weights[at]
            total += weights[at]
        for at in range(bounds[user], bounds[user + 1]):
            found[at] = by_code[codes[at]] / total if codes[at] < len(by_code) else 0
        for at in entries:
            by_code[own[at]] = 0
    return found


@kernel(given(int64), float32[:, ::1], given(boolean))
def make_relative(bounds: np.ndarray, matrix: np.ndarray, marked: np.ndarray) -> None:
    """Divide the values in the `marked` rows, which are not negative, by their user's largest."""
    for row in np.flatnonzero(marked):
        values = matrix[row]
        as_bits = values.view(np.int32)  # These order as the floats do, and many are compared in one step.
        for user in range(len(bounds) - 1):
            own = range(np.uint64(bounds[user]), np.uint64(bounds[user + 1]))
            bits = np.float32(1e-37).view(np.int32)
            for at in own:
                bits = max(bits, as_bits[at])
            largest = np.int32(bits).view(np.float32)
            for at in own:
                values[at] /= largest


@kernel(float32[:, ::1], given(float32), int32[:, ::1], float32[:, ::1], float32[:, ::1])
def tree_sums(
    features: np.ndarray, blend: np.ndarray, split: np.ndarray, threshold: np.ndarray, leaf: np.ndarray
) -> np.ndarray:
    """Add up what a blend and complete binary trees say of candidates, each of which has a column of `features`.

    The blend weighs x / (1 + x) of each feature x, so that no large value decides alone.
    Node n leads to node 2n + 1 if its feature is under its threshold, and else to 2n + 2. Testing every
    node, and choosing between values, takes no branches, so the processor does many candidates in one step.
    """
    count = features.shape[1]
    total, below = np.zeros(count, np.float32), np.empty((4, BLOCK), np.float32)

    def fork(tree: int, node: int, first: int) -> tuple[np.ndarray, np.float32]:
        return features[split[tree, node], first:], threshold[tree, node]

    for first in range(0, count, BLOCK):
        size = min(BLOCK, count - first)
        block = total[first : first + size]
        for row, weight in enumerate(blend):
            x = features[row, first:]
            for at in range(size if weight else 0):
                block[at] += weight * x[at] / (np.float32(1) + x[at])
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


@kernel(given(int64), given(int32), given(boolean), given(float64), int64)
def best_first(
    bounds: np.ndarray, number: np.ndarray, personal: np.ndarray, odds: np.ndarray, best: int
) -> tuple[np.ndarray, ...]:
    """Keep each user's best candidates. A score is the candidate's share of the user's `odds`.

    Returns `size` by user, then `number`, `score` and `personal`.
    """
    size = np.diff(bounds).astype(np.int32)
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
