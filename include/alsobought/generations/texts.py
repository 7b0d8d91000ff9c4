"""Single strings straight from Arrow's buffers, so that millions of ids never become Python objects."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa


def mapped(file: Path) -> pa.Array:
    """Return the ids of a dictionary's file without reading them."""
    return _whole(pa.ipc.open_file(pa.memory_map(str(file))).read_all().column(0))


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


class Texts:
    def __init__(self, column: pa.ChunkedArray) -> None:
        array = _whole(column).cast(pa.large_string())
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

    def find(self, text: str) -> int | None:
        """Return the position of a text. The texts must be sorted."""
        wanted = text.encode(errors="surrogatepass")
        at = bisect_left(self.places, wanted, key=self.raw)
        return at if at in self.places and self.raw(at) == wanted else None


class LazyIds(Sequence[str]):
    """The ids of some numbers. Each is looked up only when read, as most of a list never is."""

    def __init__(self, texts: Texts, position: memoryview, numbers: np.ndarray) -> None:
        self.texts, self.position, self.numbers = texts, position, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, at: Any) -> Any:
        return self.texts[self.position[self.numbers.item(at)]]

    def __iter__(self) -> Iterator[str]:
        return map(self.texts.__getitem__, map(self.position.__getitem__, self.numbers.data))
