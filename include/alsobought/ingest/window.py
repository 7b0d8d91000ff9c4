"""Choose the model's day and its window of stored events, and refuse a day that should not go live."""

import datetime as dt
import logging
import statistics
from collections.abc import Collection
from itertools import pairwise

from alsobought.core import remedies
from alsobought.core.days import ONE_DAY, latest, local_date, today
from alsobought.core.errors import Refusal
from alsobought.generations.generation import Generation
from alsobought.ingest.deliveries import FROM_API, Part, parts_by_delivery, volume, volume_by_day
from alsobought.ingest.ledger import Ledger
from alsobought.settings import Settings
from alsobought_mr.events import COUNTED, PURCHASES, SIGN_INS, UNDOING
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.named_days import day_in_name

log = logging.getLogger(__name__)

AFFORDABLE_EVENTS = 10_000_000
"""Under `auto`, the window reaches further back than the classic one for as long as it has at most so many."""
STRAY_GAP = dt.timedelta(7)
STRAY_SHARE = 0.01
USUAL_DAYS = 28
FEWEST_TO_JUDGE = 50


def length(day: dt.date, ledger: Ledger, settings: Settings) -> int:
    """Return the days of the window, or 0 for all. They double, so that they seldom change from night to night."""
    if (days := settings.model.window_days) is not None:
        return days
    days, events = Parameters.window_days, volume_by_day(ledger.parts(last=day))
    if settings.model.preset != "auto":
        return days
    if events.total() <= AFFORDABLE_EVENTS:
        days = 0
    while (
        days
        and sum(count for each, count in events.items() if (day - each).days < 2 * days) <= AFFORDABLE_EVENTS
    ):
        days *= 2
    return min(filter(None, (days, settings.retention.event_days)), default=0)


def ending_on(day: dt.date, ledger: Ledger, settings: Settings, *, days: int) -> list[Part]:
    if day > latest(settings.input.timezone):
        raise Refusal(f"{day} is in the future, and no earlier day could replace it. Check the day.")
    first = dt.date.fromordinal(max(1, day.toordinal() - days + 1)) if days else dt.date.min
    if gone := ledger.expired_days(first, day):
        log.warning(
            "The window lacks %d days, from %s to %s, whose events were removed under retention.event_days. "
            "To use them, take their logs into a new home.",
            len(gone),
            gone[0],
            gone[-1],
        )
    if not (parts := ledger.parts(first, day)):
        raise Refusal(
            f"There are no events in the window that ends on {day}: events=0. {_misdated(day, ledger)}"
            "Check the day and the logs."
        )
    ledger.verify(parts)
    return parts


def context_of(window: list[Part], ledger: Ledger, *, with_earlier: bool) -> list[Part]:
    """Return the parts of any day that say whether the window's events stand, whose they are, and what they own."""
    context, inside = ledger.parts(kinds=(UNDOING, SIGN_INS)), set(window)
    has_undoing = any(part.kind == UNDOING for part in context)  # A return may be of a purchase on any day.
    context += [
        part
        for part in ledger.parts(kinds=[PURCHASES])
        if part not in inside and (has_undoing or (with_earlier and part.day < window[0].day))
    ]
    ledger.verify(context)
    return context


def shops_day(ledger: Ledger) -> dt.date:
    """Return the day of the newest events, except a few long after the rest, which come from wrong clocks."""
    if not (events := volume_by_day(ledger.parts())):
        raise Refusal("No events are stored: events=0. Give logs, with days within retention.event_days.")
    last, later, days = max(events), 0, sorted(events, reverse=True)
    for number, (day, day_before) in enumerate(pairwise(days), 1):
        later += events[day]
        if 2 * later >= events.total():
            break
        if (gap := day - day_before) > STRAY_GAP:
            usual = statistics.median(events[each] for each in days[number:])
            last = day_before if later < STRAY_SHARE * usual * gap.days else last
    return last


def newest_day(ledger: Ledger, given: Collection[str], *, at_least: dt.date | None) -> dt.date:
    """Return the last day of the `given` deliveries or, if they have none, the shop's. Stray days do not count."""
    last, ids = shops_day(ledger), set(given)
    holdings = {part: each for part, each in ledger.holdings().items() if part.kind in COUNTED}
    own = [part for part, each in holdings.items() if (each.current & ids if ids else each.current)]
    day = max((part.day for part in own if part.day <= last), default=last)
    day = max(day, min(at_least or day, last))
    if strays := [part for part in own if part.day > last]:
        latest_stray, deliveries = max(strays, key=lambda part: part.day), ledger.deliveries()
        log.warning(
            "The model's day is %s. %d stray events, dated as late as %s in %s, are left out; %s overrides this.",
            day,
            volume(strays),
            latest_stray.day,
            min(deliveries[id].log for id in holdings[latest_stray].current),
            remedies.control("day"),
        )
    return day


def last_whole_day(ledger: Ledger, given: Collection[str], *, until: dt.date, timezone: str) -> dt.date:
    """Return the last day that is over among those of the `given` deliveries, or of all. Without one it is `until`."""
    last = min(until, today(timezone) - ONE_DAY)
    days = (
        part.day
        for part, each in ledger.holdings().items()
        if part.kind in COUNTED and (each.current.intersection(given) if given else each.current)
    )
    return max((day for day in days if day <= last), default=until)


def _misdated(day: dt.date, ledger: Ledger) -> str:
    """Tell of a log that is named after this day, and has events of others."""
    parts = parts_by_delivery(ledger.holdings())
    for name, each in ledger.logs().items():
        days = {part.day for part in parts[each.delivery]}
        if day_in_name(name) == day and days - {day} and not name.startswith(FROM_API):
            return f"{name} holds events from {min(days)} to {max(days)}. "
    return ""


def check_volume(
    day: dt.date, ledger: Ledger, *, live: Generation | None, share: float, timezone: str
) -> None:
    """Judge a day unless it was over when it went live. Without a live generation, any events are enough."""
    if not share or (live and day <= live.day and day < local_date(live.manifest.created, timezone)):
        return
    remedy = (
        f"{_misdated(day, ledger)}Supply the missing logs, choose an earlier day with {remedies.control('day')}, "
        f"or publish anyway with {remedies.control('force')}."
    )
    if not (events := volume(ledger.parts(day, day))):
        raise Refusal(f"The logs have no events on {day}. {remedy}")
    if not live or day >= today(timezone):  # A day in progress is not judged by its volume.
        return
    earlier = volume_by_day(ledger.parts(day - dt.timedelta(USUAL_DAYS), day - dt.timedelta(1)))
    usual = statistics.median(earlier.values() or [volume(ledger.parts(live.day, live.day))])
    if usual >= FEWEST_TO_JUDGE and events < share * usual:
        raise Refusal(
            f"The volume collapsed: {day} has {events:,} events where a usual day has {usual:,.0f}, which is "
            f"below quality.min_volume_share={share}. Generation {live.id} stays live. {remedy}"
        )
