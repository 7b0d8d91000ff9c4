"""The loops that count pairs of items. Each builds one row of the co-occurrence matrix in
accumulators, keeps the row's best entries and clears them, so the matrix is never stored.
"""

import numba
import numpy as np
from numba import float32, float64, int32, int64

from alsobought_mr.kernels.compiled import AHEAD, LINE, given, kernel, prefetch
from alsobought_mr.kernels.selection import LANES, best_keys, number_in, rank_keys, sort_key
from alsobought_mr.records.arrays import END, UNIT

MEASURES = ("cosine", "jaccard", "llr", "bm25")
BM25_K1, BM25_B = 1.2, 0.75
SHOWN = 20
"""So many of a list are chosen by score, for item pages. The rest are chosen by vote."""
STRETCH = 4096
WAITING = 256
"""So many pairs are gathered before they are counted, while their items' cells come from memory."""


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
    for line in (-1, 0, 1):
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


@kernel(
    *(given(int32), given(int64), given(int64), given(int32), int64, float64, float64, int64, int32[::1]),
    *(given(int32), given(float32), given(float32), given(float32), float64, int64, int64),
)
def neighbours(
    histories: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    users: np.ndarray,
    measure: int,
    scale: float,
    least: float,
    best: int,
    index: np.ndarray,
    ago: np.ndarray,
    evidence: np.ndarray,
    closeness: np.ndarray,
    boost: np.ndarray,
    shrinkage: float,
    least_users: int,
    least_voters: int,
) -> tuple[np.ndarray, ...]:
    """For each row in `bounds`: count its item's co-occurrences, score them and keep the best.

    Returns `size` by row, then the lists end to end: `number`, `score`, `cooccurrence`. `index` gives the items that
    a row meets their cells in the accumulators, counted from 1. It is all zeros before and after.

    Unless `ago` and the arrays after it are empty, each pair also has a weight, and a score is scaled by its pairs'
    mean weight. `ago` and `evidence` lie beside `histories`. Only neighbours that share `least_users` can then take
    one of the SHOWN places. The others are left out altogether unless they have `least_voters` users of their own.
    """
    rows, cells, is_weighted = len(bounds) - 1, len(users) + LANES, len(boost) > 0
    size, written = np.zeros(rows, np.int32), 0
    number, score = np.empty(rows * best, np.int32), np.empty(rows * best, np.float32)
    count, keys = np.empty(rows * best, np.int32), np.empty(cells + SHOWN, np.int64)
    held, shared, theirs = np.empty(cells, np.int32), np.empty(cells, np.int32), np.empty(cells, np.int32)
    weight, value = np.empty(cells, np.int64), np.empty(cells, np.float32)
    by_score, by_vote = np.empty(cells, np.float32), np.empty(cells, np.float32)

    met, added = np.empty(cells + WAITING, np.uint32), np.empty(cells + WAITING, np.float32)

    def add_up(waiting: np.uint64, found: np.uint64) -> np.uint64:
        """Count the pairs that wait in `met`, and return how many cells are then in use."""
        for pair in range(waiting):
            other = met[pair]
            cell = min(np.uint64(np.uint32(index[other] - 1)), found)
            index[other], held[cell] = np.int64(cell) + 1, other
            shared[cell] = shared[cell] * (cell < found) + 1
            if is_weighted:
                weight[cell] = weight[cell] * (cell < found) + np.int64(np.ceil(added[pair]))
            found += np.uint64(cell == found)
        return found

    def work_out(measure: int, mine: float, found: np.uint64) -> None:
        for cell in range(found):
            similarity = _similarity(measure, shared[cell], mine, theirs[cell], scale)
            if is_weighted:
                similarity = similarity * (weight[cell] / UNIT) / (shared[cell] + shrinkage)
            value[cell] = similarity if np.float32(similarity) >= np.float32(least) else 0

    for row in range(rows):
        if bounds[row] == bounds[row + 1]:
            continue
        mine, found = np.float64(users[histories[places[bounds[row]]]]), np.uint64(0)
        if mine < min(least_users, least_voters):  # Its list would be neither shown nor asked for votes.
            continue
        waiting = np.uint64(0)
        for posting in range(bounds[row], bounds[row + 1]):
            _prefetch_history(histories, places, posting)
            place, middle = places[posting], len(closeness) // 2
            if is_weighted:
                middle -= ago[place]
                _prefetch_history(ago, places, posting)
                _prefetch_history(evidence, places, posting)
            for step in (-1, 1):
                at = np.uint64(place + step)
                while histories[at] != END:
                    met[waiting] = other = np.uint32(histories[at])
                    prefetch(index, other)
                    if is_weighted:
                        added[waiting] = evidence[at] * closeness[np.uint64(middle + ago[at])]
                    waiting, at = waiting + np.uint64(1), at + np.uint64(step)
            if waiting >= WAITING or posting + 1 == bounds[row + 1]:
                found, waiting = add_up(waiting, found), np.uint64(0)

        for cell in range(found):
            theirs[cell] = users[np.uint32(held[cell])]
        if measure == 0:  # The usual measure gets a loop of its own, which takes several cells in one step.
            work_out(0, mine, found)
        else:
            work_out(measure, mine, found)
        if is_weighted:
            for cell in range(found):
                is_backed = shared[cell] >= least_users
                by_score[cell] = value[cell] * np.float32(is_backed)
                may_vote = is_backed | (theirs[cell] >= least_voters)
                by_vote[cell] = value[cell] * boost[np.uint32(held[cell])] * np.float32(may_vote)
            shown = best_keys(by_score, held, np.int64(found), min(best, SHOWN), keys)
            for key in keys[:shown]:
                by_vote[index[number_in(key)] - 1] = 0
            kept = shown + best_keys(by_vote, held, np.int64(found), best - shown, keys[shown:])
            for entry in range(shown, kept):
                keys[entry] = sort_key(value[index[number_in(keys[entry])] - 1], number_in(keys[entry]))
        else:
            kept = best_keys(value, held, np.int64(found), best, keys)

        size[row] = rank_keys(keys, kept, best, number[written:], score[written:])
        for entry in range(written, written + size[row]):
            count[entry] = shared[index[number[entry]] - 1]
        written += size[row]
        for cell in range(found):
            index[np.uint32(held[cell])] = 0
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
    """Like `neighbours`, for orders or visits. Each adds its weight, but a user is counted only once.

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
            place, soon = places[posting], places[min(posting + AHEAD, len(places) - 1)]
            prefetch(groups, soon)
            prefetch(evidence, soon)
            prefetch(owner, soon)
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
