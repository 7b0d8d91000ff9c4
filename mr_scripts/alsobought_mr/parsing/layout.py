"""What the driver found out about a log. It travels with every chunk, so any mapper can read any chunk."""

from dataclasses import dataclass, field
from typing import Literal

SEPARATORS = ",\t;|\x01"
"""The last is what Hive writes."""

Order = Literal["day first", "month first"]


@dataclass(frozen=True)
class Layout:
    """A role is one of user, item, behaviour, time, clock (the time of day, if apart) and quantity."""

    kind: Literal["delimited", "json", "table"]
    columns: dict[str, int] = field(default_factory=dict)
    """Delimited text: each role's position, from 0."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """JSON: each role's path of keys."""
    constants: dict[str, str] = field(default_factory=dict)
    """Roles with one value for the whole file, as given by a folder named dt=2024-01-31."""
    separator: str = ","
    width: int = 0
    """Columns in a usual row."""
    headed: bool = False
    titles: dict[str, list[str]] = field(default_factory=dict)
    """Names by which to know a header in the middle of the file."""
    order: Order | None = None
    """How to read 05/06/2021."""
