"""The two kinds of table that stages take as side files and that make up a generation."""

import shutil
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from alsobought_mr.records import arrays


def text_order(ids: pl.Series) -> np.ndarray:
    """Sort like `arg_sort`, with nulls last.

    The eight bytes after the common prefix are sorted as numbers, which is ten times as quick. Only ids that
    agree in those are compared as text.
    """
    low, high = str(ids.min()).encode(), str(ids.max()).encode()
    common = next((at for at, byte in enumerate(low) if byte != high[at]), len(low))
    padded = (pl.first().bin.slice(common, 8) + bytes(8)).bin.slice(0, 8)
    head = padded.bin.reinterpret(dtype=pl.UInt64, endianness="big").fill_null(2**64 - 1)
    heads = ids.cast(pl.Binary).to_frame().select(head).to_series().to_numpy()
    order = np.argsort(heads).astype(np.uint32)
    same = np.diff(heads[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    order[tied] = order[tied][ids.gather(order[tied]).arg_sort(nulls_last=True).to_numpy()]
    return order


class Dictionary:
    """A dictionary translates between text ids and the dense numbers that the kernels work with.

    `ids.arrow` has the ids in text order. `number` gives each one's number, and `position` leads back.
    Any other column, such as `users`, is by number.
    """

    def __init__(self, folder: Path) -> None:
        self.file = folder / "ids.arrow"
        self.columns = arrays.load(folder)

    @staticmethod
    def write(folder: Path, ids: pl.Series) -> None:
        """`ids` is by number. A null is a number that no longer has an id."""
        folder.mkdir(parents=True, exist_ok=True)
        number = text_order(ids)[: ids.count()].astype(np.int32)
        position = np.full(len(ids), -1, np.int32)
        position[number] = np.arange(len(number))
        arrays.append(folder, {"number": number, "position": position})
        pl.DataFrame({"id": ids.gather(number)}).write_ipc(
            folder / "ids.arrow", compat_level=pl.CompatLevel.oldest(), record_batch_size=len(ids) + 1
        )

    def __len__(self) -> int:
        return len(self.columns["position"])

    @property
    def lookup_bytes(self) -> int:
        """Return the memory that `numbers` takes at its peak, on top of the size of the files."""
        return self.file.stat().st_size + 24 * len(self)

    @cached_property
    def ids(self) -> pl.Series:
        return pl.read_ipc(self.file)["id"]

    def numbers(self, ids: pl.Series) -> np.ndarray:
        """Look up ids, all of which must be in the table. A hash's first bits lead to its place, or just before it."""
        seed, hashes, numbers = self._by_hash
        shift, firsts = self._by_first_bits
        wanted = ids.hash(seed).to_numpy()
        at = firsts.take((wanted >> shift).view(np.int64))
        behind = np.flatnonzero(hashes.take(at) < wanted)
        while len(behind):
            at[behind] += 1
            behind = behind[hashes.take(at[behind]) < wanted[behind]]
        return numbers.take(at, mode="clip")

    def find(self, ids: pl.Series) -> np.ndarray:
        """Look up ids that may not be in the table, and return -1 for those."""
        nearest = self.numbers(ids)
        return np.where((self.text(nearest) == ids).to_numpy(), nearest, -1)

    @cached_property
    def _by_hash(self) -> tuple[int, np.ndarray, np.ndarray]:
        """Return a seed under which no two ids share a hash, the hashes in order, and their numbers.

        The largest possible hash follows the others, and ends every search.
        """
        seed = 0
        while True:
            hashes = self.ids.hash(seed).to_numpy()
            order = np.argsort(hashes)
            if np.diff(hashes := hashes[order]).all():
                return seed, np.append(hashes, np.uint64(2**64 - 1)), self.columns["number"][order]
            seed += 1

    @cached_property
    def _by_first_bits(self) -> tuple[int, np.ndarray]:
        """Return how many bits of a hash are dropped and, for each value of the others, where its hashes start."""
        hashes = self._by_hash[1][:-1]
        bits = max(1, len(hashes).bit_length())
        counts = np.bincount((hashes >> 64 - bits).view(np.int64), minlength=2**bits)
        return 64 - bits, (np.cumsum(counts) - counts).astype(np.int32)

    def text(self, numbers: np.ndarray) -> pl.Series:
        return self.ids.gather(self.columns["position"][numbers])


class Translation:
    """A side table that gives some ids another, such as a variant its product."""

    def __init__(self, folder: Path) -> None:
        self.keys, self.values = Dictionary(folder), pl.read_ipc(folder / "values.arrow").to_series()

    @classmethod
    def if_there(cls, folder: Path) -> "Translation | None":
        return cls(folder) if (folder / "values.arrow").exists() else None

    @staticmethod
    def write(folder: Path, *, keys: pl.Series, values: pl.Series) -> None:
        """Write nothing if there are no keys."""
        if len(keys):
            Dictionary.write(folder, keys)
            values.to_frame().write_ipc(folder / "values.arrow")

    def get(self, ids: pl.Series) -> pl.Series:
        """Return null for an id that is not in the table."""
        return self.values.gather(pl.Series(self.keys.find(ids)).replace(-1, None)).alias(ids.name)


class Lists:
    """Each number has a ranked list. `start` and `size` say where it lies in the other `columns`."""

    def __init__(self, *, start: np.ndarray, size: np.ndarray, **columns: np.ndarray) -> None:
        self.start, self.size, self.columns = start, size, columns

    @classmethod
    def open(cls, folder: Path) -> "Lists":
        return cls(**arrays.load(folder))

    @cached_property
    def votes(self) -> np.ndarray:
        """A model without weights votes with its scores. Lists without either have none, and each entry counts 1."""
        return self.columns.get("vote", self.columns.get("score", np.empty(0, np.float32)))

    def rows(self, numbers: np.ndarray) -> arrays.Arrays:
        """Return these lists, end to end."""
        where = arrays.spans(self.start[numbers], self.size[numbers])
        return {name: column[where] for name, column in self.columns.items()}


class ListsWriter:
    """A writer takes lists in any order, since shards finish in any order."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)  # An earlier attempt may have left some of it.
        folder.mkdir(parents=True)
        self.folder = folder
        self.numbers: list[np.ndarray] = []
        self.sizes: list[np.ndarray] = []

    def add(self, numbers: np.ndarray, sizes: np.ndarray, entries: arrays.Arrays) -> None:
        self.numbers.append(np.array(numbers, np.int32))
        self.sizes.append(np.array(sizes, np.int32))
        arrays.append(self.folder, entries)

    def close(self, count: int) -> None:
        numbers, sizes = np.concatenate(self.numbers), np.concatenate(self.sizes)
        start, size = np.zeros(count, np.int64), np.zeros(count, np.int32)
        start[numbers], size[numbers] = arrays.offsets(sizes)[:-1], sizes
        arrays.append(self.folder, {"start": start, "size": size})
