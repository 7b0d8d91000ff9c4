"""Choose the weights of the `auto` preset, and remember the choice for the week."""

import datetime as dt
import hashlib
import json
import logging
from collections.abc import Callable
from importlib.metadata import version

import polars as pl

from alsobought.core.days import ONE_DAY, between
from alsobought.core.documents import Document
from alsobought.core.home import Home, Lock
from alsobought.evaluation import holdout, sample
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.learning import Learned
from alsobought.evaluation.metrics import AT, Estimate
from alsobought.evaluation.search import Search
from alsobought.evaluation.split import splits
from alsobought.models.presets import CLASSIC, FIXED, resolve
from alsobought.settings.model import ModelSettings
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.sources import SOURCES

log = logging.getLogger(__name__)

MOST_USERS = 20_000
WORK_PER_EVENT = 1_500
"""The search's budget, for each event that a full sample has."""
NEARLY_ALL = 0.9
SEARCHED_ERRORS, FIXED_ERRORS = 3, 2
"""The gain over classic, in standard errors, that counts as real. Searched weights have seen the holdout."""
KEPT_CHOICES = 50


class Choice(Document):
    choice: str
    reason: str
    trials: int = 0
    model: Parameters
    ranker: dict[str, Learned] = {}


def tuning_days(window: sample.Volumes, day: dt.date, window_days: int) -> sample.Volumes:
    """Choose the days to tune on: those up to Monday, or up to the first later day that gives enough.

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


def remembered(home: Home, *, key: object, make: Callable[[], Choice]) -> tuple[Choice, bool]:
    """Return the choice for a key, which names the events and the settings, and whether it had to be made now."""
    digest = hashlib.sha256(
        json.dumps([version("alsobought"), [*SOURCES, *FEATURES], key]).encode()
    ).hexdigest()
    file = home.tuning / f"{digest[:32]}.json"
    with home.locked(Lock.TUNING):
        if file.exists():
            return Choice.read(file), False
        (choice := make()).write(file)
        for old in sorted(home.tuning.glob("*.json"), key=lambda each: each.stat().st_mtime)[:-KEPT_CHOICES]:
            old.unlink()
    return choice, True


def choose(events: pl.DataFrame, settings: ModelSettings, *, small: bool, threads: int) -> Choice:
    classic, fixed = resolve(settings, CLASSIC), resolve(settings, FIXED)
    split = next(splits(events, threads=threads), None)
    whole = split and holdout.of_users(split, fixed)
    if not split or not whole or whole.users < holdout.ENOUGH_USERS:
        reason = (
            f"Fixed weights are used: the holdout has {whole.users if whole else 0} users, "
            f"and tuning needs {holdout.ENOUGH_USERS}."
        )
        return Choice(choice="fixed", reason=reason, model=fixed)

    backtest = Backtest(split, whole.among(~holdout.RESERVED, MOST_USERS))
    log.info("Tuning on %s events and %s held-out users", f"{len(events):,}", f"{backtest.users:,}")
    budget = WORK_PER_EVENT * max(len(events), sample.FEWEST_EVENTS)
    search = Search(backtest, start=fixed, pinned=settings.model_dump(exclude_none=True), budget=budget)
    tuned, trials = search.run(small), len(search.tried)
    base, *others = (backtest.hits(backtest.recommend(each, AT)).ndcg() for each in (classic, tuned, fixed))
    figures = (
        f"NDCG@10 on {backtest.users:,} held-out users is {others[0].mean():.4f} tuned, "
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
