"""Numeric columns on disk, one raw file each, written by appending and read by memory map."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

Arrays = dict[str, np.ndarray]
END = -1
"""This mark stands before and after each history, so that a kernel can walk outwards from any entry."""
UNIT = 2**28
"""Weights are summed as whole multiples of 1 / UNIT. Unlike floats, these add up alike in any order."""


def append(folder: Path, columns: Mapping[str, ArrayLike]) -> None:
    for name, column in columns.items():
        array = np.ascontiguousarray(column)
        with (folder / f"{name}.{array.dtype}.bin").open("ab") as file:
            file.write(array.data)


def load(folder: Path) -> Arrays:
    columns = {}
    for path in folder.glob("*.bin"):
        name, dtype, _ = path.name.split(".")
        columns[name] = np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)
    return columns


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def offsets(sizes: ArrayLike) -> np.ndarray:
    """Return where each list starts when lists of these sizes lie end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the positions covered by each (start, size), in order."""
    bounds = offsets(sizes)
    positions = np.arange(bounds[-1])
    positions += np.repeat(starts - bounds[:-1], sizes)
    return positions


def batches(sizes: ArrayLike, entries: int) -> Iterator[slice]:
    """Cut a run of lists into equal slices of up to about so many entries. An empty list counts as one."""
    bounds = offsets(np.maximum(sizes, 1))
    count = -(-bounds[-1] // entries)
    cuts = np.unique(np.searchsorted(bounds, np.linspace(0, bounds[-1], count + 1).astype(np.int64)))
    return map(slice, cuts[:-1].tolist(), cuts[1:].tolist())
