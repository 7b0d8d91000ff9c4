"""Job: remove the repeats among each day's files of events.

An order has a day's files, their `kinds`, and the fingerprints that are the `ends` of deliveries.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from alsobought_mr.model import overlaps
from alsobought_mr.records import files, seqfile
from alsobought_mr.records.streaming import Record, Task, already_sharded, main

mapper = already_sharded


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    return files.each_order(task, values, _separate)


def _separate(order: dict[str, Any], copies: list[Path], folder: Path) -> list[overlaps.Region]:
    pieces = [
        overlaps.Source(kind=kind, blocks=partial(seqfile.values_in, copy))
        for kind, copy in zip(order["kinds"], copies, strict=True)
    ]
    return overlaps.separate(pieces, ends=order["ends"], folder=folder)


if __name__ == "__main__":
    main(mapper, reducer)
