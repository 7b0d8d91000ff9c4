"""From text ids to dense numbers, several times as fast as a join."""

import itertools

import numpy as np
import polars as pl
from numba import int32, uint64

from alsobought_mr.kernels.compiled import AHEAD, given, kernel, prefetch
from alsobought_mr.records.tables import text_order


@kernel(given(uint64), int32[::1])
def _number(hashes: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the hashes as they first appear, and say where that was. `slots` is an empty hash table."""
    codes, firsts = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.uint32)
    distinct, last, count = np.empty(len(hashes), np.uint64), np.uint64(len(slots) - 1), 0
    for at, value in enumerate(hashes):
        prefetch(slots, hashes[min(at + 2 * AHEAD, len(hashes) - 1)] >> np.uint64(32) & last)
        prefetch(distinct, slots[hashes[min(at + AHEAD, len(hashes) - 1)] >> np.uint64(32) & last])
        slot = value >> np.uint64(32) & last  # the low bits chose the shard, so they are all alike
        while slots[slot] >= 0 and distinct[slots[slot]] != value:
            slot = (slot + np.uint64(1)) & last
        if slots[slot] < 0:
            slots[slot], distinct[count], firsts[count] = count, value, at
            count += 1
        codes[at] = slots[slot]
    return codes, firsts[:count]


def encode(values: pl.Series, in_order: bool = False) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, in text order if asked, and each value's position among them."""
    values = values.rechunk()
    for seed in itertools.count():
        slots = np.full(2 ** (len(values) * 3 // 2).bit_length(), -1, np.int32)
        codes, firsts = _number(values.hash(seed).to_numpy(), slots)
        distinct = values.gather(firsts)
        if distinct.gather(codes.view(np.uint32)).equals(values):  # else two ids share a hash
            break
    if not in_order:
        return distinct, codes
    order = text_order(distinct)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return distinct.gather(order), rank[codes]
