"""The formulas that weigh pairs, neighbours and voters. docs/model.md derives them."""

import numpy as np

from alsobought_mr.model.parameters import BEHAVIOUR_WEIGHTS, Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import UNIT

DAY = 86_400_000_000
"""Times are in microseconds."""
TREND_PRIOR = 10
"""An item's trend is pulled towards the shop's, as if it had this many more users of the usual age."""
LEAST_VOTE, LEAST_WEIGHT = 1e-24, 1e-12
"""Their product is still above zero in single precision, which the kernels rely on."""


def visits_ago(time: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Count the later visits for each entry of some histories. Items that share a time are one visit."""
    changes = np.cumsum(np.diff(time, prepend=time[:1]) != 0, dtype=np.int32)
    sizes = sizes[sizes > 0]
    return changes - np.repeat(changes[arrays.offsets(sizes)[:-1]], sizes)


def days_ago(time: np.ndarray, now: int) -> np.ndarray:
    return ((now - time.clip(0, now)) / DAY).astype(np.float32)


def freshness(time: np.ndarray, now: int, half_life_days: float) -> np.ndarray:
    """Return 1 now and 1/2 after one half-life. The tail is longer than an exponential's, for rare items."""
    return 1 / (1 + np.maximum(now - time, 0) * ((2**0.5 - 1) / (half_life_days * DAY))) ** 2


def recent(parameters: Parameters, time: np.ndarray) -> np.ndarray:
    """Return what interactions at these times add to their items' trend, in whole numbers like UNIT."""
    return np.ceil(freshness(time, parameters.now, parameters.trend_days) * 2**20)


def evidence(
    parameters: Parameters, time: np.ndarray, behaviour: np.ndarray, sizes: np.ndarray, items: int
) -> np.ndarray:
    """Return what each entry of some histories adds, in UNITs, to the rows of the other items in its history."""
    lengths = np.maximum(sizes, 1.0)
    by_user = UNIT * lengths ** -float(parameters.length_penalty)
    if parameters.similarity == "bm25":
        by_user *= np.log(items / (1 + lengths)) ** 2
    weight = np.repeat(by_user, sizes) * _strength(parameters)[behaviour]
    if parameters.half_life_days:
        weight *= freshness(time, parameters.now, parameters.half_life_days)
    return weight.astype(np.float32)


def closeness(parameters: Parameters, farthest: int) -> np.ndarray:
    """Return a pair's weight by the neighbour's visit, from the `farthest` later one to the farthest earlier one."""
    apart = parameters.other_visit_weight * np.arange(1.0, farthest + 1) ** -parameters.distance_decay
    return np.r_[apart[::-1], 1, apart * parameters.backward_weight].astype(np.float32)


def boosts(parameters: Parameters, users: np.ndarray, lately: np.ndarray | None) -> np.ndarray:
    """Return the factor that turns each item's score into its vote. `lately` is `recent`, summed by item."""
    boost = np.maximum(users, 1.0) ** parameters.popularity_boost
    if lately is not None:
        trend = (lately * (users.sum() / lately.sum()) + TREND_PRIOR) / (users + TREND_PRIOR)
        boost *= trend**parameters.trend_boost
    return boost.astype(np.float32)


def votes(parameters: Parameters, boosted: np.ndarray, users: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the votes of lists with these `sizes`, whose own items have so many `users`."""
    by_voter = np.repeat(np.maximum(users, 1.0) ** parameters.voter_boost, sizes)
    return np.maximum((boosted * by_voter) ** parameters.vote_power, LEAST_VOTE).astype(np.float32)


def voter_weights(
    parameters: Parameters, ago: np.ndarray, behaviour: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Return how much each of a user's items counts when their neighbours are added up.

    Behaviours are relative to the user's strongest, so a cart, which has none, is weighed like a history.
    """
    strength, sizes = _strength(parameters)[behaviour], sizes[sizes > 0]
    strongest = np.maximum.reduceat(strength, arrays.offsets(sizes)[:-1])
    recency = np.arange(1.0, int(ago.max(initial=0)) + 2) ** -parameters.voter_decay
    weight = recency[ago] * (strength / np.repeat(strongest, sizes))
    return np.maximum(weight, LEAST_WEIGHT).astype(np.float32)


def _strength(parameters: Parameters) -> np.ndarray:
    """Return each behaviour's weight, by its code. The last is a dislike's, which never votes."""
    return np.array([*(getattr(parameters, key) for key in BEHAVIOUR_WEIGHTS), LEAST_WEIGHT], np.float64)
