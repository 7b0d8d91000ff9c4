"""Remove what dead runs left behind, and data that has outlived its retention."""

import datetime as dt
import logging
import math
import shutil
import time
from collections.abc import Iterator

from alsobought.backends import Counters
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import locked
from alsobought.ingest.rejected import rejected_files
from alsobought.overview import history
from alsobought.pipeline.run import Run
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedStore

log = logging.getLogger(__name__)
DAY = 86_400


def runs_in(settings: Settings) -> Iterator[Run]:
    """Every run that still has a folder, each with its own back end."""
    for state in sorted(settings.home.glob("runs/*/state.json")):
        try:
            run = Run(settings, state.parent.name)
        except Refusal:  # it has just finished
            continue
        run.settings = settings.model_copy(update={"backend": run.state.backend})
        yield run


def under_way(run: Run, patience: float) -> bool:
    """A run in Airflow holds no lock between tasks, so it gets `patience` seconds to start the next."""
    try:
        idle = time.time() - (run.work / "state.json").stat().st_mtime
    except FileNotFoundError:
        return False
    return run.busy or (run.state.detached and idle < patience)


def sweep(settings: Settings) -> None:
    with locked(settings.home, "runs"):
        for folder in settings.home.glob("runs/*"):
            if not (folder / "state.json").exists():
                shutil.rmtree(folder, ignore_errors=True)
        for run in runs_in(settings):
            if not under_way(run, patience=DAY):
                try:
                    run.discard()
                except Problem as problem:
                    log.warning("The scratch files of run %s stay for now: %s", run.id, problem)


def _days_kept(settings: Settings) -> float:
    """A run with a short window of its own must not delete what the shop's usual model needs."""
    store = EmbeddedStore(settings.home)
    windows = [
        settings.model.window_days,
        *(store.get(id).manifest.model["window_days"] for id in store.ids()),
    ]
    return max(days or math.inf for days in (settings.retention.event_days, *windows, *settings.days_in_file))


def tidy(run: Run) -> Counters:
    settings, retention = run.settings, run.settings.retention
    history.remember(run)
    sweep(settings)
    with locked(settings.home, "events"):
        parts = run.ledger.stray_parts()
        if (kept_days := _days_kept(settings)) < run.day.toordinal():
            parts += run.ledger.parts(last=run.day - dt.timedelta(kept_days))
        in_use = {part for other in runs_in(settings) for part in other.state.window}
        parts = [part for part in parts if part not in in_use]
        for part in parts:
            run.storage.delete(part.path)
        run.ledger.drop(parts)
        for day in {part.day for part in parts}:
            if not run.storage.walk(f"events/{day}"):
                run.storage.delete(f"events/{day}")
        expiry = time.time() - retention.rejected_days * DAY
        rejected = [file for file in rejected_files(settings.home) if file.stat().st_mtime < expiry]
        for file in rejected:
            file.unlink()
    return {"event_files_removed": len(parts), "rejected_files_removed": len(rejected)}
