"""Remove what dead runs left behind, and data that has outlived its retention."""

import datetime as dt
import logging
import math
import shutil
import time

from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.generations import history
from alsobought.generations.archive import Archive
from alsobought.generations.manifest import StepReport
from alsobought.ingest import inventory
from alsobought.ingest.deliveries import volume_by_day
from alsobought.ingest.rejected import rejected_files
from alsobought.pipeline import intake
from alsobought.pipeline.intake import Plan
from alsobought.pipeline.judging import Judged, evaluate
from alsobought.pipeline.publishing import publish
from alsobought.pipeline.run import Run, step
from alsobought.publishing import expiry
from alsobought.settings import Settings

log = logging.getLogger(__name__)

GROUP = "retention"
DAY_SECONDS = 86_400
REPLACED_DAYS = 30
"""Replaced events can be restored for so long."""


def sweep(settings: Settings) -> None:
    home = Home(settings.home)
    with home.locked(Lock.RUNS):
        for folder in home.runs.glob("*"):
            if not (folder / "state.json").exists():
                shutil.rmtree(folder, ignore_errors=True)
        for run in Run.all_in(settings):
            if not run.is_under_way(patience=DAY_SECONDS):
                try:
                    run.discard()
                except Problem as problem:
                    log.warning("The scratch files of run %s stay for now: %s", run.id, problem)


@step(group=GROUP, inputs={"plan": intake.plan, "judged": evaluate}, after=[publish])
def tidy(run: Run, plan: Plan, judged: Judged) -> StepReport:
    """Keeps the run's figures, and removes events and rejected rows that have expired."""
    events = volume_by_day(part for part in plan.window if (plan.day - part.day).days < history.CHARTED_DAYS)
    seconds = {report.name: report.seconds for report in run.reports()}
    night = history.Night(
        generation=plan.generation, day=plan.day, quality=judged.quality, seconds=seconds, events=events
    )
    history.remember(run.home, night)
    sweep(run.settings)
    with run.home.locked(Lock.EVENTS):
        inventory.release_replaced(run.ledger, before=time.time() - REPLACED_DAYS * DAY_SECONDS)
        parts = run.ledger.stray_parts()
        if (kept_days := _days_kept(run.settings)) < plan.day.toordinal():
            parts += [
                part for part in run.ledger.kept_parts() if part.day <= plan.day - dt.timedelta(kept_days)
            ]
        plans = filter(None, (other.result(intake.plan) for other in Run.all_in(run.settings)))
        # This run has read its context, which would otherwise never expire.
        needed = (each.window + each.context * (each.generation != plan.generation) for each in plans)
        parts = list(set(parts).difference(*needed))
        run.ledger.delete(parts)
        oldest = time.time() - run.settings.retention.rejected_days * DAY_SECONDS
        rejected = [file for file in rejected_files(run.settings.home) if file.stat().st_mtime < oldest]
        for file in rejected:
            file.unlink()
    return StepReport(counters={"event_files_removed": len(parts), "rejected_files_removed": len(rejected)})


def _days_kept(settings: Settings) -> float:
    """A run with a short window of its own must not delete what the shop's usual model needs."""
    archive = Archive(settings.home)
    windows = [each.manifest.model.window_days for each in filter(None, map(archive.find, archive.ids()))]
    asked = (settings.retention.event_days, settings.model.window_days, *settings.days_in_file, *windows)
    return max(days or math.inf for days in asked if days is not None)


@step(group=GROUP, after=[tidy])
def expire(run: Run) -> StepReport:
    """Removes generations that were replaced long ago, or whose load died."""

    def unpublished() -> set[str]:
        plans = (other.result(intake.plan) for other in Run.all_in(run.settings) if not other.result(publish))
        return {each.generation for each in plans if each}

    return StepReport(counters=expiry.expire(run.settings, unpublished=unpublished, jobs=run.jobs))
