"""The loops that add up the votes for each user's items."""

import numpy as np
from numba import boolean, float32, int32, int64

from alsobought_mr.kernels.compiled import AHEAD, LINE, given, kernel, prefetch
from alsobought_mr.kernels.places import FIRST_STAMP, bits_for, may_hold, next_stamp, place_of
from alsobought_mr.kernels.selection import LANES, best_keys, rank_keys


@kernel(
    *(given(int64), given(int32), given(float32)),
    *(given(int64), given(int32), given(int32), given(float32)),
    *(given(int64), given(int32), int64, int64, boolean),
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
    tallies: bool,
) -> tuple[np.ndarray, ...]:
    """For each user: add up the lists of their voters, leave out their hidden items and keep the best.

    Item-based, the voters are the user's items and the lists are neighbours. User-based, the voters
    are similar users and the lists are their items. A voter of weight 0 is skipped, and if `votes` is empty every
    vote is 1. Returns `size` by user, then `number` and `score`, which is above zero.

    Three more arrays are empty unless it `tallies`: the `bounds`, `number` and sum of all items that each user met,
    hidden or not. A voter's vote for itself, which would lead its list, then does not count.
    """
    users, before = len(voter_bounds) - 1, voter_bounds[0]
    first = np.zeros(voter_bounds[-1] - before + AHEAD, np.int64)
    count, met = np.zeros(len(first), np.int32), np.empty(users, np.int64)
    most = room = 0
    for user in range(users):
        entries = hidden_bounds[user + 1] - hidden_bounds[user]
        for at in range(voter_bounds[user], voter_bounds[user + 1]):
            later = voters[min(at + 2 * AHEAD, len(voters) - 1)]
            prefetch(start, later)
            prefetch(length, later)
            first[at - before], count[at - before] = start[voters[at]], length[voters[at]] * (weights[at] > 0)
            entries += count[at - before]
        met[user] = min(entries, items)
        most, room = max(most, met[user]), room + met[user] * tallies

    index, stamp = np.zeros(1 << bits_for(most), np.uint32), FIRST_STAMP
    held, total = np.empty(most + 1, np.int32), np.zeros(most + LANES, np.float32)
    keys, size, written = np.empty(most + LANES, np.int64), np.zeros(users, np.int32), 0
    number, score = np.empty(users * best, np.int32), np.empty(users * best, np.float32)
    ends, all_held, all_totals = (
        np.zeros(users + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    for user in range(users):
        bits, found = bits_for(met[user]), np.uint64(0)
        for at in range(hidden_bounds[user], hidden_bounds[user + 1]):
            found += np.uint64(place_of(hidden[at], held, found, index, stamp, bits) == found)
        unwanted = found
        for at in range(voter_bounds[user] - before, voter_bounds[user + 1] - before):
            weight, soon = weights[before + at], at + AHEAD // 2
            for line in range(first[soon], first[soon] + count[soon] + LINE - 1, LINE):
                prefetch(listed, line)
                prefetch(votes, line)
            itself = tallies and count[at] > 0 and listed[first[at]] == voters[before + at]
            for entry in range(np.uint64(first[at] + itself), np.uint64(first[at] + count[at])):
                place = place_of(listed[entry], held, found, index, stamp, bits)
                total[place] += weight * votes[entry] if len(votes) else weight
                found += np.uint64(place == found)

        if tallies:
            end, ends[user + 1] = np.uint64(ends[user]), ends[user] + np.int64(found)
            for place in range(found):
                all_held[end + place], all_totals[end + place] = held[place], total[place]
        for place in range(unwanted):
            total[place] = 0
        kept = best_keys(total, held, np.int64(found), best, keys)
        size[user] = rank_keys(keys, kept, best, number[written:], score[written:])
        written, stamp = written + size[user], next_stamp(index, stamp, found)
        for place in range(found):
            total[place] = 0
    return size, number[:written], score[:written], ends, all_held[: ends[-1]], all_totals[: ends[-1]]


@kernel(given(int64), given(int32), given(int64), given(int32), given(float32))
def tallied(
    bounds: np.ndarray, asked: np.ndarray, tally_bounds: np.ndarray, number: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """Return the `total` of each of a user's distinct `asked` items in that user's tally, or 0."""
    most = np.diff(bounds).max() if len(bounds) > 1 else 0
    bits, stamp = bits_for(most), FIRST_STAMP
    index, held = np.zeros(1 << bits, np.uint32), np.empty(most + 1, np.int32)
    sums, likely = np.zeros(len(asked) + 1, np.float32), np.empty(len(number) + 1, np.uint64)
    for user in range(len(bounds) - 1):
        first, count = np.uint64(bounds[user]), np.uint64(bounds[user + 1] - bounds[user])
        for place in range(count):
            place_of(asked[first + place], held, place, index, stamp, bits)
        hits = np.uint64(0)
        for entry in range(np.uint64(tally_bounds[user]), np.uint64(tally_bounds[user + 1])):
            likely[hits] = entry
            hits += may_hold(number[entry], index, stamp, bits)
        for hit in range(hits):
            entry = likely[hit]
            sums[first + place_of(number[entry], held, count, index, stamp, bits)] = total[entry]
        sums[first + count], stamp = 0, next_stamp(index, stamp, count)  # All other items went there.
    return sums[:-1]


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
