"""Choose the days on which the weights are chosen and the ranker is trained, and remember the result for the week."""

import datetime as dt
import hashlib
import json
from collections.abc import Callable
from importlib.metadata import version

from alsobought.core.days import ONE_DAY, between
from alsobought.core.documents import Document
from alsobought.core.home import Home, Lock
from alsobought.evaluation import sample
from alsobought.evaluation.learning import Learned
from alsobought.models.presets import FIXED, VARIATIONS
from alsobought_mr.ranking.features import FEATURES
from alsobought_mr.ranking.sources import all_sources

NEARLY_ALL = 0.9
KEPT_CHOICES = 50


class Choice(Document):
    weights: list[str] = []
    """The names of the VARIATIONS that gained."""
    ranker: dict[str, Learned] = {}


def tuning_days(window: sample.Volumes, day: dt.date, window_days: int) -> sample.Volumes:
    """Choose the days to train on: those up to Monday, or up to the first later day that gives enough.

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
        json.dumps([version("alsobought"), vars(FIXED), VARIATIONS, all_sources(), [*FEATURES], key]).encode()
    ).hexdigest()
    file = home.tuning / f"{digest[:32]}.json"
    with home.locked(Lock.TUNING):
        if file.exists():
            return Choice.read(file), False
        (choice := make()).write(file)
        for old in sorted(home.tuning.glob("*.json"), key=lambda each: each.stat().st_mtime)[:-KEPT_CHOICES]:
            old.unlink()
    return choice, True
