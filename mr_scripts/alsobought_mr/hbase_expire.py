"""Job: delete a generation's rows from HBase. Each shard is one range of one table's keys."""

import json
from collections.abc import Iterable, Iterator

from alsobought_mr.hbase.writing import writer_of
from alsobought_mr.records.streaming import Record, Task, already_sharded, main

mapper = already_sharded


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    with writer_of(task) as writer:
        for table, start, stop in map(json.loads, values):
            task.counters["removed"] += writer.clear(
                table, task.params["generation"], start=bytes.fromhex(start), stop=bytes.fromhex(stop)
            )
    return ()


if __name__ == "__main__":
    main(mapper, reducer)
