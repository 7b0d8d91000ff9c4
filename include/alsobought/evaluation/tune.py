"""The `tune` step: give every parameter of the model its value, and say why."""

import datetime as dt
import hashlib
import json
import logging
from importlib.metadata import version

import polars as pl
from pydantic import BaseModel

from alsobought.backends import Counters
from alsobought.backends.local.runner import LocalRunner
from alsobought.core.days import ONE_DAY, between, start_of
from alsobought.core.files import replace_text
from alsobought.core.home import locked
from alsobought.evaluation import sample
from alsobought.evaluation.presets import CLASSIC, FIXED, Values, resolve
from alsobought.pipeline.run import Run
from alsobought.settings.model import Model

log = logging.getLogger(__name__)

FORMAT = 1
MOST_USERS = 20_000
WORK_PER_EVENT = 5_000
"""The search's budget, for each event that a full sample has."""
NEARLY_ALL = 0.9
SEARCHED_ERRORS, FIXED_ERRORS = 3, 2
"""The gain over classic, in standard errors, that counts as real. Searched weights have seen the holdout."""
KEPT_CHOICES = 50


class Choice(BaseModel):
    format: int = FORMAT
    choice: str
    reason: str
    trials: int = 0
    model: Values


def tune(run: Run) -> Counters:
    settings, state, counters = run.settings.model, run.state, {}
    if settings.preset == "auto" and settings.algorithm == "item":
        days = tuning_days(sample.window_volumes(run), run.day, settings.window_days)
        choice, searched = _remembered(run, days)
        state.model = resolve(settings, choice.model)
        state.quality["tuning"] = {
            **choice.model_dump(include={"choice", "reason", "trials"}),
            "day": str(max(days, default=run.day)),
        }
        counters["trials"] = choice.trials if searched else 0
        log.info(choice.reason)
    newest = sample.sampled(run)["time"].max()
    state.model["now"] = newest or int(start_of(run.day, run.settings.input.timezone).timestamp() * 1e6)
    return {**counters}


def tuning_days(window: sample.Volumes, day: dt.date, window_days: int) -> sample.Volumes:
    """The days to tune on: those up to Monday, or up to the first later day that gives enough.

    They stay the same all week, so the choice is reused. As they follow from the day alone, a backfill
    and a direct run choose alike, and neither sees anything after its day.
    """
    monday = day - ONE_DAY * day.weekday()
    lasting = {
        each: events
        for each, events in window.items()
        if not window_days or (monday - each).days + 6 < window_days
    }
    if sum(lasting.values()) < min(sample.FEWEST_EVENTS, sum(window.values()) / 2):
        return window
    enough = min(sample.FEWEST_EVENTS, NEARLY_ALL * sum(lasting.values()))
    candidates = ({each: lasting[each] for each in lasting if each <= last} for last in between(monday, day))
    return next(days for days in candidates if sum(days.values()) >= enough)


def _remembered(run: Run, days: sample.Volumes) -> tuple[Choice, bool]:
    """The choice for the events of these days and these settings, and whether it had to be made now."""
    settings, folder = run.settings.model, run.settings.home / "tuning"
    parts = [part for part in run.state.window if part.day in days]
    events = [(str(part.day), part.name, part.events) for part in parts]
    volume = sum(days.values())
    key = json.dumps([FORMAT, version("alsobought"), settings.model_dump(exclude={"top_n"}), events, volume])
    file = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    with locked(run.settings.home, "tuning"):
        if file.exists():
            return Choice.model_validate_json(file.read_bytes()), False
        whole_window = days == sample.window_volumes(run)
        drawn = sample.sampled(run) if whole_window else sample.draw(run, parts, "tune").events
        choice = choose(drawn, settings, small=sample.user_share(volume) == 1, threads=threads(run))
        replace_text(file, choice.model_dump_json(indent=1))
        for old in sorted(folder.glob("*.json"), key=lambda each: each.stat().st_mtime)[:-KEPT_CHOICES]:
            old.unlink()
    return choice, True


def threads(run: Run) -> int:
    return LocalRunner(run.settings.resources, run.storage).tasks


def choose(events: pl.DataFrame, settings: Model, small: bool, threads: int) -> Choice:
    from alsobought.evaluation import holdout  # these load the kernels, which Airflow's DAG parser must not
    from alsobought.evaluation.lab import Lab
    from alsobought.evaluation.metrics import Estimate, Hits
    from alsobought.evaluation.search import Search

    classic, fixed = resolve(settings, CLASSIC), resolve(settings, FIXED)
    whole = holdout.split(events, fixed)
    unreserved = whole and whole.among(~holdout.RESERVED, MOST_USERS)
    if not whole or not unreserved or whole.users < holdout.ENOUGH_USERS:
        reason = (
            f"Fixed weights are used: the holdout has {whole.users if whole else 0} users, "
            f"and tuning needs {holdout.ENOUGH_USERS}."
        )
        return Choice(choice="fixed", reason=reason, model=fixed)

    lab = Lab(unreserved, threads)
    log.info("Tuning on %s events and %s held-out users", f"{len(events):,}", f"{lab.users:,}")
    budget = WORK_PER_EVENT * max(len(events), sample.FEWEST_EVENTS)
    search = Search(lab, fixed, settings.model_dump(exclude_none=True), budget)
    tuned, trials = search.run(small), len(search.tried)
    base, *others = (
        Hits(lab.recommend(model, 10), lab.target_user, lab.target_item).ndcg()
        for model in (classic, tuned, fixed)
    )
    figures = (
        f"NDCG@10 on {lab.users:,} held-out users is {others[0].mean():.4f} tuned, "
        f"{others[1].mean():.4f} with fixed weights and {base.mean():.4f} classic"
    )
    for name, model, ndcg, errors in zip(
        ("tuned", "fixed"), (tuned, fixed), others, (SEARCHED_ERRORS, FIXED_ERRORS), strict=True
    ):
        gain = Estimate.of(ndcg - base)
        if gain.value > errors * gain.error:
            reason = f"{name.capitalize()} weights are used: {figures}."
            return Choice(choice=name, reason=reason, trials=trials, model=model)
    reason = f"The classic model stays, since no gain over it is beyond chance: {figures}."
    return Choice(choice="classic", reason=reason, trials=trials, model=classic)
