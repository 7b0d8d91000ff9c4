"""The kernels that turn events into histories."""

import numpy as np
from numba import int32, int64, uint8

from alsobought_mr.kernels.compiled import AHEAD, given, kernel, prefetch

NEVER = np.iinfo(np.int64).min + 1
"""The time of an event that counts as seen but takes no part in the model."""
GAPS = (3_501_671, 701_513, 140_533, 28_111, 5_623, 1_750, 701, 301, 132, 57, 23, 10, 4, 1)


@kernel(int32[::1], int32[::1], int64[::1])
def _newest_first(order: np.ndarray, item: np.ndarray, latest: np.ndarray) -> None:
    """Sort the places in `order`. Of two items with one time, the smaller number leads.

    Shell sort: as quick as insertion sort on the usual short history, and still quick on a robot's.
    """
    for gap in GAPS:
        for end in range(gap, len(order)):
            place, at = np.uint32(order[end]), end
            while at >= gap:
                before = np.uint32(order[np.uint64(at - gap)])
                if latest[before] > latest[place] or (
                    latest[before] == latest[place] and item[before] < item[place]
                ):
                    break
                order[np.uint64(at)] = before
                at -= gap
            order[np.uint64(at)] = place


@kernel(given(int32), given(int32), given(int64), given(uint8), int64, int64, int64)
def timelines(
    user: np.ndarray,
    item: np.ndarray,
    time: np.ndarray,
    behaviour: np.ndarray,
    users: int,
    items: int,
    cap: int,
) -> tuple[np.ndarray, ...]:
    """Each user's distinct items, newest first, with the latest time and the strongest behaviour.

    Returns by user `size` and `kept` (how many lead the list and count for the model), then the lists
    end to end: `item`, `time`, `behaviour` and the number of `events`, up to 255.
    """
    ends, longest = np.zeros(users + 1, np.int64), 0
    for who in user:
        ends[np.uint32(who + 1)] += 1
    for who in range(users):
        longest = max(longest, ends[who + 1])
        ends[who + 1] += ends[who]
    by_user = np.zeros(len(user) + 2 * AHEAD, np.uint32)
    for event, who in enumerate(user):
        by_user[np.uint64(ends[np.uint32(who)])] = event
        ends[np.uint32(who)] += 1

    size, kept = np.zeros(users, np.int32), np.zeros(users, np.int32)
    out_item, out_time = np.empty_like(item), np.empty_like(time)
    out_behaviour, out_events = np.empty_like(behaviour), np.empty_like(behaviour)
    # One user's items lie in these, as they were first met. `met` has each item's place, plus the entries before.
    own, order = np.empty(longest, np.int32), np.empty(longest, np.int32)
    latest, strongest, count = (
        np.empty(longest, np.int64),
        np.empty(longest, np.uint8),
        np.empty(longest, np.uint8),
    )
    met = np.full(items, -1, np.int32)
    read = written = 0
    for who in range(users):
        found = 0
        for at in range(np.uint64(read), np.uint64(ends[who])):
            event, later = by_user[at], by_user[at + np.uint64(2 * AHEAD)]
            prefetch(item, later)
            prefetch(time, later)
            prefetch(behaviour, later)
            prefetch(met, item[by_user[at + np.uint64(AHEAD)]])
            what = np.uint32(item[event])
            if met[what] < written:
                place = np.uint32(found)
                met[what], own[place], order[place], count[place] = written + found, what, found, 1
                latest[place], strongest[place] = time[event], behaviour[event]
                found += 1
            else:
                place = np.uint32(met[what] - written)
                latest[place] = max(latest[place], time[event])
                strongest[place] = max(strongest[place], behaviour[event])
                count[place] += count[place] < 255
        if found > 1:
            # Logs mostly run forward in time, and the sort has less to do this way.
            if latest[0] < latest[found - 1]:
                for position in range(found):
                    order[position] = found - 1 - position
            _newest_first(order[:found], own, latest)
        for position in range(found):
            place, to = np.uint32(order[position]), np.uint64(written + position)
            out_item[to], out_time[to] = own[place], latest[place]
            out_behaviour[to], out_events[to] = strongest[place], count[place]
            kept[who] += latest[place] != NEVER and (cap == 0 or position < cap)
        size[who], read, written = found, ends[who], written + found
    return size, kept, out_item[:written], out_time[:written], out_behaviour[:written], out_events[:written]
