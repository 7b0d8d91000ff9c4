"""Stage: all events of a share of the users, chosen by hash, for tuning and evaluation."""

from collections.abc import Iterator

from alsobought_mr.kernels import hashing
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for _, value in records:
        events = blocks.frame(value)
        events = events.filter(hashing.chosen(hashing.hash_ids(events["user"]), task.params["user_share"]))
        task.counters["events"] += len(events)
        yield b"events", task.pack(events)


if __name__ == "__main__":
    main(mapper)
