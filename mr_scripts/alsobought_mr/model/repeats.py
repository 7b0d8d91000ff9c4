"""`buy-again`: a user's own purchases, by how often and how lately they bought each, and how often others rebuy it."""

import numpy as np

from alsobought_mr.events import BUY
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.records import arrays

HALF_LIFE_DAYS = 30
PRIOR_BUYERS = 5
"""An item's repeat rate is pulled towards the shop's, as if it had this many more of the usual buyers."""
MOST_ITEMS = 100


def count(histories: Histories, orders: Histories, *, order_user: np.ndarray, now: int) -> arrays.Arrays:
    """Fill in `histories.purchases`, and return each item's `buyers` and `rebuyers`."""
    items, bought = len(histories.item_id), np.flatnonzero(histories.behaviour >= BUY)
    user, item = np.repeat(np.arange(len(histories.size)), histories.size)[bought], histories.item[bought]
    by_key = np.argsort(keys := user * items + item)
    entry = by_key[
        keys[by_key].searchsorted(np.repeat(order_user.astype(np.int64), orders.size) * items + orders.item)
    ]
    histories.purchases = np.zeros(len(histories.item), np.float32)
    fresh = weights.freshness(orders.time, now, HALF_LIFE_DAYS)
    histories.purchases[bought] = np.bincount(entry, fresh, len(keys))
    times = np.bincount(entry, minlength=len(keys))
    return {
        name: np.bincount(item[times >= least], minlength=items).astype(np.int32)
        for name, least in (("buyers", 1), ("rebuyers", 2))
    }


def repeat_rates(popularity: arrays.Arrays) -> np.ndarray:
    buyers, rebuyers = popularity["buyers"], popularity["rebuyers"]
    usual = (rebuyers.sum() + 1) / (buyers.sum() + 2)
    return ((rebuyers + PRIOR_BUYERS * usual) / (buyers + PRIOR_BUYERS)).astype(np.float32)


def lists(*, sizes: np.ndarray, items: np.ndarray, purchases: np.ndarray, rates: np.ndarray) -> arrays.Arrays:
    """Rank the purchased entries of histories with these `sizes`."""
    bought = np.flatnonzero(purchases)
    user, number = np.repeat(np.arange(len(sizes)), sizes)[bought], items[bought]
    score, size = purchases[bought] * rates[number], np.bincount(user, minlength=len(sizes))
    kept = np.minimum(size, MOST_ITEMS).astype(np.int32)
    best = np.lexsort((number, -score, user))[arrays.spans(arrays.offsets(size)[:-1], kept)]
    return {"size": kept, "number": number[best], "score": score[best]}
