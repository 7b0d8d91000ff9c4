"""Job: clean whole logs. It does with each what the upload step, the clean stage and its sink do with many.

An order has one log and its `name`, the `input` settings, the hashes of the `forgotten`, and the `settled` deliveries.
This is the one Streaming script outside mr_scripts/, because it needs the readers of every format.
"""

import logging
import logging.handlers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from alsobought.core.errors import Refusal
from alsobought.ingest import logs
from alsobought.ingest.deliveries import Log
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.output import CleanOutput, Reading
from alsobought.ingest.upload import Upload, delivery_id
from alsobought.settings.input import Input
from alsobought_mr import clean
from alsobought_mr.records import files
from alsobought_mr.records.streaming import Record, Task, already_sharded, main

CLIENTS = (
    "alsobought",
    *("annotated-types", "pydantic", "pydantic-core", "typing-extensions", "typing-inspection"),
    *("backports-zstd", "cramjam", "et-xmlfile", "fastavro", "openpyxl", "pyarrow"),
    *("filelock", "psutil", "tzdata"),
)
"""It needs these packages for the settings, and for the formats of logs."""
LOGGED = logging.handlers.BufferingHandler(capacity=1_000)
"""What a task logs goes back with its result, since the user reads the driver's log."""


@dataclass
class CleanedLog:
    delivery: str = ""
    refusal: str = ""
    reading: Reading = field(default_factory=Reading)
    logged: list[tuple[int, str]] = field(default_factory=list)


mapper = already_sharded


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    return files.each_order(task, values, partial(_clean, told=set()))


def _clean(order: dict[str, Any], copies: list[Path], folder: Path, *, told: set[str]) -> object:
    [path], name, settings, cleaned = copies, order["name"], Input(**order["input"]), CleanedLog()
    forgotten = Forgotten(folder)  # That is no home, so it knows of nobody yet.
    forgotten.hashes = np.array(order["forgotten"], np.uint64)
    try:
        id = cleaned.delivery = delivery_id(settings, path, name)
        if id not in order["settled"]:
            alone = Upload(logs=[Log(name=name, stamp="", delivery=id)], unread=[id])
            output = CleanOutput(alone, folder=folder, forgotten=forgotten)
            chunks = logs.chunks(path, name, id, settings, told=told)
            for record in clean.mapper(Task(logs.clean_params(settings)), chunks):
                output.add(record)
            output.close()
            cleaned.reading = output.readings[id]
    except Refusal as refusal:
        cleaned.refusal = str(refusal)
    cleaned.logged = [(each.levelno, each.getMessage()) for each in LOGGED.buffer]
    LOGGED.flush()
    return to_jsonable_python(cleaned)


if __name__ == "__main__":
    logging.getLogger("alsobought").setLevel(logging.INFO)
    logging.getLogger("alsobought").addHandler(LOGGED)
    main(mapper, reducer)
