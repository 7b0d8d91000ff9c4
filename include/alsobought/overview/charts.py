"""Where the marks of a chart go, in per cent of its size.

`templates/charts.html` draws them. The browser stretches the marks and never the text, so a chart is as legible
on a phone as on a desk, and it takes its colours from the theme.
"""

import datetime as dt
import math
from collections.abc import Mapping

from alsobought.core import days
from alsobought.feedback.results import Results
from alsobought.generations.history import CHARTED_DAYS

MOST_STEPS = 4
MOST_DATES = 4
MOST_SERIES = 6


class Plot:
    """One or more series of values by day."""

    def __init__(self, series: Mapping[str, Mapping[dt.date, float]]) -> None:
        self.series = _without_twins(series)
        known = [day for values in series.values() for day in values]
        self.days = days.between(min(known), max(known))
        self.ticks = ticks(max(value for values in series.values() for value in values.values()))
        self.day_width = 100 / len(self.days)
        self.dates = self.days[:: -math.ceil(len(self.days) / MOST_DATES)]

    def x(self, day: dt.date) -> float:
        return round(((day - self.days[0]).days + 0.5) * self.day_width, 2)

    def y(self, value: float) -> float:
        return round(100 - 100 * value / self.ticks[-1], 2)


def earnings_by_day(results: Results) -> dict[str, dict[str, dict[dt.date, float]]]:
    """Return the series of each chart, for the placements that earned most. One day makes no chart."""
    known = sorted({day for earned in results.placements.values() for day in earned.days})[-CHARTED_DAYS:]
    if len(known) < 2:
        return {}
    best = sorted(results.placements.items(), key=lambda each: (-each[1].revenue, -each[1].orders))
    charts = {"Revenue": ("revenue", 1), "Orders": ("orders", 1), "Clicks for 100 lists": ("click_rate", 100)}
    return {
        title: {
            name: {day: scale * getattr(each, field) for day, each in earned.days.items() if day >= known[0]}
            for name, earned in [each for each in best if max(each[1].days) >= known[0]][:MOST_SERIES]
        }
        for title, (field, scale) in charts.items()
    }


def ticks(highest: float) -> list[float]:
    """Return round values from 0 to `highest` or just past it. They are whole numbers if that is one."""
    least = max(1, highest / MOST_STEPS) if isinstance(highest, int) else (highest or 1) / MOST_STEPS
    power = 10 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    return [round(step * n, 12) for n in range(max(1, math.ceil(highest / step)) + 1)]


def _without_twins(series: Mapping[str, Mapping[dt.date, float]]) -> dict[str, Mapping[dt.date, float]]:
    """Series with the same values would hide each other, so they become one that has all their names."""
    twins = ([name for name, other in series.items() if other == values] for values in series.values())
    return {" = ".join(names): series[names[0]] for names in twins}
