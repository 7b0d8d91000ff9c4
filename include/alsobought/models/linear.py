"""Fit EASE (Steck, 2019), a linear item-to-item model that has a closed form, to the recently most popular items.

Neighbour lists count each pair by itself. This model weighs an item given all the others, and so reads a long history.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.weights import days_ago, recent
from alsobought_mr.ranking.linear import EMPTY, plain, recency

MOST_ITEMS, FEWEST_USERS = 2_000, 20
LIST_LENGTH = 100
"""Each item keeps so many of its weights: the largest, of either sign."""
PENALTY = 20
"""This is the L2 penalty, in units of the mean of the Gram matrix's diagonal."""
TREND_DAYS = 7
"""Recent popularity has this half-life."""
STEPS = 256
"""Inputs are whole numbers up to this, so that their products add up alike in any order of the users."""


def fit(histories: Histories, parameters: Parameters) -> dict[str, Any]:
    """Return the model for a ranker's document.

    It offers items that are new to a user. So an item's weights are scaled by the root of the share of its users
    who have had it only once, and lately, and its regulars do not make it a trend.
    """
    from scipy import linalg, sparse  # Only a night with a ranker should pay for loading these.

    # In float32, the sums over a few hundred users would already be rounded.
    value = np.rint(STEPS * recency(days_ago(histories.time, parameters.now)), dtype=np.float64)
    users = np.bincount(histories.item[value > 0], minlength=len(histories.item_id))
    fresh = recent(replace(parameters, trend_days=TREND_DAYS), histories.time.clip(0))
    lately = np.bincount(histories.item, fresh)
    common = np.flatnonzero(users >= max(FEWEST_USERS, parameters.min_voter_users))
    head = common[np.argsort(-lately[common], kind="stable")[:MOST_ITEMS]]
    if not len(head):
        return EMPTY

    matrix = sparse.csr_array((value, histories.item, histories.bounds), (len(histories.size), len(users)))[
        :, head
    ]
    gram = (matrix.T @ matrix).toarray()
    gram = (gram / gram.diagonal().mean()).astype(np.float32)
    gram[np.diag_indices(len(head))] += PENALTY
    inverse = linalg.inv(gram, overwrite_a=True, assume_a="pos")
    weights = inverse / -inverse.diagonal()
    np.fill_diagonal(weights, 0)

    length = min(LIST_LENGTH, len(head))
    listed = np.sort(np.argpartition(-np.abs(weights), length - 1)[:, :length])
    newcomers = np.bincount(histories.item, fresh * (histories.events == 1))
    trend = np.sqrt(newcomers[head] / users[head])
    kept = np.take_along_axis(weights, listed, axis=1) * trend[listed]
    ids = histories.item_id.gather(head).to_list()
    return plain(ids, listed=listed, weights=kept / (np.abs(kept).max() or 1))
