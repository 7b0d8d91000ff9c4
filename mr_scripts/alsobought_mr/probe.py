"""The job of `alsobought doctor`: a task that loads the kernels and some `modules`, and says where it ran."""

import importlib
import platform
import time
from collections.abc import Iterator

import numba
import polars as pl

from alsobought_mr.kernels import pairs  # noqa: F401
from alsobought_mr.records.streaming import Record, Task, main


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    time.sleep(task.params.get("seconds", 0))  # The job that `doctor` kills must not end first.
    found = f"Python {platform.python_version()}, polars {pl.__version__} and numba {numba.__version__}"
    for key, _ in records:
        task.counters["probes"] += 1
        yield key, f"{found} on {platform.node()}".encode()
    for module in task.params.get("modules", ()):
        importlib.import_module(module)


if __name__ == "__main__":
    main(mapper)
