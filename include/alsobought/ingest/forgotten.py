"""The people to keep out of later runs. Only a hash of each id is stored."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl

from alsobought.core.documents import Document
from alsobought.core.home import Home, Lock
from alsobought_mr.logs.forgetting import Forgetting, hash_ids


class Hashes(Document):
    hashes: list[str] = []
    unerased: bool = False
    """Whether some were added whose stored events have not been erased yet."""


class Forgotten(Forgetting):
    def __init__(self, home: Path) -> None:
        self.home = Home(home)
        self._read()

    def _read(self) -> None:
        stored = Hashes.read_or_new(self.home.forgotten)
        self.hashes = np.array([int(text, 16) for text in stored.hashes], np.uint64)
        self.unerased = stored.unerased

    def _write(self) -> None:
        Hashes(hashes=[f"{each:x}" for each in self.hashes], unerased=self.unerased).write(
            self.home.forgotten
        )

    def add(self, users: Collection[str]) -> None:
        with self.home.locked(Lock.FORGOTTEN):
            self._read()
            self.hashes = np.union1d(self.hashes, hash_ids(pl.Series(list(users), dtype=pl.String)))
            self.unerased = True
            self._write()

    def mark_erased(self) -> None:
        """Note that the people known to this object are gone. Any who were added since are still to do."""
        erased = len(self.hashes)
        with self.home.locked(Lock.FORGOTTEN):
            self._read()
            self.unerased = len(self.hashes) > erased
            self._write()
