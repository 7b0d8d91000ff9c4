"""Keep the best few of many scored items, in an order that does not depend on how they came."""

from typing import Any

import numba
import numpy as np
from numba import float32, int32, int64

from alsobought_mr.kernels.compiled import kernel

LAST = 0x7FFFFFFF


@numba.njit(inline="always")
def key_of_bits(score_bits: Any, number: Any) -> Any:
    return np.int64(score_bits) << 32 | (LAST - number)


@numba.njit(inline="always")
def sort_key(score: Any, number: Any) -> Any:
    """One integer that orders by score, then by the smaller number. Positive floats order as their bits do."""
    return key_of_bits(np.float32(score).view(np.int32), number)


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
        numbers[place] = LAST - (key & LAST)
        scores[place] = np.int32(key >> 32).view(np.float32)
    return count
