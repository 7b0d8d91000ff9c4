"""The linear item-to-item model, as a ranker's document holds it. The driver fits it."""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from alsobought_mr.records.tables import Lists

HALF_WEIGHT_DAYS = 30
EMPTY: dict[str, Any] = {"ids": [], "listed": "", "weights": ""}


def recency(days_ago: np.ndarray) -> np.ndarray:
    """Return how much entries of a history count, both in fitting the model and in asking it."""
    return np.float32(HALF_WEIGHT_DAYS) / np.add(days_ago, HALF_WEIGHT_DAYS, dtype=np.float32)


def plain(ids: list[str], *, listed: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Write the model down. Each of the `ids` has a row of positions in `ids`, and a row of their weights."""
    return {
        "ids": ids,
        "listed": b64encode(listed.astype(np.int16).tobytes()).decode(),
        "weights": b64encode(weights.astype(np.float16).tobytes()).decode(),
    }


def lists_of(model: dict[str, Any], *, numbers: np.ndarray, items: int) -> Lists:
    """Read the model as lists of votes among so many `items`, in which its ids have these `numbers`."""
    listed = numbers[np.frombuffer(b64decode(model["listed"]), np.int16)]
    weights = np.frombuffer(b64decode(model["weights"]), np.float16).astype(np.float32)
    start, size = np.zeros(items, np.int64), np.zeros(items, np.int32)
    size[numbers] = length = len(listed) // max(len(numbers), 1)
    start[numbers] = np.arange(len(numbers)) * length
    return Lists(start=start, size=size, number=listed, vote=weights)
