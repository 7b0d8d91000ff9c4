"""What the ledger keeps track of.

A log is a file, and a delivery is what that file held at one time. A part is a file of one kind of row from one day.
Each row lies in exactly one part, and counts for as long as some delivery holds that part.
"""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import Literal

from alsobought.backends import Entry, Storage
from alsobought_mr.events import LISTS, SIGN_INS
from alsobought_mr.logs.intake import CONTENT_DIGITS
from alsobought_mr.logs.sorting import DayFile

FROM_API = "api:"
"""A delivery of what the API collected has a name that begins so, and no file."""


@dataclass(frozen=True)
class Log:
    """A file as it was last seen."""

    name: str
    stamp: str
    """Stands for its size, its time of change and the input settings. While it holds, the file is not read."""
    delivery: str


@dataclass(frozen=True, kw_only=True)
class Delivery:
    id: str
    """A hash of the content, then one of the input settings. A moved or compressed copy has the same id."""
    log: str
    """The name under which it was first seen."""
    state: Literal["stored", "replaced", "restored", "withdrawn"]
    """A `restored` one lacks events that had been deleted, so it is read again when it next comes."""
    tally: dict[str, int]
    """What became of its rows."""
    ends: tuple[int, ...] = ()
    """The fingerprints of a text's first and last event, in the file's order."""
    arrival: int = 0
    """A later delivery has a higher number."""
    replaced_at: float | None = None
    """When it last lost events to a newer version, if those are still kept."""

    @property
    def content(self) -> str:
        return self.id[:CONTENT_DIGITS]


@dataclass(frozen=True)
class Part(DayFile):
    @property
    def path(self) -> str:
        return f"events/{self.day}/{self.name}.seq"

    def entry(self, storage: Storage) -> Entry:
        return Entry(path=f"{storage.root}/{self.path}", size=self.size, modified=0)


@dataclass(frozen=True)
class Holders:
    """The deliveries that have a part's rows. A part with only `former` ones is kept, but does not count."""

    current: frozenset[str] = frozenset()
    former: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.current or self.former)

    def __or__(self, other: "Holders") -> "Holders":
        return Holders(self.current | other.current, self.former | other.former)

    def without(self, ids: Set[str]) -> "Holders":
        return Holders(self.current - ids, self.former - ids)

    def replacing(self, id: str) -> "Holders":
        return Holders(self.current - {id}, self.former | (self.current & {id}))

    def restoring(self, ids: Set[str]) -> "Holders":
        return Holders(self.current | (self.former & ids), self.former - ids)


Holdings = dict[Part, Holders]


def volume(parts: Iterable[Part]) -> int:
    """Count the rows that came from logs. Sign-ins and recorded lists are no events."""
    return sum(part.events for part in parts if part.kind not in (SIGN_INS, LISTS))


def volume_by_day(parts: Iterable[Part]) -> Counter[dt.date]:
    events: Counter[dt.date] = Counter()
    for part in parts:
        events[part.day] += part.events
    return events


def parts_by_delivery(holdings: Holdings) -> dict[str, set[Part]]:
    held = defaultdict(set)
    for part, holders in holdings.items():
        for delivery in holders.current:
            held[delivery].add(part)
    return held
