"""Stage of the user-based model: each user's kept items, as a side table that their neighbours vote with."""

from collections.abc import Iterator

import numpy as np

from alsobought_mr.model.histories import Histories
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    items, users = Dictionary(task.side / "items"), Dictionary(task.side / "users")
    for histories in Histories.read(records):
        number = items.numbers(histories.item_id)[histories.item[histories.counted]]
        active = histories.kept > 0
        task.counters["baskets"] += int(active.sum())
        lists = {"row": users.numbers(histories.user_id.filter(active)), "size": histories.kept[active]}
        yield b"baskets", task.pack({**lists, "number": number, "score": np.ones(len(number), np.float32)})


if __name__ == "__main__":
    main(mapper)
