"""What the ranker knows of an item: how popular it is, how lately, and how often it is had again or bought."""

import numpy as np

from alsobought_mr.events import BUY, DISLIKE
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.arrays import Arrays

BEST_SELLERS = 30
JUST_NOW = 1 / 8
"""This is the shorter of two half-lives, as a share of `trend_days`."""
PRIOR_USERS = 4
"""A rate is worked out as if the item had this many more users, so that a rare item's is not extreme."""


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
    items, is_liked = len(histories.item_id), histories.behaviour != DISLIKE
    return {
        name: np.bincount(histories.item, each * is_liked, items).astype(np.int64)
        for name, each in by_entry.items()
    }


def traits(totals: Arrays, *, tasted: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return a row of bytes for each item, on a logarithmic scale, from its `tallies` and `all_users`.

    They are shares and rates, and never counts, so that they mean the same in a sample as in the whole shop.
    A row ends with the `factors` of taste, which only the items numbered `tasted` have.
    """
    from alsobought_mr.kernels.ranking import FACTORS  # Airflow's DAG parser must not load the kernels.

    users = totals["all_users"]
    shares = [totals[name] / totals[name].sum() for name in ("all_users", "lately", "just_now")]
    trends = [share * users.sum() / (users + PRIOR_USERS) for share in shares[1:]]
    rates = [totals[name] / (users + PRIOR_USERS) for name in ("repeaters", "purchasers")]
    columns = [_byte(each, low=2**-24, high=2**-4) for each in shares]
    columns += [_byte(each, low=2**-5, high=2**4) for each in trends]
    columns += [_byte(each, low=2**-7, high=1) for each in rates]
    tastes = np.zeros((len(users), FACTORS), np.int8)
    tastes[tasted] = factors.reshape(-1, FACTORS)
    return np.column_stack([*columns, tastes.view(np.uint8)])


def _byte(values: np.ndarray, *, low: float, high: float) -> np.ndarray:
    return np.rint(255 * np.log2(values.clip(low, high) / low) / np.log2(high / low)).astype(np.uint8)


def best_sellers(totals: Arrays) -> np.ndarray:
    """Return the numbers of the items that have had most users lately."""
    best = np.argsort(-totals["lately"], kind="stable")[:BEST_SELLERS]
    return best[totals["lately"][best] > 0].astype(np.int32)
