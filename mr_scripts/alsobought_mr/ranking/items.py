"""What the ranker knows of the items: their popularity, trends, rates, categories and models."""

from dataclasses import dataclass

import numpy as np

from alsobought_mr.events import BUY
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Lists

BEST_SELLERS = 30
JUST_NOW = 1 / 8
"""This is the shorter of two half-lives, as a share of `trend_days`."""
PRIOR_USERS = 4
"""A rate is worked out as if the item had this many more users, so that a rare item's is not extreme."""
STATISTICS = ("users", "lately", "just_now", "trend", "surge", "repeat_rate", "purchase_rate")
DIMENSIONS = 4
LEVELS = ("category", "parent")
ROW = np.dtype(
    [
        *((name, np.uint8) for name in STATISTICS),
        ("embedding", np.int8, DIMENSIONS),
        *((level, np.uint16) for level in LEVELS),
        *((f"{level}_lately", np.uint8) for level in LEVELS),
    ]
)
CATEGORY_SHARES = (2 ** np.linspace(-20, 0, 256)).astype(np.float32)
"""A byte stands for one of these shares of a category."""


@dataclass(frozen=True, kw_only=True)
class Items:
    rows: np.ndarray
    """Each item has a ROW."""
    best_sellers: np.ndarray
    linear: Lists
    """The linear model's weights, which may be negative. Only popular items have any."""


def described(totals: Arrays, *, categories: np.ndarray) -> np.ndarray:
    """Return the items' rows without embeddings, from their `tallies`, `all_users` and codes at the LEVELS.

    The statistics are shares and rates, and never counts, so that they mean the same in a sample as in the
    whole shop. Each is a byte on a logarithmic scale.
    """
    users = totals["all_users"]
    rows = np.zeros(len(users), ROW)
    for name, tally in {"users": "all_users", "lately": "lately", "just_now": "just_now"}.items():
        rows[name] = _byte(totals[tally] / totals[tally].sum(), low=2**-24, high=2**-4)
    for name, tally in {"trend": "lately", "surge": "just_now"}.items():
        rise = totals[tally] / totals[tally].sum() * users.sum() / (users + PRIOR_USERS)
        rows[name] = _byte(rise, low=2**-5, high=2**4)
    for name, tally in {"repeat_rate": "repeaters", "purchase_rate": "purchasers"}.items():
        rows[name] = _byte(totals[tally] / (users + PRIOR_USERS), low=2**-7, high=1)
    for level, codes in zip(LEVELS, categories, strict=True):
        shares = np.bincount(codes, totals["lately"]) / totals["lately"].sum()
        rows[level], rows[f"{level}_lately"] = codes, _byte(shares, low=2**-20, high=1)[codes]
    return rows


def best_sellers(totals: Arrays) -> np.ndarray:
    """Return the numbers of the items that have had most users lately."""
    best = np.argsort(-totals["lately"], kind="stable")[:BEST_SELLERS]
    return best[totals["lately"][best] > 0].astype(np.int32)


def tallies(histories: Histories, parameters: Parameters) -> Arrays:
    """Count by `item_id`, in whole numbers that add up alike over any shards."""
    time = np.maximum(histories.time, 0)
    by_entry = {
        "lately": np.ceil(weights.freshness(time, parameters.now, parameters.trend_days) * 2**20),
        "just_now": np.ceil(
            weights.freshness(time, parameters.now, parameters.trend_days * JUST_NOW) * 2**20
        ),
        "repeaters": histories.events > 1,
        "purchasers": histories.behaviour == BUY,
    }
    items, in_window = len(histories.item_id), histories.in_window(parameters)
    return {
        name: np.bincount(histories.item, each * in_window, items).astype(np.int64)
        for name, each in by_entry.items()
    }


def _byte(values: np.ndarray, *, low: float, high: float) -> np.ndarray:
    return np.rint(255 * np.log2(values.clip(low, high) / low) / np.log2(high / low)).astype(np.uint8)
