"""Small embeddings of the most popular items, which see the broad tastes in a whole history.

Neighbour lists see only a user's newest items, one at a time. That is too little where people buy hundreds of things.
"""

import numpy as np
import polars as pl

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.items import DIMENSIONS

MOST_ITEMS, FEWEST_USERS = 1_000, 20
ROUNDS = 12


def fit(histories: Histories, parameters: Parameters) -> tuple[pl.Series, np.ndarray]:
    """Return some items' ids, and their rows of the user-item matrix's leading singular vectors, as bytes."""
    users = np.bincount(histories.item)
    best = np.argsort(-users, kind="stable")[:MOST_ITEMS]
    best = best[users[best] >= max(FEWEST_USERS, parameters.min_voter_users)]
    if len(best) <= DIMENSIONS:
        return histories.item_id.clear(), np.zeros((0, DIMENSIONS), np.int8)
    column = np.full(len(users), -1)
    column[best] = np.arange(len(best))
    counted = column[histories.item] >= 0
    item, user = (
        column[histories.item[counted]],
        np.repeat(np.arange(len(histories.size)), histories.size)[counted],
    )
    damping = (np.bincount(user) + 5.0) ** -0.5

    vectors = np.random.default_rng(0).random((len(best), DIMENSIONS)) - 0.5
    for _ in range(ROUNDS):  # This is subspace iteration.
        by_user = (np.bincount(user, vector[item]) * damping for vector in vectors.T)
        vectors = np.linalg.qr(np.column_stack([np.bincount(item, each[user]) for each in by_user]))[0]
    return histories.item_id.gather(best), np.rint(vectors * (127 / np.abs(vectors).max())).astype(np.int8)
