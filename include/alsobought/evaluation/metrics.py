"""How good some lists are. Most metrics are a value for each user, so that two models can be compared in pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END

AT, DEPTH = 10, 40
Z = 1.96
"""Standard errors on either side of a 95% interval."""
ERRORS = 1.65
"""A gain of so many standard errors comes by chance once in twenty times."""


class Estimate(NamedTuple):
    value: float
    error: float

    @classmethod
    def of(cls, by_user: np.ndarray) -> "Estimate":
        """Estimate the mean. From a single user, the error is as large as a metric's range."""
        users = len(by_user)
        return cls(float(by_user.mean()), float(by_user.std(ddof=1) / users**0.5) if users > 1 else 1)

    @property
    def low(self) -> float:
        return self.value - Z * self.error

    @property
    def high(self) -> float:
        return self.value + Z * self.error

    @property
    def is_real(self) -> bool:
        return self.value > ERRORS * self.error


def padded(
    entries: np.ndarray, *, sizes: np.ndarray, length: int, starts: np.ndarray | None = None
) -> np.ndarray:
    """Give each list a row, which holds END where the list is short. Without `starts`, they lie end to end."""
    kept, matrix = np.minimum(sizes, length), np.full((len(sizes), length), END)
    starts = arrays.offsets(sizes)[:-1] if starts is None else starts
    matrix[np.arange(length) < kept[:, None]] = entries[arrays.spans(starts, kept)]
    return matrix


class Hits:
    """Which places of the `lists` hold a target. These are distinct pairs of a row and an item."""

    def __init__(self, lists: np.ndarray, target_row: np.ndarray, target_item: np.ndarray) -> None:
        self.wanted = np.bincount(target_row, minlength=len(lists))
        self.target_row, self.is_at = target_row, lists[target_row] == target_item[:, None]
        target, place = np.nonzero(self.is_at)
        self.found = np.zeros(lists.shape, bool)
        self.found[target_row[target], place] = True

    def _credits(self, at: int) -> np.ndarray:
        """Return what each target adds to its row's NDCG."""
        gains = 1 / np.log2(np.arange(at) + 2)
        ideal = np.cumsum(gains)[np.minimum(self.wanted, at) - 1]
        return (self.is_at[:, :at] * gains).sum(1) / ideal[self.target_row]

    def ndcg(self) -> np.ndarray:
        return np.bincount(self.target_row, self._credits(AT), len(self.wanted))

    def objective(self) -> np.ndarray:
        """Return what a model is chosen by, for each target. It is less noisy than NDCG@10 alone."""
        return (self._credits(AT) + self._credits(DEPTH)) / 2

    def recall(self) -> np.ndarray:
        return self.found[:, :AT].sum(1) / self.wanted

    def hit_rate(self) -> np.ndarray:
        return self.found[:, :AT].any(1).astype(float)


def gain(ours: Sequence[Hits], theirs: Sequence[Hits], *, groups: Sequence[np.ndarray]) -> Estimate:
    """Estimate the gain for a query. The targets of one group, such as a person, are not separate evidence."""
    gains = np.concatenate([a.objective() - b.objective() for a, b in zip(ours, theirs, strict=True)])
    by_group = np.bincount(np.unique(np.concatenate(groups), return_inverse=True)[1], gains)
    return Estimate.of(by_group * len(by_group) / sum(len(each.wanted) for each in ours))


def coverage(lists: np.ndarray, items: int) -> Estimate:
    """Estimate the share of the catalogue that is on some list. The error is the jackknife's, over users."""
    times = np.bincount(lists[lists != END], minlength=items)
    lost_without = ((times[lists] == 1) & (lists != END)).sum(1) / items
    return Estimate(int(np.count_nonzero(times)) / items, float(lost_without.std() * (len(lists) - 1) ** 0.5))


def popularity_bias(lists: np.ndarray, target_item: np.ndarray, users_of: np.ndarray) -> Estimate:
    """Estimate how many times as popular the recommended items are as those that users went on to choose."""
    listed = lists[lists[:, 0] != END]
    if not len(listed):
        return Estimate(0, 0)
    by_user = users_of[listed].mean(1, where=listed != END)
    return Estimate.of(by_user / max(users_of[target_item].mean(), 1))
