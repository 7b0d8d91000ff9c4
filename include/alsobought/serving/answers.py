"""The shape of an answer, and the limits of a question."""

from typing import NotRequired

from typing_extensions import TypedDict  # pydantic cannot describe typing's own before Python 3.12

MAX_N = 1_000
MAX_OFFSET = 10_000
MAX_IDS = 1_000


class Item(TypedDict):
    """`source` is `cf`, `content`, `pinned`, `trending`, `popular` or `given`. Names need a catalogue."""

    item_id: str
    score: float
    source: str
    name: NotRequired[str | None]
    category: NotRequired[str | None]
    because: NotRequired[str]
    because_name: NotRequired[str | None]


class Answer(TypedDict):
    generation: str
    items: list[Item]
