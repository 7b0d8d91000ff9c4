"""The weights of the scoring family. With every one at its NEUTRAL value, it is the classic model.

This module needs only numpy, because the API weighs carts with it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alsobought_mr.records import arrays

Model = Mapping[str, Any]
"""The `model` settings with every value filled in, and `now`, the time from which ages are counted."""

BEHAVIOURS = ("click_weight", "fav_weight", "cart_weight", "buy_weight")
NEUTRAL = {
    **dict.fromkeys(BEHAVIOURS, 1),
    "half_life_days": 0,
    "length_penalty": 0,
    "other_visit_weight": 1,
    "backward_weight": 1,
    "distance_decay": 0,
    "shrinkage": 0,
    "popularity_boost": 0,
    "voter_boost": 0,
    "trend_boost": 0,
    "vote_power": 1,
    "voter_decay": 0,
}
UNIT = 2**28
"""Weights are summed as whole multiples of 1 / UNIT. Unlike floats, these add up alike in any order."""
DAY = 86_400_000_000
"""Times are in microseconds."""
TREND_PRIOR = 10
"""An item's trend is pulled towards the shop's, as if it had this many more users of the usual age."""
LEAST_VOTE, LEAST_WEIGHT = 1e-24, 1e-12
"""Their product is still above zero in single precision, which the kernels rely on."""


def is_plain(model: Model) -> bool:
    """Whether pairs can simply be counted, which is quicker than weighing them."""
    return model["similarity"] != "bm25" and all(model[key] == NEUTRAL[key] for key in NEUTRAL)


def visits_ago(time: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For histories lying end to end, newest first. Items with one time are one visit, and have no order."""
    changes = np.cumsum(np.diff(time, prepend=time[:1]) != 0, dtype=np.int32)
    sizes = sizes[sizes > 0]
    return changes - np.repeat(changes[arrays.offsets(sizes)[:-1]], sizes)


def freshness(time: np.ndarray, now: int, half_life_days: float) -> np.ndarray:
    """1 now and a half after one half-life. Its tail is longer than an exponential's, which suits rare items."""
    return 1 / (1 + np.maximum(now - time, 0) * ((2**0.5 - 1) / (half_life_days * DAY))) ** 2


def recent(model: Model, time: np.ndarray) -> np.ndarray:
    """What interactions at these times add to their items' trend. Whole numbers, for the same reason as UNIT."""
    return np.ceil(freshness(time, model["now"], model["trend_days"]) * 2**20)


def evidence(
    model: Model, time: np.ndarray, behaviour: np.ndarray, sizes: np.ndarray, items: int
) -> np.ndarray:
    """What each entry of some histories adds, in UNITs, to the rows of the other items in its history."""
    lengths = np.maximum(sizes, 1.0)
    by_user = UNIT * lengths ** -float(model["length_penalty"])
    if model["similarity"] == "bm25":
        by_user *= np.log(items / (1 + lengths)) ** 2
    weight = np.repeat(by_user, sizes) * _strength(model)[behaviour]
    if model["half_life_days"]:
        weight *= freshness(time, model["now"], model["half_life_days"])
    return weight.astype(np.float32)


def closeness(model: Model, farthest: int) -> tuple[np.ndarray, np.ndarray]:
    """What a pair counts, by the visits between its items: if the neighbour came later, and if earlier."""
    apart = model["other_visit_weight"] * np.arange(1.0, farthest + 1) ** -model["distance_decay"]
    return np.r_[1, apart].astype(np.float32), np.r_[1, apart * model["backward_weight"]].astype(np.float32)


def boosts(model: Model, users: np.ndarray, lately: np.ndarray | None) -> np.ndarray:
    """What turns a neighbour's score into its vote. `lately` is `recent`, summed by item."""
    boost = np.maximum(users, 1.0) ** model["popularity_boost"]
    if lately is not None:
        trend = (lately * (users.sum() / lately.sum()) + TREND_PRIOR) / (users + TREND_PRIOR)
        boost *= trend ** model["trend_boost"]
    return boost.astype(np.float32)


def votes(model: Model, boosted: np.ndarray, users: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For lists of these sizes, whose own items have so many users. A power under 1 favours broad support."""
    by_voter = np.repeat(np.maximum(users, 1.0) ** model["voter_boost"], sizes)
    return np.maximum((boosted * by_voter) ** model["vote_power"], LEAST_VOTE).astype(np.float32)


def voter_weights(model: Model, ago: np.ndarray, behaviour: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How much each of a user's items counts when their neighbours are added up.

    Behaviours are relative to the user's strongest, so a cart, which has none, is weighed like a history.
    """
    strength, sizes = _strength(model)[behaviour], sizes[sizes > 0]
    strongest = np.maximum.reduceat(strength, arrays.offsets(sizes)[:-1])
    weight = _recency(model, int(ago.max(initial=0)) + 1)[ago] * (strength / np.repeat(strongest, sizes))
    return np.maximum(weight, LEAST_WEIGHT).astype(np.float32)


def cart_weights(model: Model, count: int) -> np.ndarray:
    """The `voter_weights` of so many items, newest first, each a visit of its own."""
    weight = np.maximum(_recency(model, count), LEAST_WEIGHT).astype(np.float32)
    weight[model["max_items_per_user"] or count :] = 0
    return weight


def _recency(model: Model, visits: int) -> np.ndarray:
    return np.arange(1.0, visits + 1) ** -model["voter_decay"]


def _strength(model: Model) -> np.ndarray:
    return np.array([model[key] for key in BEHAVIOURS], np.float64)
