"""The items that a list took from one offer. They stay in columns, and only an explanation looks at one alone."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import orjson

from alsobought_mr.records.arrays import Arrays

NO_NUMBER = -1


class Chosen(NamedTuple):
    id: str
    key: int
    score: float
    source: str
    number: int
    users: int
    """How many users the entry's two items share, if that is known."""


@dataclass(slots=True)
class Taken:
    """The items were at these `places` of the offer's `columns`."""

    ids: list[str]
    keys: np.ndarray
    source: str
    places: np.ndarray
    columns: Arrays = field(default_factory=dict)
    score: np.ndarray | None = None

    def scores(self) -> list[float]:
        """By way of text, a float32 gets its shortest decimal, as in the exported tables."""
        if self.score is None:
            return [0.0] * len(self.ids)
        score = self.score if self.score.dtype.kind == "f" else self.score.astype(float)
        return orjson.loads(orjson.dumps(score, option=orjson.OPT_SERIALIZE_NUMPY))

    def sources(self) -> list[str]:
        """An entry that no users back was borrowed by its name, and one that is not `personal` is a best-seller."""
        sources = [self.source] * len(self.ids)
        for name, otherwise in (("cooccurrence", "content"), ("personal", "popular")):
            if name in self.columns and not all(marks := self._column(name)):
                sources = [each if mark else otherwise for each, mark in zip(sources, marks, strict=True)]
        return sources

    def chosen(self) -> list[Chosen]:
        numbers, users = self._column("number", NO_NUMBER), self._column("cooccurrence")
        return list(map(Chosen, self.ids, self.keys.tolist(), self.scores(), self.sources(), numbers, users))

    def _column(self, name: str, default: int = 0) -> list[int]:
        if name not in self.columns:
            return [default] * len(self.ids)
        return self.columns[name].take(self.places).tolist()
