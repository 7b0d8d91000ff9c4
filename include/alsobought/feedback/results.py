"""What the recorded lists earned, as of the last run. It names nobody."""

import datetime as dt
from collections.abc import Mapping
from typing import Self

import polars as pl
from pydantic import BaseModel

from alsobought.core.documents import Document
from alsobought.core.home import Home
from alsobought.feedback.experiments import Outcome, outcome
from alsobought.settings.placements import Experiment

HOW_TO = (
    "There are no results yet. Serve with api.record=true, send events to POST /api/events, and run again."
)
CAVEAT = (
    "Credited revenue is not proof of extra sales, since people might have bought those items anyway. "
    "Only an experiment measures that."
)


class Figures(BaseModel):
    lists: int = 0
    people: int = 0
    clicks: int = 0
    orders: int = 0
    revenue: float = 0

    @property
    def click_rate(self) -> float:
        return self.clicks / max(self.lists, 1)


class Earned(Figures):
    days: dict[dt.date, Figures] = {}
    """By the day on which the list was shown."""


class Results(Document):
    placements: dict[str, Earned] = {}
    experiments: dict[str, Outcome] = {}
    dropped_lists: int = 0
    """So many lists were served, but could not be recorded."""
    note: str = CAVEAT

    @classmethod
    def of(cls, home: Home) -> Self | None:
        return cls.read(home.results) if home.results.exists() else None

    @classmethod
    def add_up(
        cls, shares: Mapping[str, pl.DataFrame], *, declared: Mapping[str, Experiment], dropped: int
    ) -> Self:
        """Put the attribution stage's output together. Its shards have no person in common, so all counts add up."""
        placements: dict[str, Earned] = {}
        totals = (
            shares["placements"].group_by("placement", "day").sum().with_columns(pl.col("revenue").round(6))
        )
        for row in totals.sort("placement", "day").iter_rows(named=True):
            if row["day"] is None:
                placements[row["placement"]] = Earned(**row)
            else:
                placements[row["placement"]].days[row["day"]] = Figures(**row)
        experiments = {}
        for (name,), arms in shares["arms"].sort("experiment").group_by("experiment", maintain_order=True):
            sizes = dict(arms.group_by("arm").agg(pl.sum("people")).sort("arm").rows())
            mixed, buyers = sizes.pop(None, 0), shares["buyers"].filter(experiment=name).sort("revenue")
            if people := dict.fromkeys(declared[name].arms if name in declared else (), 0) | sizes:
                spent = {arm: buyers.filter(arm=arm)["revenue"].to_numpy() for arm in people}
                experiments[name] = outcome(people, spent, in_several_arms=mixed)
        return cls(placements=placements, experiments=experiments, dropped_lists=dropped)

    def frame(self) -> pl.DataFrame:
        """Return the rows of Hive's `results` table."""
        rows = [
            (name, day, *(getattr(figures, field) for field in Figures.model_fields))
            for name, earned in self.placements.items()
            for day, figures in [(None, earned), *earned.days.items()]
        ]
        counts = dict.fromkeys(Figures.model_fields, pl.Int64())
        return pl.DataFrame(
            rows, {"placement": pl.String, "day": pl.Date, **counts, "revenue": pl.Float64}, orient="row"
        )

    def arms(self) -> pl.DataFrame:
        """Return the rows of Hive's `experiments` table."""
        rows = [
            (
                name,
                arm,
                each.people,
                each.buyers,
                each.revenue,
                each.per_person,
                low,
                high,
                arm == found.leader,
            )
            for name, found in self.experiments.items()
            for arm, each in found.arms.items()
            for low, high in [each.interval or (None, None)]
        ]
        counts = {"experiment": str, "arm": str, "people": int, "buyers": int}
        figures = dict.fromkeys(("revenue", "per_person", "low", "high"), float)
        return pl.DataFrame(rows, {**counts, **figures, "is_leader": bool}, orient="row")
