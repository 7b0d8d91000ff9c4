"""Choose the model's day and its events, and refuse a day that should not go live."""

import datetime as dt
import logging
import secrets
import statistics
from collections import Counter
from itertools import pairwise

from alsobought.backends import Counters
from alsobought.core.days import latest
from alsobought.core.errors import Refusal
from alsobought.core.home import locked
from alsobought.evaluation import presets
from alsobought.ingest.ledger import parts_by_delivery, volume, volume_by_day
from alsobought.pipeline.run import Run
from alsobought.stores.embedded import EmbeddedStore

log = logging.getLogger(__name__)

STRAY_GAP = dt.timedelta(7)
STRAY_SHARE = 0.05
USUAL_DAYS = 28
FEWEST_TO_JUDGE = 50


def plan(run: Run) -> Counters:
    state, days = run.state, run.settings.model.window_days
    if state.day and state.day > latest(run.settings.input.timezone):
        raise Refusal(f"{state.day} is in the future, and no earlier day could replace it. Check the day.")
    if state.intake.deliveries and not state.intake.rows["kept"]:
        counters = ", ".join(f"{name}={count:,}" for name, count in state.intake.rows.items())
        raise Refusal(
            f"The logs have no usable event: {counters}. Check the input settings against the logs."
        )
    with locked(run.settings.home, "events"):
        day = state.day = state.day or _newest_day(run)
        first = dt.date.fromordinal(max(1, day.toordinal() - days + 1)) if days else dt.date.min
        state.window = run.ledger.parts(first, day)
        run.ledger.verify(state.window)
        run.save()  # from here on, tidying leaves these parts alone
    if gone := run.ledger.removed_days(first, day):
        log.warning(
            "The window lacks %d days, from %s to %s, whose events were removed under retention.event_days. "
            "To use them, take their logs into a new home.",
            len(gone),
            gone[0],
            gone[-1],
        )
    if not state.window:
        raise Refusal(
            f"There are no events in the window that ends on {day}: events=0. Check the day and the logs."
        )
    today = [part for part in state.window if part.day == day]
    if not state.force:
        _check_volume(run, volume(today))
    state.generation = (
        f"{day:%Y%m%d}-{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"-{secrets.token_hex(2)}"
    )
    state.model = presets.resolve(run.settings.model, presets.CLASSIC)
    return {
        "days": len({part.day for part in state.window}),
        "events": volume(state.window),
        "day_events": volume(today),
    }


def _newest_day(run: Run) -> dt.date:
    given = run.state.intake.deliveries
    parts_of = parts_by_delivery(run.ledger.holders())
    if given:
        parts_of = {id: parts_of[id] for id in given if id in parts_of}
    if not parts_of:
        raise Refusal("No events are stored: events=0. Give logs, with days within retention.event_days.")
    day = max(_last_day(volume_by_day(parts)) for parts in parts_of.values())
    if not given and (live := EmbeddedStore(run.settings.home).current()):
        day = max(
            day, live.day
        )  # A rebuild must replace the live model, even if that day's log was withdrawn.
    if strays := {part for parts in parts_of.values() for part in parts if part.day > day}:
        log.warning(
            "The model's day is %s. %d stray events, dated as late as %s, are left out; --day overrides this.",
            day,
            volume(strays),
            max(part.day for part in strays),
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


def _check_volume(run: Run, events: int) -> None:
    """Judge a day that is about to go live for the first time. Without a live one, any events are enough."""
    live, share = EmbeddedStore(run.settings.home).current(), run.settings.quality.min_volume_share
    if not share or (live and run.day <= live.day):
        return
    remedy = "Supply the missing logs, choose an earlier day with --day, or publish anyway with --force."
    if not events:
        raise Refusal(f"The logs have no events on {run.day}. {remedy}")
    if not live:
        return
    earlier = volume_by_day(run.ledger.parts(run.day - dt.timedelta(USUAL_DAYS), run.day - dt.timedelta(1)))
    usual = statistics.median(earlier.values() or [volume(run.ledger.parts(live.day, live.day))])
    if usual >= FEWEST_TO_JUDGE and events < share * usual:
        raise Refusal(
            f"The volume collapsed: {run.day} has {events:,} events where a usual day has {usual:,.0f}, which is "
            f"below quality.min_volume_share={share}. Generation {live.id} stays live. {remedy}"
        )
