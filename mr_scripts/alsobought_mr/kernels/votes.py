"""The loop that adds up the votes for each user's items.

The sums go in an array with a cell for each item, if that fits in the processor's cache. Among millions of items
it does not, and a user meets only some hundreds of them, so there the sums go in a small hash table.
"""

from typing import Any

import numba
import numpy as np
from numba import float32, int32, int64

from alsobought_mr.kernels.compiled import AHEAD, LINE, given, kernel, prefetch
from alsobought_mr.kernels.selection import LAST, key_of_bits, rank_keys, select_keys, sort_key

EMPTY = -1
CACHED_ITEMS = 1_000_000
FEWEST_BITS, SLOTS_FOR_A_VOTE = 12, 4


@numba.njit(inline="always")
def _table_bits(votes: int, items: int, users: int) -> int:
    """Return the bits of a slot's number in a user's hash table, or 0 if an array of all items is better.

    A few `users` do not repay the clearing of such an array.
    """
    bits = FEWEST_BITS
    while 1 << bits < SLOTS_FOR_A_VOTE * votes:
        bits += 1
    return bits if items > max(min(CACHED_ITEMS, users << bits), 1 << bits) else 0


@numba.njit(inline="always")
def _slot(held: np.ndarray, item: Any, bits: int) -> Any:
    """Find the slot that holds the item or is empty. One test covers both, since either is as likely."""
    slot = np.uint32(np.uint32(np.uint32(item) * np.uint32(0x9E3779B1)) >> np.uint32(32 - bits))
    while min(np.uint32(held[slot] ^ item), np.uint32(held[slot] - EMPTY)):
        slot = np.uint32((slot + 1) & ((1 << bits) - 1))
    return slot


@kernel(
    *(given(int64), given(int32), given(float32)),
    *(given(int64), given(int32), given(int32), given(float32)),
    *(given(int64), given(int32), int64, int64),
)
def recommendations(
    voter_bounds: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    length: np.ndarray,
    listed: np.ndarray,
    votes: np.ndarray,
    hidden_bounds: np.ndarray,
    hidden: np.ndarray,
    best: int,
    items: int,
) -> tuple[np.ndarray, ...]:
    """For each user: add up the lists of their voters, leave out their hidden items and keep the best.

    Item-based, the voters are the user's items and the lists are neighbours. User-based, the voters
    are similar users and the lists are their items. A voter of weight 0 is skipped. Every other weight times vote must
    be above zero, and if `votes` is empty every vote is 1. Returns `size` by user, then `number` and `score`.
    """
    users, before = len(voter_bounds) - 1, voter_bounds[0]
    first = np.zeros(voter_bounds[-1] - before + AHEAD, np.int64)
    count = np.zeros(len(first), np.int32)
    bits, slots, cells = np.empty(users, np.int64), 0, 0
    for user in range(users):
        met = hidden_bounds[user + 1] - hidden_bounds[user]
        for at in range(voter_bounds[user], voter_bounds[user + 1]):
            later = voters[min(at + 2 * AHEAD, len(voters) - 1)]
            prefetch(start, later)
            prefetch(length, later)
            first[at - before], count[at - before] = start[voters[at]], length[voters[at]] * (weights[at] > 0)
            met += count[at - before]
        bits[user] = _table_bits(met, items, users)
        slots, cells = max(slots, 1 << bits[user]), max(cells, 1 << bits[user] if bits[user] else items)

    # `total` is all zeros and `held` all EMPTY between users. `touched` has the slots that one user has filled.
    total, held = np.zeros(cells, np.float32), np.full(slots, EMPTY, np.int32)
    total_bits = total.view(np.int32)
    touched, keys = np.empty(slots, np.uint32), np.empty(2 * best + 1, np.int64)
    size, written = np.zeros(users, np.int32), 0
    number, score = np.empty(users * best, np.int32), np.empty(users * best, np.float32)

    def entries(at: int) -> range:
        return range(np.uint64(first[at]), np.uint64(first[at] + count[at]))

    def claim(item: Any, own_bits: int, found: Any) -> tuple[Any, Any]:
        """Return the item's slot, and how many slots are filled now."""
        slot = _slot(held, item, own_bits)
        is_new = held[slot] == EMPTY
        touched[found], held[slot] = slot, item
        return slot, found + np.uint64(is_new)

    def keep(key: int, kept: int, floor: int) -> tuple[int, int]:
        """Note a key that may be among the best. Return how many are noted, and the key that another has to beat."""
        keys[kept] = key
        if kept + 1 < len(keys):
            return kept + 1, floor
        select_keys(keys, len(keys), best)
        return best, keys[best - 1]

    for user in range(users):
        own_voters = range(voter_bounds[user] - before, voter_bounds[user + 1] - before)
        own_bits, found, kept, floor = bits[user], np.uint64(0), 0, LAST
        for at in range(hidden_bounds[user], hidden_bounds[user + 1]):
            cell = np.uint32(hidden[at])
            if own_bits:
                cell, found = claim(hidden[at], own_bits, found)
            total[cell] = -np.inf
        for at in own_voters:
            weight, soon = weights[before + at], at + AHEAD // 2
            for line in range(first[soon], first[soon] + count[soon] + LINE - 1, LINE):
                prefetch(listed, line)
                prefetch(votes, line)
            if own_bits:
                for entry in entries(at):
                    cell, found = claim(listed[entry], own_bits, found)
                    total[cell] += weight * votes[entry] if len(votes) else weight
            else:
                for entry in entries(at):
                    total[np.uint32(listed[entry])] += weight * votes[entry] if len(votes) else weight

        if own_bits:
            for position in range(found):
                slot = touched[position]
                key = sort_key(total[slot], held[slot])
                held[slot], total[slot] = EMPTY, 0
                if key > floor:
                    kept, floor = keep(key, kept, floor)
        else:
            floor_bits = np.int32(1)  # Most sums lose by their bits alone, so they need no key.
            for at in own_voters:
                for entry in entries(at):
                    item = np.uint32(listed[entry])
                    score_bits = total_bits[item]
                    total_bits[item] = 0  # So an item that is met again stays under the floor.
                    if score_bits < floor_bits:
                        continue
                    key = key_of_bits(score_bits, item)
                    if key > floor:
                        kept, floor = keep(key, kept, floor)
                        floor_bits = max(np.int32(floor >> 32), np.int32(1))
            for at in range(hidden_bounds[user], hidden_bounds[user + 1]):
                total[hidden[at]] = 0
        size[user] = rank_keys(keys, kept, best, number[written:], score[written:])
        written += size[user]
    return size, number[:written], score[:written]


@kernel(given(int64), given(int32), given(float32), given(int64), given(int32), given(float32))
def votes_cast(
    bounds: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    length: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    """Add up all the votes of each user's voters. A list is added up only when it is first met."""
    cast, totals = np.zeros(len(bounds) - 1), np.zeros(len(length), np.float32)
    for user in range(len(cast)):
        for at in range(bounds[user], bounds[user + 1]):
            voter = voters[at]
            if not totals[voter]:
                totals[voter] = votes[start[voter] : start[voter] + length[voter]].sum()
            cast[user] += np.float64(weights[at]) * totals[voter]
    return cast
