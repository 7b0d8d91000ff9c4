"""Stage: all events of a share of the users, chosen by hash, for tuning and evaluation.

It also counts what is needed to find robots, whose events may be spread over many tasks. Counting every
user would need a shuffle, so users are counted in groups, and one by one only in the `suspects` groups.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from alsobought_mr.kernels import hashing
from alsobought_mr.model import people
from alsobought_mr.parsing import times
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main

GROUPS = 2**14


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    group_events: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(GROUPS, np.int64))
    gathered = people.read(task, records)
    for day, events in (each for rows in gathered for each in times.by_day(rows, task.params["timezone"])):
        hashes = hashing.hash_ids(events["user"])
        groups = (hashes % GROUPS).astype(np.int64)
        group_events[day] += np.bincount(groups, minlength=GROUPS)
        if suspects := task.params["suspects"].get(day):
            user_events = events.filter(np.isin(groups, suspects)).group_by("user").len("events")
            yield f"users/{day}".encode(), task.pack(user_events)
        yield f"events/{day}".encode(), task.pack(events.filter(hashing.chosen(hashes, task.params["share"])))
    for day, counts in group_events.items():
        yield f"groups/{day}".encode(), blocks.pack({"events": counts}, "lz4")


if __name__ == "__main__":
    main(mapper)
