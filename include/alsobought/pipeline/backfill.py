"""Build a range of days in one process: the logs are taken in once, then each day is built."""

import datetime as dt
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from alsobought.backends import storage_for
from alsobought.core.days import between, latest
from alsobought.core.errors import Refusal
from alsobought.ingest import arrival
from alsobought.ingest.ledger import Ledger
from alsobought.pipeline.steps import INTAKE, run_all
from alsobought.settings import Settings

log = logging.getLogger(__name__)


def backfill(
    settings: Settings, first: dt.date, last: dt.date, logs: Sequence[str] = (), force: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the report of each day that has events. A day that is refused does not stop the others."""
    if first > last:
        raise Refusal(f"{first} is after {last}. Give the first day first.")
    last = min(last, latest(settings.input.timezone))
    if not logs and (flaws := arrival.Folder(settings).unfinished(*between(first, last))):
        raise Refusal(f"{flaws[0]}. Wait for it, or give the logs by name to take them as they are.")
    run_all(settings, logs or arrival.survey(settings, last).logs, force=force, steps=INTAKE)
    days = sorted({part.day for part in Ledger(settings, storage_for(settings)).parts(first, last)})
    if not days:
        raise Refusal(f"There are no events from {first} to {last}. Check the days, or give their logs.")
    refused = []
    for number, day in enumerate(days, 1):
        log.info("%s, day %d of the %d that have events", day, number, len(days))
        try:
            yield run_all(settings, day=day, force=force)
        except Refusal as refusal:
            log.warning("%s", refusal)
            refused.append(f"{day}: {refusal}")
    if refused:
        raise Refusal("\n".join([f"{len(refused)} of {len(days)} days were not built.", *refused]))
