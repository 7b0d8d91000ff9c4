"""Give each item that one user meets a place in a short array, however many items the shop has.

`held` lists the items by place, and `index` is a hash table of their places. It is never cleared: places are stored
with a `stamp` added, which rises from one user to the next, so that an earlier user's count as empty.
"""

from typing import Any

import numba
import numpy as np

FEWEST_BITS, SLOTS_FOR_AN_ITEM = 13, 8
FIRST_STAMP, LAST_STAMP = 1, 2**31


@numba.njit(inline="always")
def bits_for(items: int) -> int:
    """Return the bits of a slot's number, for a user who meets at most so many items."""
    bits = FEWEST_BITS
    while 1 << bits < SLOTS_FOR_AN_ITEM * items:
        bits += 1
    return bits


@numba.njit(inline="always")
def _slot(item: Any, bits: int) -> Any:
    return np.uint32(np.uint32(np.uint32(item) * np.uint32(0x9E3779B1)) >> np.uint32(32 - bits))


@numba.njit(inline="always")
def may_hold(item: Any, index: np.ndarray, stamp: int, bits: int) -> Any:
    """Rule out most items that have no place, at a fraction of the cost of `place_of`."""
    return np.uint64(index[_slot(item, bits)] >= stamp)


@numba.njit(inline="always")
def place_of(item: Any, held: np.ndarray, count: Any, index: np.ndarray, stamp: int, bits: int) -> Any:
    """Return the item's place among the first `count` of `held`. A new item is put just after those.

    One test covers both cases, since either is as likely, and a branch between them would often be mispredicted.
    """
    held[count] = item
    slot = _slot(item, bits)
    place = min(np.uint64(np.uint32(index[slot] - stamp)), count)
    while held[place] != item:
        slot = np.uint32((slot + 1) & ((1 << bits) - 1))
        place = min(np.uint64(np.uint32(index[slot] - stamp)), count)
    index[slot] = np.int64(place) + stamp
    return place


@numba.njit(inline="always")
def next_stamp(index: np.ndarray, stamp: int, count: Any) -> int:
    """Return the stamp that follows a user who held `count` items."""
    if stamp > LAST_STAMP:
        index[:], stamp = 0, FIRST_STAMP
    return stamp + int(np.int64(count)) + 1
