"""A hash of text that is the same on every machine and in every release, unlike a library's."""

from typing import Any

import numba
import numpy as np
import polars as pl
from numba import uint8, uint32, uint64

from alsobought_mr.kernels.compiled import given, kernel


@numba.njit(inline="always")
def _mixed(value: Any) -> Any:
    """SplitMix64's last step, after which every bit depends on every other."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel(given(uint64))
def mix(values: np.ndarray) -> np.ndarray:
    mixed = np.empty(len(values), np.uint64)
    for at, value in enumerate(values):
        mixed[at] = _mixed(value)
    return mixed


@kernel(given(uint8), given(uint32))
def _fnv(text: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(lengths), np.uint64)
    at = np.uint64(0)
    for index, length in enumerate(lengths):
        value = np.uint64(0xCBF29CE484222325)
        for position in range(at, at + np.uint64(length)):
            value = (value ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        hashes[index] = _mixed(value)
        at += np.uint64(length)
    return hashes


def hash_ids(ids: pl.Series) -> np.ndarray:
    text = np.frombuffer(ids.str.join("").cast(pl.Binary).item(), np.uint8)
    return _fnv(text, ids.str.len_bytes().to_numpy())


def chosen(hashes: np.ndarray, share: float) -> np.ndarray:
    return hashes >> 11 < share * 2**53
