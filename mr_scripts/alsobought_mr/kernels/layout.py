"""The kernels that lay some lists out anew, as the rows of an export or as a block."""

import numpy as np
from numba import int32, int64

from alsobought_mr.kernels.compiled import AHEAD, given, kernel, prefetch


@kernel(given(int32), given(int64), given(int32))
def end_to_end(column: np.ndarray, start: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Copy some lists out of a column of four-byte values."""
    values, written = np.empty(size.sum(), np.int32), np.uint64(0)
    for at in range(len(size)):
        prefetch(column, start[min(at + AHEAD, len(size) - 1)])
        first = np.uint64(start[at])
        for entry in range(np.uint64(size[at])):
            values[written + entry] = column[first + entry]
        written += np.uint64(size[at])
    return values


@kernel(given(int32))
def owners_and_ranks(size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of lists with these sizes: the position of its list, and its own from 1."""
    owner, rank, written = np.empty(size.sum(), np.int32), np.empty(size.sum(), np.int32), np.uint64(0)
    for at in range(len(size)):
        for entry in range(np.uint64(size[at])):
            owner[written + entry], rank[written + entry] = at, entry + np.uint64(1)
        written += np.uint64(size[at])
    return owner, rank


@kernel(given(int32), int64)
def compacted(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `count` numbers are used, and each number's position among those."""
    used, position = np.zeros(count, np.bool_), np.empty(count, np.int32)
    for number in numbers:
        used[np.uint32(number)] = True
    found = 0
    for number in range(count):
        position[number] = found
        found += used[number]
    positions = np.empty(len(numbers), np.int32)
    for at, number in enumerate(numbers):
        positions[at] = position[np.uint32(number)]
    return used, positions
