"""The events that a storefront may send. They are checked as a log's are, so that a run will keep each one."""

import datetime as dt
import re
import time
from collections.abc import Sequence
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, StrictInt

from alsobought.core.errors import Refusal
from alsobought.feedback import journal
from alsobought.serving.query import Behaviour, Id, Value
from alsobought.settings.placements import Text
from alsobought_mr.logs.intake import AHEAD, EARLIEST
from alsobought_mr.parsing import dates, ids
from alsobought_mr.parsing.guests import VISITOR
from alsobought_mr.parsing.text import ID_LIMIT, THOUSANDS
from alsobought_mr.parsing.times import EPOCH, SECOND

MAX_EVENTS = 1_000
LONGEST = ID_LIMIT - len(VISITOR) - 1
DAMAGED = re.compile(f"[\\x00-\\x1f\\x7f\ufffd]|{ids.EXPONENT}|{THOUSANDS}|{ids.CELL_ERROR}")
MISSING = frozenset(ids.NOBODY + ids.PLACEHOLDERS)


def named(id: str | None) -> str:
    """Return an empty text for an id that is missing, or is what programs write in its place."""
    return "" if id is None or id in MISSING else id


def _is_sound(id: str) -> str:
    if len(id.encode()) > LONGEST or DAMAGED.search(id):
        raise ValueError(
            f"an id has at most {LONGEST} bytes and no control characters, and is no formatted number"
        )
    return id


SoundId = Annotated[Id, AfterValidator(_is_sound)]
Amount = Annotated[float, Field(ge=-1e12, le=1e12, allow_inf_nan=False)]


class Incoming(Value):
    user: SoundId | None = None
    visitor: SoundId | None = None
    item_id: SoundId
    behaviour: Behaviour
    time: StrictInt | Annotated[float, Field(allow_inf_nan=False)] | Text | None = None
    """As in a log, and now by default. An event that is sent again with its time changes nothing."""
    order: SoundId | None = None
    quantity: Amount | None = None
    price: Amount | None = None
    request: SoundId | None = None
    """The `request` of the list in which the item was shown."""


class Batch(Value):
    events: list[Incoming] = Field(min_length=1, max_length=MAX_EVENTS)


def checked(events: Sequence[Incoming], *, timezone: str) -> list[journal.Event]:
    """Refuse the batch if one event is bad. Its repeated lines add their quantities."""
    now, found = time.time_ns() // 1000 - len(events), dict[tuple, journal.Event]()
    earliest, latest = EARLIEST.timestamp() * SECOND, now + AHEAD
    for number, each in enumerate(events):
        user, visitor, order = named(each.user), named(each.visitor), named(each.order)
        if not (user or visitor) or each.item_id in ids.NOBODY:
            raise Refusal(f"events.{number}: it needs an item_id, and a user or a visitor.")
        moment = now + number if each.time is None else _microseconds(each.time, timezone)
        if moment is None or not earliest <= moment <= latest:
            raise Refusal(
                f"events.{number}.time: give a time from 1990 to now, such as 2025-03-25T10:00:00Z."
            )
        is_negative = min(each.quantity or 0, each.price or 0) < 0
        behaviour = (
            {"buy": "return", "cart": "uncart"}.get(each.behaviour, each.behaviour)
            if is_negative
            else each.behaviour
        )
        quantity, price = (None if amount is None else abs(amount) for amount in (each.quantity, each.price))
        event = journal.Event(
            user, visitor, each.item_id, behaviour, moment, order, quantity, price, each.request or ""
        )
        if (earlier := found.get(key := event[:6])) and earlier.quantity and quantity:
            event = event._replace(quantity=earlier.quantity + quantity)
        found[key] = event
    return list(found.values())


def _microseconds(given: float | str, timezone: str) -> int | None:
    """From 1989 to 2286, counts of seconds, milli-, micro- and nanoseconds have no size in common."""
    if isinstance(given, str) and (parsed := dates.parse(given, None)):
        return (parsed.replace(tzinfo=parsed.tzinfo or ZoneInfo(timezone)) - EPOCH) // dt.timedelta(
            microseconds=1
        )
    if isinstance(given, str) and not re.fullmatch(r"\d{9,19}(\.\d+)?", given):
        return None
    number = float(given) if isinstance(given, str) else given
    units = (unit for unit in (1, 10**3, 10**6, 10**9) if 6e8 * unit <= number < 1e10 * unit)
    return next((round(number * SECOND / unit) for unit in units), None)
