"""Choose the model's day and its window of stored events, and refuse a day that should not go live."""

import datetime as dt
import logging
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from alsobought.core import remedies
from alsobought.core.days import latest
from alsobought.core.errors import Refusal
from alsobought.generations.generation import Generation
from alsobought.ingest.ledger import Ledger, Part, parts_by_delivery, volume, volume_by_day
from alsobought.settings import Settings

log = logging.getLogger(__name__)

STRAY_GAP = dt.timedelta(7)
STRAY_SHARE = 0.05
USUAL_DAYS = 28
FEWEST_TO_JUDGE = 50


def ending_on(day: dt.date, ledger: Ledger, settings: Settings) -> list[Part]:
    if day > latest(settings.input.timezone):
        raise Refusal(f"{day} is in the future, and no earlier day could replace it. Check the day.")
    days = settings.model.window_days
    first = dt.date.fromordinal(max(1, day.toordinal() - days + 1)) if days else dt.date.min
    if gone := ledger.removed_days(first, day):
        log.warning(
            "The window lacks %d days, from %s to %s, whose events were removed under retention.event_days. "
            "To use them, take their logs into a new home.",
            len(gone),
            gone[0],
            gone[-1],
        )
    if not (parts := ledger.parts(first, day)):
        raise Refusal(
            f"There are no events in the window that ends on {day}: events=0. Check the day and the logs."
        )
    ledger.verify(parts)
    return parts


def newest_day(ledger: Ledger, given: Sequence[str]) -> dt.date:
    """Return the last day of the `given` deliveries or, without any, of all."""
    parts_of = parts_by_delivery(ledger.holders())
    if given:
        parts_of = {id: parts_of[id] for id in given if id in parts_of}
    if not parts_of:
        raise Refusal("No events are stored: events=0. Give logs, with days within retention.event_days.")
    day = max(_last_day(volume_by_day(parts)) for parts in parts_of.values())
    if strays := {part for parts in parts_of.values() for part in parts if part.day > day}:
        log.warning(
            "The model's day is %s. %d stray events, dated as late as %s, are left out; %s overrides this.",
            day,
            volume(strays),
            max(part.day for part in strays),
            remedies.control("day"),
        )
    return day


def _last_day(events: Counter[dt.date]) -> dt.date:
    """Find where a log ends. A few events long after the rest come from wrong clocks, and do not count."""
    few = STRAY_SHARE * max(events.values())
    last, later = max(events), 0
    for day, day_before in pairwise(sorted(events, reverse=True)):
        later += events[day]
        if later > few:
            break
        if day - day_before > STRAY_GAP:
            last = day_before
    return last


def check_volume(day: dt.date, ledger: Ledger, *, live: Generation | None, share: float) -> None:
    """Judge a day that is about to go live for the first time. Without a live one, any events are enough."""
    if not share or (live and day <= live.day):
        return
    remedy = (
        f"Supply the missing logs, choose an earlier day with {remedies.control('day')}, "
        f"or publish anyway with {remedies.control('force')}."
    )
    if not (events := volume(ledger.parts(day, day))):
        raise Refusal(f"The logs have no events on {day}. {remedy}")
    if not live:
        return
    earlier = volume_by_day(ledger.parts(day - dt.timedelta(USUAL_DAYS), day - dt.timedelta(1)))
    usual = statistics.median(earlier.values() or [volume(ledger.parts(live.day, live.day))])
    if usual >= FEWEST_TO_JUDGE and events < share * usual:
        raise Refusal(
            f"The volume collapsed: {day} has {events:,} events where a usual day has {usual:,.0f}, which is "
            f"below quality.min_volume_share={share}. Generation {live.id} stays live. {remedy}"
        )
