"""Put and delete many rows, in batches over several connections. All of it is safe to repeat."""

import base64
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from alsobought_mr.hbase.cells import Put
from alsobought_mr.hbase.connections import Address, Connections
from alsobought_mr.records.streaming import Task, job_secret

BATCH_ROWS, BATCH_BYTES = 2_000, 1_500_000
"""A framed gateway takes at most 2 MiB in a call."""
CELL_OVERHEAD = 16


class Writer:
    """Each method returns its number of rows. With no `threads` it uses the connection of the one that calls it."""

    def __init__(self, gateway: Connections, *, threads: int, count_bytes: Callable[[int], None]) -> None:
        self.gateway, self.threads, self.count_bytes = gateway, threads, count_bytes

    def put(self, table: str, rows: Iterable[Put]) -> int:
        return self._send(table, _put, self._batches(rows))

    def delete(self, table: str, keys: Iterable[bytes], *, family: bytes = b"cf") -> int:
        return self._send(table, partial(_delete, family=family), self._batches((key, {}) for key in keys))

    def clear(self, table: str, generation: str, *, start: bytes = b"", stop: bytes = b"") -> int:
        """Delete a generation's rows in a range of keys. They are found by a scan, so a dead load is cleared too."""
        keys = self._keys(table, containing=generation, start=start, stop=stop)
        return self.delete(table, (key for key in keys if key.endswith(f"\0{generation}".encode())))

    def _keys(self, table: str, *, containing: str, start: bytes, stop: bytes) -> Iterator[bytes]:
        """Each batch is a short scan of its own, so that no scanner has to outlive a slow delete."""
        only = f"RowFilter(=, 'substring:{containing}') AND FirstKeyOnlyFilter() AND KeyOnlyFilter()"

        def scan(opened: Any) -> list[bytes]:
            found = opened.scan(start, stop or None, filter=only, limit=BATCH_ROWS, batch_size=BATCH_ROWS)
            return [key for key, _ in found]

        while keys := self.gateway.on(table, scan):
            self.count_bytes(sum(map(len, keys)))
            yield from keys
            start = keys[-1] + b"\0"

    def _batches(self, rows: Iterable[Put]) -> Iterator[list[Put]]:
        batch: list[Put] = []
        size = 0
        for key, cells in rows:
            own = len(key) + sum(len(name) + len(cell) + CELL_OVERHEAD for name, cell in cells.items())
            if batch and (size + own > BATCH_BYTES or len(batch) == BATCH_ROWS):
                self.count_bytes(size)
                yield batch
                batch, size = [], 0
            batch.append((key, cells))
            size += own
        if batch:
            self.count_bytes(size)
            yield batch

    def _send(self, table: str, write: Callable[[Any, list[Put]], None], batches: Iterable[list[Put]]) -> int:
        """Only a few of the batches are in memory at once."""
        pending: deque[Future] = deque()
        count = 0

        def send(batch: list[Put]) -> int:
            self.gateway.on(table, lambda opened: write(opened, batch))
            return len(batch)

        if not self.threads:
            return sum(map(send, batches))
        with ThreadPoolExecutor(self.threads) as pool:
            for batch in batches:
                if len(pending) > 2 * self.threads:
                    pending.popleft().result()
                pending.append(pool.submit(send, batch))
                count += len(batch)
            for future in pending:
                future.result()
        return count


@contextmanager
def writer_of(task: Task) -> Iterator[Writer]:
    """With Kerberos, the job's secret is a ticket for the gateway. It goes in a file that only its owner can read."""
    if task.client:
        yield task.client
        return
    address = Address(**task.params["gateway"])
    with tempfile.NamedTemporaryFile(buffering=0) as tickets:
        if address.kerberos_service:
            tickets.write(base64.b64decode(job_secret()))
            os.environ["KRB5CCNAME"] = f"FILE:{tickets.name}"
        yield Writer(
            Connections(address),
            threads=task.params["writers"],
            count_bytes=lambda count: task.counters.update(hbase_bytes=count),
        )


def _put(table: Any, rows: list[Put]) -> None:
    with table.batch() as batch:
        for key, cells in rows:
            batch.put(key, cells)


def _delete(table: Any, rows: list[Put], *, family: bytes) -> None:
    with table.batch() as batch:
        for key, _ in rows:
            batch.delete(key, [family])
