"""All the steps, each after those that it needs, and running them in one process."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from alsobought.core.errors import Problem, Refusal
from alsobought.generations.archive import Archive
from alsobought.pipeline.attribution import attribute
from alsobought.pipeline.building import STAGE_STEPS
from alsobought.pipeline.intake import clean, collect, plan, upload
from alsobought.pipeline.judging import evaluate, measure
from alsobought.pipeline.people import people
from alsobought.pipeline.products import catalogue
from alsobought.pipeline.publishing import STAGING, publish, seal, write_back
from alsobought.pipeline.retention import expire, sweep, tidy
from alsobought.pipeline.run import Run, Step
from alsobought.pipeline.tuning import sample, tune
from alsobought.settings import Settings

INTAKE: tuple[Step, ...] = (upload, clean)
STEPS = (
    *INTAKE,
    collect,
    plan,
    people,
    catalogue,
    attribute,
    sample,
    tune,
    *STAGE_STEPS,
    evaluate,
    seal,
    *STAGING,
    publish,
    tidy,
    expire,
    write_back,
)


@contextmanager
def started(settings: Settings, **request: Any) -> Iterator[Run]:
    sweep(settings)
    run = Run.start(settings, **request)
    try:
        yield run
    finally:
        with suppress(Problem):  # The storage is down, and a later run sweeps up.
            run.discard()


def run_all(
    settings: Settings,
    logs: Sequence[str] = (),
    *,
    day: dt.date | None = None,
    force: bool = False,
    replace: bool = False,
    steps: Sequence[Step] = STEPS,
) -> dict[str, Any]:
    """Do the steps that apply, and return what `alsobought run --json` prints."""
    with started(settings, logs=logs, day=day, force=force, replace=replace) as run:
        results = {step: run.do(step) for step in steps if step.applies(settings)}
    chosen, rows = results.get(plan), Counter(results[clean].intake.rows)
    if (collected := results.get(collect)) and collected.intake:
        rows.update(collected.intake.rows)
    return {
        "generation": chosen and chosen.generation,
        "day": chosen and str(chosen.day),
        "counters": dict(rows),
        "stages": [result.report() for result in results.values()],
    }


def findings(settings: Settings, day: dt.date | None) -> dict[str, Any]:
    """Return the live generation's quality or, for another day or other model settings, measure it afresh."""
    if not settings.home.is_dir():
        raise Refusal(f"There is no generation in {settings.home}. Build one with `alsobought run LOGS`.")
    live, asked = Archive(settings.home).live(), settings.model.model_dump(mode="json", exclude_unset=True)
    quality = live.manifest.quality if live else {}
    if (
        live
        and day in (None, live.day)
        and "evaluation" in quality
        and asked.items() <= quality["settings"].items()
    ):
        return {"generation": live.id, "day": str(live.day), "model": vars(live.manifest.model), **quality}
    with started(settings, day=day or (live and live.day), force=True) as run:
        for step in INTAKE:
            run.do(step)
        chosen, _ = run.do(plan), run.do(people)
        products = run.do(catalogue) if catalogue.applies(settings) else None
        sampled, tuned = run.do(sample), run.do(tune)
        quality, _ = measure(run, sampled, tuned, products)
    return {"generation": None, "day": str(chosen.day), "model": vars(tuned.parameters), **quality}
