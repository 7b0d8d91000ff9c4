"""What the overview says of the live generation."""

import datetime as dt
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

from alsobought.core import days
from alsobought.generations import history
from alsobought.generations.generation import Generation
from alsobought.generations.manifest import Quality
from alsobought.generations.tables import PLACEMENTS, POPULARITY
from alsobought.ingest.rejected import read_rejected, rejected_file
from alsobought.serving.recommender import ALWAYS_BUILT
from alsobought.settings import Settings

SAMPLES = 8
SLOWEST_STEPS = 8
MODELS = {
    "model": "This model",
    "unranked": "Without its ranker",
    "classic": "Classic model",
    "popular": "Best-sellers",
}


class Facts:
    def __init__(self, settings: Settings, live: Generation, nights: list[history.Night]) -> None:
        self.settings, self.live, self.manifest = settings, live, live.manifest
        self.nights = [night for night in nights if night.generation <= live.id]
        self.night = next((night for night in self.nights if night.generation == live.id), None)
        self.age = dt.datetime.now(dt.UTC) - self.manifest.created
        self.days_behind = (days.yesterday(settings.input.timezone) - live.day).days

    def count(self, counter: str, *steps: str) -> int | None:
        found = (stage.counters.get(counter) for stage in self.manifest.stages if stage.name in steps)
        return next((int(count) for count in found if count is not None), None)

    @property
    def item_count(self) -> int:
        """Return how many items have users. A product's variants are one."""
        return len(self.live.ranking(POPULARITY)["number"])

    @property
    def funnel(self) -> dict[str, int]:
        counts = {
            "Lines read": self.manifest.counters.get("read"),
            "Lines kept": self.manifest.counters.get("kept"),
            "Events in the window": self.count("events", "plan"),
            "User-item pairs": self.count("interactions", "histories"),
            "Item neighbours": self.count("neighbours", "similarity"),
            "Recommendations": self.count("recommendations", "recommend", "user-recommend"),
        }
        return {name: count for name, count in counts.items() if count}

    @cached_property
    def seconds(self) -> dict[str, float]:
        return (
            self.night.seconds
            if self.night
            else {stage.name: stage.seconds for stage in self.manifest.stages}
        )

    @property
    def slowest(self) -> dict[str, float]:
        """Return the seconds of the slowest steps, in the order in which they ran."""
        names = sorted(self.seconds, key=self.seconds.__getitem__)[-SLOWEST_STEPS:]
        return {name: seconds for name, seconds in self.seconds.items() if name in names}

    @property
    def quality(self) -> dict[str, dict[dt.date, float]]:
        """Return the NDCG by day, of the model and of each baseline."""
        series: dict[str, dict[dt.date, float]] = defaultdict(dict)
        for night in self.nights:
            if (self.live.day - night.day).days < history.CHARTED_DAYS:
                for name, ndcg in ndcg_of(night.quality).items():
                    series[name][night.day] = ndcg
        return series

    @property
    def ndcg(self) -> dict[str, float]:
        return ndcg_of(self.manifest.quality)

    @property
    def placements(self) -> dict[str, dict[str, int | float] | None]:
        """Return the figures of each placement that was built, but for `popular`, which is the baseline."""
        quality = self.manifest.quality
        figures = dict(quality.get("placements", {}))
        if ndcg := self.ndcg:
            figures["for-you"] = {
                "questions": quality["holdout"]["users"],
                "ndcg": ndcg[MODELS["model"]],
                "popular": ndcg[MODELS["popular"]],
            }
        built = (*ALWAYS_BUILT, *self.manifest.model.placements)
        return {name: figures.get(name) for name in PLACEMENTS if name in built and name != "popular"}

    def shown_as(self, built_in: str) -> list[str]:
        """Return the shop's own placements that show this one's list."""
        return [name for name, own in self.settings.placements.items() if own.list == built_in != name]

    @property
    def reasons(self) -> dict[str, int]:
        counters = sorted(self.manifest.counters.items(), key=lambda counter: -counter[1])
        return {
            name.removeprefix("rejected_"): n for name, n in counters if name.startswith("rejected_") and n
        }

    @cached_property
    def samples(self) -> list[dict[str, Any]]:
        """Return some rejected rows, with each reason shown before any is repeated."""
        by_reason = defaultdict(list)
        for source in self.manifest.rejected[:SAMPLES]:
            with suppress(FileNotFoundError):  # The file has expired.
                file = rejected_file(self.settings.home, source)
                for row in read_rejected(file, rows=1000).to_dicts() if file.stat().st_size else ():
                    by_reason[row["reason"]].append(row)
        turns = sorted(
            ((n, row) for rows in by_reason.values() for n, row in enumerate(rows)), key=lambda t: t[0]
        )
        return [row for _, row in turns[:SAMPLES]]


def ndcg_of(quality: Quality) -> dict[str, float]:
    rows = (row for row in quality.get("evaluation", ()) if row["metric"] == "ndcg")
    return {MODELS.get(row["model"], row["model"]): row["value"] for row in rows}
