"""Choose the model's day and its events, and refuse a day that should not go live."""

import datetime as dt
import logging
import secrets
import statistics
from collections import Counter, defaultdict
from itertools import pairwise

from alsobought.backends import Counters
from alsobought.core.days import latest
from alsobought.core.errors import Refusal
from alsobought.core.home import locked
from alsobought.evaluation import presets
from alsobought.ingest import logs
from alsobought.ingest.ledger import Part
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
    if state.given and not state.counters["kept"]:
        counters = ", ".join(f"{name}={count:,}" for name, count in state.counters.items())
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
    _check_rejects(run, today)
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


def volume(parts: list[Part]) -> int:
    return sum(part.events for part in parts)


def _newest_day(run: Run) -> dt.date:
    given = {each.source for each in run.state.given}
    by_log = defaultdict(list)
    for part in run.ledger.parts():
        if part.source in given or not given:
            by_log[part.source].append(part)
    if not by_log:
        raise Refusal("No events are stored for these logs: events=0. Give logs within retention.event_days.")
    day = max(map(_last_day, by_log.values()))
    if strays := [part for parts in by_log.values() for part in parts if part.day > day]:
        log.warning(
            "The model's day is %s. %d stray events, dated as late as %s, are left out; --day overrides this.",
            day,
            volume(strays),
            max(part.day for part in strays),
        )
    return day


def _last_day(parts: list[Part]) -> dt.date:
    """Where a log ends, but for a few events long after the rest, which come from wrong clocks."""
    few = STRAY_SHARE * max(part.events for part in parts)
    last, later = parts[-1].day, 0
    for part, before in pairwise(reversed(parts)):
        later += part.events
        if later > few:
            break
        if part.day - before.day > STRAY_GAP:
            last = before.day
    return last


def _check_rejects(run: Run, today: list[Part]) -> None:
    """Many good days taken in together must not hide a bad last one."""
    tallies = run.ledger.tallies(part.source for part in today)
    read, rejected = (sum(tally.get(name, 0) for tally in tallies.values()) for name in ("read", "rejected"))
    if rejected > run.settings.input.max_rejected_share * read:
        names = {each.source: each.name for each in run.ledger.logs().values()}
        logs.verdict({names[source]: tally for source, tally in tallies.items()}, run.settings.input, True)


def _check_volume(run: Run, events: int) -> None:
    """Only a day that would replace a live generation is judged, since any model beats none."""
    live = EmbeddedStore(run.settings.home).current()
    if not live or run.day < live.day or (run.day == live.day and events >= live.manifest.day_events):
        return
    earlier: Counter[dt.date] = Counter()
    for part in run.ledger.parts(run.day - dt.timedelta(USUAL_DAYS), run.day - dt.timedelta(1)):
        earlier[part.day] += part.events
    usual = statistics.median(earlier.values() or [live.manifest.day_events])
    share = run.settings.quality.min_volume_share
    if usual >= FEWEST_TO_JUDGE and events < share * usual:
        raise Refusal(
            f"The volume collapsed: {run.day} has {events:,} events where a usual day has {usual:,.0f}, which is "
            f"below quality.min_volume_share={share}. Generation {live.id} stays live. Supply the missing logs, "
            "choose an earlier day with --day, or publish anyway with --force."
        )
