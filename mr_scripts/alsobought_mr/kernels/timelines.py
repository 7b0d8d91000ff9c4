"""The kernel that turns events into histories."""

import numpy as np
from numba import int32, int64, uint8

from alsobought_mr.kernels.compiled import given, kernel

NEVER = np.iinfo(np.int64).min + 1
"""The time of an event that counts as seen but takes no part in the model."""
GAPS = (3_501_671, 701_513, 140_533, 28_111, 5_623, 1_750, 701, 301, 132, 57, 23, 10, 4, 1)


@kernel(int32[::1], int64[::1])
def _newest_first(items: np.ndarray, latest: np.ndarray) -> None:
    """Of two items with one time, the smaller number leads.

    Shell sort: as quick as insertion sort on the usual short history, and still quick on a robot's.
    """
    for gap in GAPS:
        for end in range(gap, len(items)):
            item, time, at = items[end], latest[items[end]], end
            while at >= gap:
                before = items[at - gap]
                if latest[before] > time or (latest[before] == time and before < item):
                    break
                items[at] = before
                at -= gap
            items[at] = item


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

    Returns by user `size` and `kept` (how many lead the list and count for the model), then the
    lists end to end: `item`, `time`, `behaviour` and the number of `events`, up to 255.
    """
    ends = np.zeros(users + 1, np.int64)
    for who in user:
        ends[who + 1] += 1
    for who in range(users):
        ends[who + 1] += ends[who]
    out_item, out_time, out_behaviour = np.empty_like(item), np.empty_like(time), np.empty_like(behaviour)
    for event, who in enumerate(user):
        at = ends[who]
        out_item[at], out_time[at], out_behaviour[at] = item[event], time[event], behaviour[event]
        ends[who] += 1

    size, kept = np.zeros(users, np.int32), np.zeros(users, np.int32)
    owner, latest, strongest = (
        np.full(items, -1, np.int32),
        np.empty(items, np.int64),
        np.empty(items, np.uint8),
    )
    count, out_events = np.empty(items, np.uint8), np.empty_like(behaviour)
    read = written = 0
    for who in range(users):
        first = written
        for event in range(read, ends[who]):
            what = out_item[event]
            if owner[what] == who:
                latest[what] = max(latest[what], out_time[event])
                strongest[what] = max(strongest[what], out_behaviour[event])
                count[what] += count[what] < 255
            else:
                owner[what], latest[what], strongest[what] = who, out_time[event], out_behaviour[event]
                out_item[written], count[what] = what, 1
                written += 1
        read = ends[who]
        _newest_first(out_item[first:written], latest)
        for entry in range(first, written):
            out_time[entry], out_behaviour[entry] = latest[out_item[entry]], strongest[out_item[entry]]
            out_events[entry] = count[out_item[entry]]
            kept[who] += out_time[entry] != NEVER and (cap == 0 or entry - first < cap)
        size[who] = written - first
    return size, kept, out_item[:written], out_time[:written], out_behaviour[:written], out_events[:written]
