"""The first rows of a log as named columns, which is what every guess is made from and checked against."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from alsobought_mr.parsing import dates
from alsobought_mr.parsing.chunk import text_at
from alsobought_mr.parsing.ids import NOBODY
from alsobought_mr.parsing.layout import EACH

ROWS = 2000
COLUMN_LIMIT = 2000
DEPTH_LIMIT = 6

Path = tuple[str, ...]

_EPOCH = re.compile(r"(1\d|[6-9])\d{8}(\d{3}){0,3}(\.\d+)?")
_MISSING = frozenset(NOBODY)


@dataclass(frozen=True, eq=False)
class Column:
    """It is at a position of delimited text, at a path of keys, or else has one value for the whole file."""

    name: str
    cells: Sequence[str | None] = field(default=(), repr=False)
    """One for each row of the sample. Of a list, only the first entry is here."""
    position: int | None = None
    path: Path = ()
    constant: str | None = None

    @cached_property
    def values(self) -> list[str]:
        """The cells without padding, and empty where they hold no value."""
        return ["" if (text := (cell or "").strip()) in _MISSING else text for cell in self.cells]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.values))

    @cached_property
    def holds_times(self) -> bool:
        first = self.filled[:20]
        return sum(map(is_time, first)) > len(first) / 2

    @property
    def list_path(self) -> Path:
        """The path of the list that it is in, if any."""
        return self.path[: self.path.index(EACH)] if EACH in self.path else ()

    def __str__(self) -> str:
        return repr(self.name[:60])


def is_time(text: str) -> bool:
    return len(text) <= 80 and bool(
        _EPOCH.fullmatch(text) or dates.parse(text, "day first") or dates.parse(text, "month first")
    )


def at_path(path: Path, cells: Sequence[str | None] = ()) -> Column:
    """The column is named as in `items[].item_id`."""
    return Column(".".join(path).replace(f".{EACH}", EACH), cells, path=path)


def of_rows(names: Sequence[str], rows: list[list[str]]) -> list[Column]:
    rows = [row for row in rows if "".join(row).strip()]
    return [
        Column(name.strip(), [row[at] if at < len(row) else None for row in rows], position=at)
        for at, name in enumerate(names)
    ]


def of_records(records: list[dict[str, Any]]) -> list[Column]:
    leaves: dict[Path, bool] = {}
    for record in records:
        for path, is_filled in _leaves(record, ()):
            leaves[path] = leaves.get(path, False) or is_filled
    # A key that once holds a plain value is no list, and one that once holds more is no column.
    paths = [path for path in leaves if EACH not in path or not leaves.get(path[: path.index(EACH)])]
    parents = {path[:length] for path in paths for length in range(1, len(path))}
    paths = [path for path in paths if path not in parents][:COLUMN_LIMIT]
    return [at_path(path, _Cells(records, path)) for path in paths]


class _Cells(Sequence[str | None]):
    """The cells at one path. They are looked up on demand, as most of a wide log's are never asked for."""

    def __init__(self, records: list[dict[str, Any]], path: Path) -> None:
        self.records, self.path = records, path

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, row: Any) -> Any:
        value = text_at(self.records[row], self.path)
        return next(iter(value), None) if isinstance(value, list) else value


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, bool]]:
    if isinstance(value, dict) and len(path) < DEPTH_LIMIT:
        for key, inner in reversed(value.items()):  # `decode_object` lists them backwards.
            yield from _leaves(inner, (*path, key))
    elif not isinstance(value, list):
        yield path, value is not None
    elif EACH not in path:
        for entry in value[:20]:
            yield from _leaves(entry, (*path, EACH))
