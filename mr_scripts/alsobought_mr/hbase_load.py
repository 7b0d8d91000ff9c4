"""Job: load a generation's lists into HBase. An attempt that is repeated writes the same rows again."""

from collections.abc import Iterable, Iterator

from alsobought_mr.hbase import cells
from alsobought_mr.hbase.writing import writer_of
from alsobought_mr.records import keyed
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary


def mapper(task: Task, records: Iterator[Record]) -> Iterable[Record]:
    """The parameter `keys` gives, for each column of ids, its `table` in HBase and its `main` table of lists."""
    items, generation = Dictionary(task.side / "items"), task.params["generation"]
    with writer_of(task) as writer:
        for _, block in records:
            ids, tables = keyed.unpack(block)
            key = task.params["keys"][ids.name]
            rows = cells.encode(ids, tables, main=key["main"], items=items, generation=generation)
            task.counters[key["table"]] += writer.put(key["table"], rows)
            task.counters.update({name: int(lists.size.sum()) for name, lists in tables.items()})
    return ()


if __name__ == "__main__":
    main(mapper)
