"""The shapes of answers."""

from typing import NotRequired

from typing_extensions import TypedDict  # pydantic cannot describe typing's own before Python 3.12


class Item(TypedDict):
    """`source` is `cf`, `content`, `pinned`, `trending`, `popular`, `catalogue` or `given`. Names need a catalogue."""

    item_id: str
    score: float
    source: str
    name: NotRequired[str | None]
    category: NotRequired[str | None]
    fields: NotRequired[dict[str, str | None]]
    because: NotRequired[str]
    because_name: NotRequired[str | None]


class Answer(TypedDict):
    """Only a server that records its lists gives a `request`, and the `name` and `arm` of an `experiment`."""

    generation: str
    items: list[Item]
    request: NotRequired[str]
    experiment: NotRequired[dict[str, str]]


class Accepted(TypedDict):
    accepted: int


class PageAnswer(TypedDict):
    generation: str
    slots: list[Answer]


class Explanation(TypedDict):
    """An item's rank in a list, counted from 1, and the evidence for it. Without a rank, `reason` keeps it out."""

    generation: str
    item_id: str
    rank: int | None
    reason: str
    score: NotRequired[float]
    source: NotRequired[str]
    because: NotRequired[str]
    users: NotRequired[int]
