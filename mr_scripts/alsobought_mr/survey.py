"""Job: tell the driver what it needs to know of customers' lists that stay in HDFS.

That is how many entries each table has, how many lists each item is on, and the lists of a few customers.
"""

from collections.abc import Iterator

import numpy as np

from alsobought_mr.records import keyed
from alsobought_mr.records.streaming import Record, Task, main

SAMPLE = 20
"""So many customers are taken from each block."""


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    lists = np.zeros(task.params["items"], np.int32)
    for label, block in records:
        ids, tables = keyed.unpack(block)
        task.counters.update({name: int(each.size.sum()) for name, each in tables.items()})
        lists += np.bincount(tables["recommendations"].columns["number"], minlength=len(lists))
        some = np.linspace(0, len(ids) - 1, min(len(ids), SAMPLE), dtype=int)
        yield label, keyed.pack(ids[some], tables, numbers=some)
    yield b"recommended", task.pack({"lists": lists})


if __name__ == "__main__":
    main(mapper)
