"""The loops that count pairs of items. Each builds one row of the co-occurrence matrix in a dense
accumulator, keeps the row's best entries and clears it, so the matrix is never stored.
"""

import numba
import numpy as np
from numba import float32, float64, int32, int64

from alsobought_mr.kernels.compiled import AHEAD, LINE, given, kernel, prefetch
from alsobought_mr.kernels.selection import LAST, rank_keys, select_keys, sort_key
from alsobought_mr.records.arrays import END, UNIT

MEASURES = ("cosine", "jaccard", "llr", "bm25")
BM25_K1, BM25_B = 1.2, 0.75
SHOWN = 20
"""So many of a list are chosen by score, for item pages. The rest are chosen by vote."""
STRETCH = 4096


@kernel(float64, float64, float64, float64)
def _log_likelihood(both: float, mine: float, theirs: float, everyone: float) -> float:
    """Dunning's ratio, brought into [0, 1) as in Mahout. Items that avoid each other score 0."""
    if both * everyone <= mine * theirs:
        return 0.0
    ratio = 0.0
    for seen, row, column in (
        (both, mine, theirs),
        (mine - both, mine, everyone - theirs),
        (theirs - both, everyone - mine, theirs),
        (everyone - mine - theirs + both, everyone - mine, everyone - theirs),
    ):
        if seen:
            ratio += 2 * seen * np.log(seen * everyone / (row * column))
    return 1 - 1 / (1 + ratio)


@numba.njit(inline="always")
def _similarity(measure: int, both: float, mine: float, theirs: float, scale: float) -> float:
    """`scale` is the number of users for `llr`, and an item's mean number of users for `bm25`."""
    if measure == 0:
        return both / np.sqrt(mine * theirs)
    if measure == 1:
        return both / (mine + theirs - both)
    if measure == 2:
        return _log_likelihood(both, mine, theirs, scale)
    base, slope = 1 + BM25_K1 * (1 - BM25_B), BM25_K1 * BM25_B / scale
    return both * (BM25_K1 + 1) ** 2 / ((base + slope * mine) * (base + slope * theirs))


@numba.njit(inline="always")
def _prefetch_history(column: np.ndarray, places: np.ndarray, posting: int) -> None:
    soon = places[min(posting + AHEAD, len(places) - 1)]
    for line in range(-2, 3):
        prefetch(column, soon + line * LINE)


@numba.njit(inline="always")
def _places_of_shard(
    histories: np.ndarray, first: int, shard: int, shards: int, own: np.ndarray
) -> np.ndarray:
    """Pick a shard's entries from a stretch of the histories without a branch, which would often be mispredicted."""
    count = 0
    for place in range(first, min(first + len(own), len(histories))):
        item, own[np.uint64(count)] = histories[np.uint64(place)], place
        count += (np.uint32(item) % np.uint32(shards) == shard) & (item != END)
    return own[:count]


@kernel(given(int32), int64, int64, int64)
def postings(histories: np.ndarray, shard: int, shards: int, items: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each of a shard's items stands in the histories. Its row r is item r * shards + shard."""
    bounds, own = np.zeros((items - shard + shards - 1) // shards + 2, np.int64), np.empty(STRETCH, np.int64)
    for first in range(0, len(histories), STRETCH):
        for place in _places_of_shard(histories, first, shard, shards, own):
            bounds[np.uint32(histories[place]) // np.uint32(shards) + 2] += 1
    for at in range(2, len(bounds)):
        bounds[at] += bounds[at - 1]
    places = np.empty(bounds[-1], np.int64)
    for first in range(0, len(histories), STRETCH):
        for place in _places_of_shard(histories, first, shard, shards, own):
            row = np.uint32(histories[place]) // np.uint32(shards)
            places[bounds[row + 1]] = place
            bounds[row + 1] += 1
    return bounds[:-1], places


@kernel(given(int32), given(int64), given(int64), given(int32), int64, float64, float64, int64, int32[::1])
def neighbours(
    histories: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    users: np.ndarray,
    measure: int,
    scale: float,
    least: float,
    best: int,
    together: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """For each row in `bounds`: count its item's co-occurrences, score them and keep the best.

    `together` is the accumulator, all zeros before and after. Returns `size` by row, then the
    lists end to end: `number`, `score`, `cooccurrence`.
    """
    rows = len(bounds) - 1
    size = np.zeros(rows, np.int32)
    number, score = np.empty(rows * best, np.int32), np.empty(rows * best, np.float32)
    count = np.empty(rows * best, np.int32)
    touched, keys = np.empty(len(users) + 1, np.uint32), np.empty(2 * best, np.int64)
    written = 0
    for row in range(rows):
        if bounds[row] == bounds[row + 1]:
            continue
        found = 0
        for posting in range(bounds[row], bounds[row + 1]):
            _prefetch_history(histories, places, posting)
            for step in (-1, 1):
                at = places[posting] + step
                while histories[np.uint64(at)] != END:
                    other = np.uint32(histories[np.uint64(at)])
                    touched[np.uint64(found)] = other
                    found += together[other] == 0
                    together[other] += 1
                    prefetch(users, other)
                    at += step

        mine = np.float64(users[histories[places[bounds[row]]]])
        held, floor = 0, sort_key(np.float32(least), LAST)
        for other in touched[:found]:
            key = sort_key(_similarity(measure, together[other], mine, users[other], scale), other)
            keys[np.uint64(held)] = key
            held += key >= floor
            if held == len(keys):
                select_keys(keys, held, best)
                held, floor = best, keys[best - 1]

        size[row] = rank_keys(keys, held, best, number[written:], score[written:])
        for at in range(written, written + size[row]):
            count[at] = together[number[at]]
        written += size[row]
        for other in touched[:found]:
            together[other] = 0
    return size, number[:written], score[:written], count[:written]


@kernel(
    *(given(int32), given(int64), given(int64), given(int32), int64, float64, float64, int64, int64[:, ::1]),
    *(given(int32), given(float32), given(float32), given(float32), given(float32), float64, int64, int64),
)
def weighted_neighbours(
    histories: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    users: np.ndarray,
    measure: int,
    scale: float,
    least: float,
    best: int,
    together: np.ndarray,
    ago: np.ndarray,
    evidence: np.ndarray,
    later: np.ndarray,
    earlier: np.ndarray,
    boost: np.ndarray,
    shrinkage: float,
    least_users: int,
    least_voters: int,
) -> tuple[np.ndarray, ...]:
    """Like `neighbours`, but each pair also has a weight, and a score is scaled by its pairs' mean weight.

    `ago` and `evidence` lie beside `histories`. `together` holds a count and a sum of weights for each item.
    Only neighbours that share `least_users` can take one of the SHOWN places. The others are left out altogether
    unless they have `least_voters` users of their own.
    """
    rows, shown = len(bounds) - 1, min(best, SHOWN)
    size = np.zeros(rows, np.int32)
    number, score = np.empty(rows * best, np.int32), np.empty(rows * best, np.float32)
    count, touched = np.empty(rows * best, np.int32), np.empty(len(users) + 1, np.uint32)
    by_score, by_vote = np.empty(4 * best + 1, np.int64), np.empty(4 * best + 1, np.int64)

    def score_of(other: np.uint32, mine: float) -> np.float32:
        both, weight = together[other, 0], together[other, 1] / UNIT
        return np.float32(_similarity(measure, both, mine, users[other], scale) * weight / (both + shrinkage))

    written = 0
    for row in range(rows):
        if bounds[row] == bounds[row + 1]:
            continue
        found = 0
        for posting in range(bounds[row], bounds[row + 1]):
            _prefetch_history(histories, places, posting)
            _prefetch_history(ago, places, posting)
            _prefetch_history(evidence, places, posting)
            place = places[posting]
            visit = ago[place]
            for step, closeness in ((-1, later), (1, earlier)):
                at = np.uint64(place + step)
                while histories[at] != END:
                    other = np.uint32(histories[at])
                    touched[np.uint64(found)] = other
                    found += together[other, 0] == 0
                    together[other, 0] += 1
                    weight = evidence[at] * closeness[np.uint32(abs(ago[at] - visit))]
                    together[other, 1] += np.int64(np.ceil(weight))
                    at += np.uint64(step)

        mine = np.float64(users[histories[places[bounds[row]]]])
        scored = voted = score_floor = vote_floor = 0
        for other in touched[:found]:
            if together[other, 0] < least_users and users[other] < least_voters:
                continue
            value = score_of(other, mine)
            if value < np.float32(least):
                continue
            by_score[np.uint64(scored)] = key = sort_key(value, other)
            scored += (key > score_floor) & (together[other, 0] >= least_users)
            if scored == 4 * shown:
                select_keys(by_score, scored, shown)
                scored, score_floor = shown, by_score[shown - 1]
            by_vote[np.uint64(voted)] = key = sort_key(value * boost[other], other)
            voted += key > vote_floor
            if voted == 4 * best:
                select_keys(by_vote, voted, best)
                voted, vote_floor = best, by_vote[best - 1]

        if scored > shown:
            select_keys(by_score, scored, shown)
            scored = shown
        least_shown, others = by_score[:scored].min() if scored else np.iinfo(np.int64).max, 0
        for key in by_vote[:voted]:
            other = np.uint32(LAST - (key & LAST))
            by_vote[others] = key
            others += together[other, 0] < least_users or sort_key(score_of(other, mine), other) < least_shown
        if others > best - scored > 0:
            select_keys(by_vote, others, best - scored)
        for key in by_vote[: min(others, best - scored)]:
            other = np.uint32(LAST - (key & LAST))
            by_score[scored] = sort_key(score_of(other, mine), other)
            scored += 1

        size[row] = rank_keys(by_score, scored, best, number[written:], score[written:])
        for entry in range(written, written + size[row]):
            count[entry] = together[number[entry], 0]
        written += size[row]
        for other in touched[:found]:
            together[other, 0] = together[other, 1] = 0
    return size, number[:written], score[:written], count[:written]


@kernel(
    *(given(int32), given(int64), given(int64), given(int32), given(int32), given(float32)),
    *(float64, int64, int64, int64[:, ::1]),
)
def grouped_neighbours(
    groups: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    evidence: np.ndarray,
    owner: np.ndarray,
    damping: np.ndarray,
    shrinkage: float,
    least_users: int,
    best: int,
    together: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Like `weighted_neighbours`, for orders or visits. Each adds its weight, but a user is counted only once.

    One `owner`'s groups lie side by side. `together` holds each item's users, its weight and its latest user.
    """
    rows = len(bounds) - 1
    size = np.zeros(rows, np.int32)
    number, score = np.empty(rows * best, np.int32), np.empty(rows * best, np.float32)
    count = np.empty(rows * best, np.int32)
    touched, keys = np.empty(len(damping) + 1, np.uint32), np.empty(len(damping), np.int64)
    written = 0
    for row in range(rows):
        found = user = 0
        for posting in range(bounds[row], bounds[row + 1]):
            place = places[posting]
            user += (user == 0) | (owner[place] != owner[places[posting - 1]])
            for step in (-1, 1):
                at = place + step
                while groups[at] != END:
                    other = np.uint32(groups[at])
                    touched[found] = other
                    found += together[other, 0] == 0
                    together[other, 0] += together[other, 2] != user
                    together[other, 1] += evidence[at]
                    together[other, 2] = user
                    at += step

        held = 0
        for other in touched[:found]:
            users = together[other, 0]
            if users >= least_users:
                keys[held] = sort_key(
                    together[other, 1] / UNIT * damping[other] * users / (users + shrinkage), other
                )
                held += 1
        size[row] = rank_keys(keys, held, best, number[written:], score[written:])
        for at in range(written, written + size[row]):
            count[at] = together[number[at], 0]
        written += size[row]
        for other in touched[:found]:
            together[other] = 0
    return size, number[:written], score[:written], count[:written]
