"""Keep the best few of many scored items, in an order that does not depend on how they came."""

from typing import Any

import numba
import numpy as np
from numba import float32, int32, int64

from alsobought_mr.kernels.compiled import kernel

LAST = 0x7FFFFFFF
LANES = 32
"""So many scores are compared in one round of vector instructions."""
LONGEST_STEP, SHORTEST_STEP = 2**25, 2**15
"""In a float's bits, these are a factor of 16 and a difference of 0.3%."""


@numba.njit(inline="always")
def sort_key(score: Any, number: Any) -> Any:
    """One integer that orders by score, then by the smaller number. Positive floats order as their bits do."""
    return np.int64(np.float32(score).view(np.int32)) << 32 | (LAST - number)


@numba.njit(inline="always")
def number_in(key: Any) -> Any:
    return np.uint32(LAST - (key & LAST))


@kernel(int64[::1], int64, int64)
def select_keys(keys: np.ndarray, count: int, best: int) -> None:
    """Quickselect: move the `best` largest of keys[:count] to the front, the least of them last."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        pivot, keys[middle] = keys[middle], keys[high]
        split = low
        for at in range(low, high):
            key = keys[at]
            keys[at], keys[split] = keys[split], key
            split += key > pivot
        keys[high], keys[split] = keys[split], pivot
        if split >= best - 1:
            high = split - 1
        if split <= best - 1:
            low = split + 1


@kernel(float32[::1], int32[::1], int64, int64, int64[::1])
def best_keys(scores: np.ndarray, numbers: np.ndarray, count: int, best: int, keys: np.ndarray) -> int:
    """Write the keys of the best of scores[:count] that are above zero, in no order, and say how many there are.

    Bisection finds a floor that few more than `best` reach, without a branch for each score.
    `scores` and `keys` need room for LANES more.
    """
    bits, whole = scores.view(np.int32), np.uint64((count + LANES - 1) // LANES * LANES)
    for at in range(np.uint64(count), np.uint64(count + LANES)):
        bits[at] = 0
    floor, top, reached = 1, np.int32(0), np.int32(0)
    for at in range(whole):
        top, reached = max(top, bits[at]), np.int32(reached + (bits[at] > 0))
    ceiling = top + 1
    while reached > best + best // 4 and ceiling - floor > SHORTEST_STEP:
        middle, found = np.int32(max((floor + ceiling) // 2, ceiling - LONGEST_STEP)), np.int32(0)
        for at in range(whole):
            found = np.int32(found + (bits[at] >= middle))
        if found >= best:
            floor, reached = int(middle), found
        else:
            ceiling = middle
    kept = np.uint64(0)
    for at in range(np.uint64(count)):
        keys[kept] = at
        kept += np.uint64(bits[at] >= floor)
    for at in range(kept):
        keys[at] = sort_key(scores[np.uint64(keys[at])], numbers[np.uint64(keys[at])])
    if np.int64(kept) > best > 0:
        select_keys(keys, np.int64(kept), best)
    return min(int(np.int64(kept)), best)


@kernel(int64[::1], int64, int64, int32[::1], float32[::1])
def rank_keys(keys: np.ndarray, count: int, best: int, numbers: np.ndarray, scores: np.ndarray) -> int:
    """Write the best of keys[:count] in order, and say how many there are."""
    if count > best:
        select_keys(keys, count, best)
        count = best
    for at in range(count):
        key, place = keys[at], 0
        for other in range(count):  # quadratic, but without branches, so it beats a sort at these lengths
            place += keys[other] > key
        numbers[place] = number_in(key)
        scores[place] = np.int32(key >> 32).view(np.float32)
    return count
