"""Count the bytes of files and rows that this process moves to and from the cluster."""

import threading


class Traffic:
    def __init__(self) -> None:
        self.bytes, self._lock = 0, threading.Lock()

    def add(self, count: int) -> None:
        with self._lock:
            self.bytes += count


TRAFFIC = Traffic()
