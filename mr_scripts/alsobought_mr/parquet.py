"""Job: write a generation's lists to HDFS as Parquet, in `files/TABLE/` under the job's output.

A file is named after the block that it was made from, so every attempt gives it the same name.
"""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from alsobought_mr.records import arrays, files, keyed
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary


def mapper(task: Task, records: Iterator[Record]) -> Iterable[Record]:
    """The parameter `tables` gives the name of each table's `entry` column, and its further `columns`."""
    items = Dictionary(task.side / "items")
    with files.making(task) as folder:
        for _, block in records:
            ids, tables = keyed.unpack(block)
            file = f"part-{hashlib.sha256(block).hexdigest()[:24]}.parquet"
            for name, lists in tables.items():
                if (shown := task.params["tables"].get(name)) and lists.size.any():
                    rows = pl.DataFrame(
                        [
                            ids.gather(np.repeat(np.arange(len(ids)), lists.size)),
                            pl.Series("rank", arrays.spans(np.ones_like(lists.size), lists.size), pl.Int32),
                            items.text(lists.columns["number"]).alias(shown["entry"]),
                            *(pl.Series(column, lists.columns[column]) for column in shown["columns"]),
                        ]
                    )
                    rows.write_parquet(
                        folder / name / file, compression="snappy", statistics=False, mkdir=True
                    )
                    task.counters[name] += len(rows)
    return ()


if __name__ == "__main__":
    main(mapper)
