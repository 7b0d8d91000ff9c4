"""What the ranker knows of the users whom it ranks for."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import entry_weights
from alsobought_mr.records import arrays


@dataclass(frozen=True, kw_only=True)
class Profiles:
    """Some users' histories lie end to end, each with its newest entry first."""

    bounds: np.ndarray
    number: np.ndarray
    weight: np.ndarray
    """How much each entry's votes count. It is 0 past the cap."""
    hidden: np.ndarray
    visits_ago: np.ndarray
    days_ago: np.ndarray
    events: np.ndarray
    behaviour: np.ndarray

    @classmethod
    def of(cls, histories: Histories, *, items: np.ndarray, parameters: Parameters) -> Self:
        weight = np.zeros(len(items), np.float32)
        weight[histories.counted] = entry_weights(histories, parameters)
        return cls(
            bounds=histories.bounds,
            number=items,
            weight=weight,
            hidden=parameters.hides(histories.behaviour),
            visits_ago=weights.visits_ago(histories.time, histories.size),
            days_ago=weights.days_ago(histories.time, parameters.now),
            events=histories.events,
            behaviour=histories.behaviour,
        )

    @classmethod
    def of_stored(cls, columns: arrays.Arrays, *, size: np.ndarray) -> Self:
        """Take the columns of a generation's histories, none of which is empty."""
        bounds, visits = arrays.offsets(size), np.cumsum(columns["starts_visit"], dtype=np.int32)
        own = {each.name: columns[each.name] for each in fields(cls) if each.name in columns}
        return cls(bounds=bounds, visits_ago=visits - np.repeat(visits[bounds[:-1]], size), **own)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def only(self, users: slice) -> Self:
        bounds = self.bounds[users.start : users.stop + 1]
        columns = {name: column[bounds[0] : bounds[-1]] for name, column in vars(self).items()}
        return type(self)(**columns | {"bounds": bounds - bounds[0]})
