"""Single strings straight from Arrow's buffers, so that millions of ids never become Python objects."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

MARKS, CACHED_TEXTS = 2_048, 20_000


def mapped(file: Path) -> pa.Array:
    """Return the ids of a dictionary's file without reading them."""
    return _whole(pa.ipc.open_file(pa.memory_map(str(file))).read_all().column(0))


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


class Texts:
    def __init__(self, column: pa.ChunkedArray) -> None:
        array = _whole(column)
        if array.type != pa.large_string():  # Even a needless cast would import all of `pyarrow.compute`.
            array = array.cast(pa.large_string())
        _, bounds, data = array.buffers()
        self.bounds = memoryview(bounds).cast("q")[array.offset :]
        self.data, self.places = memoryview(data), range(len(array))

    @classmethod
    def mapped(cls, file: Path) -> "Texts":
        return cls(pa.chunked_array([mapped(file)]))

    def raw(self, at: int) -> bytes:
        return self.data[self.bounds[at] : self.bounds[at + 1]].tobytes()

    def __getitem__(self, at: int) -> str:
        return str(self.data[self.bounds[at] : self.bounds[at + 1]], "utf-8")

    def by_number(self, position: np.ndarray) -> Callable[[int], str]:
        """Return the way from a number to its text, given each number's position."""
        data, bounds, positions = self.data, self.bounds, position.data

        @lru_cache(CACHED_TEXTS)  # Popular items are in most lists.
        def text_of(number: int) -> str:
            at = positions[number]
            return str(data[bounds[at] : bounds[at + 1]], "utf-8")

        return text_of

    def find(self, text: str) -> int | None:
        """Return the position of a text. The texts must be sorted."""
        wanted = text.encode(errors="surrogatepass")
        step, marks = self._marks
        end = bisect_right(marks, wanted) * step
        at = bisect_left(self.places, wanted, max(end - step, 0), min(end, len(self.places)), key=self.raw)
        return at if at in self.places and self.raw(at) == wanted else None

    @cached_property
    def _marks(self) -> tuple[int, list[bytes]]:
        """Return a step and the text at each step. They spare a search most of its reads."""
        step = len(self.places) // MARKS + 1
        return step, list(map(self.raw, self.places[::step]))


class LazyIds(Sequence[str]):
    """The ids of some numbers. Each is looked up only when read, as most of a list never is."""

    __slots__ = ("id_of", "numbers")

    def __init__(self, numbers: np.ndarray, id_of: Callable[[int], str]) -> None:
        self.numbers, self.id_of = numbers, id_of

    @classmethod
    def joined(cls, lists: Sequence[Sequence[str]], places: np.ndarray) -> "LazyIds":
        """Return the ids at some places of several lists that lie end to end."""
        starts = list(accumulate(map(len, lists), initial=0))

        def id_at(place: int) -> str:
            owner = bisect_right(starts, place) - 1
            return lists[owner][place - starts[owner]]

        return cls(places, id_at)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, at: Any) -> Any:
        return self.id_of(self.numbers.item(at))

    def __iter__(self) -> Iterator[str]:
        return map(self.id_of, self.numbers.tolist())


def ids_at(ids: Sequence[str], places: np.ndarray) -> list[str]:
    if type(ids) is LazyIds:
        return list(map(ids.id_of, ids.numbers.take(places).tolist()))
    return list(map(ids.__getitem__, places.tolist()))
