"""A hash of text that is the same on every machine and in every release, unlike a library's."""

from collections.abc import Iterable
from typing import Any

import numba
import numpy as np
import polars as pl
from numba import uint8, uint32, uint64

from alsobought_mr.kernels.compiled import given, kernel

OFFSET = 0xCBF29CE484222325
SEPARATOR, MARK, DIGIT, LETTER = range(4)
DISTINCTIVE, LONGEST = 5, 256
"""These are lengths of ids, in bytes."""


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


@numba.njit(inline="always")
def _step(value: Any, byte: Any) -> Any:
    """Take one more byte into an FNV-1a hash."""
    return (value ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@kernel(given(uint8), given(uint32))
def _fnv(text: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(lengths), np.uint64)
    at = np.uint64(0)
    for index, length in enumerate(lengths):
        value = np.uint64(OFFSET)
        for position in range(at, at + np.uint64(length)):
            value = _step(value, text[position])
        hashes[index] = _mixed(value)
        at += np.uint64(length)
    return hashes


def _bytes(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    return np.frombuffer(
        texts.str.join("").cast(pl.Binary).item(), np.uint8
    ), texts.str.len_bytes().to_numpy()


def hash_ids(ids: pl.Series) -> np.ndarray:
    return _fnv(*_bytes(ids))


@kernel(given(uint8), given(uint32), given(uint8), given(uint8), given(uint64))
def _mentions(
    text: np.ndarray, lengths: np.ndarray, classes: np.ndarray, prefix: np.ndarray, hashes: np.ndarray
) -> np.ndarray:
    found, seed, first = np.zeros(len(lengths), np.bool_), np.uint64(OFFSET), 0
    for byte in prefix:
        seed = _step(seed, byte)
    for row, length in enumerate(lengths):
        last = first + int(length)
        for start in range(first, last):
            before, value = classes[text[start - 1]] if start > first else SEPARATOR, seed
            for end in range(start, min(last, start + LONGEST)):
                if classes[text[end]] == SEPARATOR:
                    break
                value, after = (
                    _step(value, text[end]),
                    classes[text[end + 1]] if end + 1 < last else SEPARATOR,
                )
                opens, closes, is_long = before <= MARK, after <= MARK, end + 1 - start >= DISTINCTIVE
                if (opens and (closes or is_long or after != classes[text[end]])) or (
                    closes and (is_long or before != classes[text[start]])
                ):
                    place = np.searchsorted(hashes, _mixed(value))
                    found[row] |= place < len(hashes) and hashes[place] == _mixed(value)
        first = last
    return found


def mentions(texts: pl.Series, hashes: np.ndarray, *, prefixes: Iterable[str]) -> np.ndarray:
    """Tell which texts have an id whose hash, after one of the prefixes, is among some sorted ones.

    A cut line runs into the next, so an id may also begin or end a word: if it is DISTINCTIVE, or if letters
    meet digits there.
    """
    classes = np.array([_class_of(bytes([byte])) for byte in range(256)], np.uint8)
    text, lengths = _bytes(texts)
    found = [
        _mentions(text, lengths, classes, np.frombuffer(each.encode(), np.uint8), hashes) for each in prefixes
    ]
    return np.any(found, axis=0)


def _class_of(byte: bytes) -> int:
    if byte in b',;|\t\x01"':
        return SEPARATOR
    return DIGIT if byte.isdigit() else LETTER if byte.isalpha() or not byte.isascii() else MARK


def chosen(hashes: np.ndarray, share: float) -> np.ndarray:
    return hashes >> 11 < share * 2**53
