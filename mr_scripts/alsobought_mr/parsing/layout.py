"""What the driver found out about a log. It travels with every chunk, so any mapper can read any chunk."""

from dataclasses import dataclass, field
from typing import Literal

SEPARATORS = ",\t;|\x01"
"""The last is what Hive writes."""

ESSENTIAL = ("user", "item", "behaviour", "time", "clock")
"""The roles whose cells a row must have. The clock is the time of day, where it stands apart from the date."""

FLAGS = ("cancelled", "refunded", "return")
"""The roles whose cells say so by a yes or a date."""
STATUSES = ("status", *FLAGS)
"""The roles that may mark a purchase as undone."""

EACH = "[]"
"""The step of a path that stands for each entry of a list."""

Order = Literal["day first", "month first"]


@dataclass(frozen=True)
class Layout:
    """Where each role is found.

    Besides the essential roles there are `visitor`, `session`, `order`, `quantity` and `price`; `item 2`, which stands
    in for a missing item; `undone`, the units that were refunded; and `part`, which is filled in a row that only
    repeats another. `amount`, `undone` and the STATUSES may each be followed by more, as `status 2`. A row's further
    items have roles such as `item#2` and `quantity#2`.
    """

    kind: Literal["delimited", "json", "table"]
    columns: dict[str, int] = field(default_factory=dict)
    """In delimited text, each role's position, from 0."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """In JSON and tables, each role's path of keys. All the paths that enter a list enter the same one."""
    constants: dict[str, str] = field(default_factory=dict)
    """Roles with one value for the whole file, as given by a folder named dt=2024-01-31."""
    separator: str = ","
    width: int = 0
    """The number of columns in a usual row."""
    headed: bool = False
    titles: dict[str, list[str]] = field(default_factory=dict)
    """Names by which to know a header in the middle of the file."""
    order: Order | None = None
    """How to read 05/06/2021."""
    item_separator: str | None = None
    """What separates the items of a cell that holds several."""
    rewrites: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a role, patterns in its cells and what to put in their place."""
    about_pages: list[str] = field(default_factory=list)
    """Behaviours that this log also has without an item."""
    by_line: list[str] = field(default_factory=list)
    """The statuses that speak of one line, and not of its whole order."""
    guests: bool = True
    """Whether a row with no user counts under its visitor, session or order id."""
    of_visitors: bool = False
    """Whether the users are visitors, whom another log may show to be customers."""

    @property
    def last_essential(self) -> int:
        """The position that a row must reach. Spreadsheets may leave out empty cells after it."""
        return max((at for role, at in self.columns.items() if role in ESSENTIAL), default=0)
