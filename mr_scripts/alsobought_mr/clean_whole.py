"""Job: clean whole logs. It does with each what the upload step, the clean stage and its sink do with many.

An order has one log and its `name`, the `input` settings and their hash as `reading`, the hashes of the `forgotten`,
and the `settled` deliveries, which are not read.
"""

import logging
import logging.handlers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alsobought_mr import clean, logs
from alsobought_mr.errors import Refusal
from alsobought_mr.logs.forgetting import Forgetting
from alsobought_mr.logs.sorting import Cleaned, Sorter
from alsobought_mr.parsing.input import Input
from alsobought_mr.records import files
from alsobought_mr.records.streaming import Record, Task, already_sharded, main

CLIENTS = ("backports-zstd", "cramjam", "et-xmlfile", "fastavro", "openpyxl", "pyarrow", "tzdata")
"""It needs these packages for the formats of logs."""
LOGGED = logging.handlers.BufferingHandler(capacity=1_000)
"""What a task logs goes back with its result, since the user reads the driver's log."""


@dataclass
class CleanedLog:
    delivery: str = ""
    refusal: str = ""
    reading: Cleaned = field(default_factory=Cleaned)
    logged: list[tuple[int, str]] = field(default_factory=list)


mapper = already_sharded


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    return files.each_order(task, values, partial(_clean, told=set()))


def _clean(order: dict[str, Any], copies: list[Path], folder: Path, *, told: set[str]) -> CleanedLog:
    [path], name, settings, cleaned = copies, order["name"], Input(**order["input"]), CleanedLog()
    try:
        id = cleaned.delivery = logs.delivery_id(path, name, reading=order["reading"])
        if id not in order["settled"]:
            sorter = Sorter(
                log=name, folder=folder, forgotten=Forgetting(np.array(order["forgotten"], np.uint64))
            )
            chunks = logs.chunks(path, name, id, settings, told=told)
            for record in clean.mapper(Task(logs.clean_params(settings)), chunks):
                sorter.add(record)
            sorter.close()
            cleaned.reading = sorter.cleaned
    except Refusal as refusal:
        cleaned.refusal = str(refusal)
    cleaned.logged = [(each.levelno, each.getMessage()) for each in LOGGED.buffer]
    LOGGED.flush()
    return cleaned


if __name__ == "__main__":
    logging.getLogger("alsobought").setLevel(logging.INFO)
    logging.getLogger("alsobought").addHandler(LOGGED)
    main(mapper, reducer)
