"""The manifest says how a generation was built, how good it is, and which files it has."""

import datetime as dt
from typing import Any

from pydantic import BaseModel
from typing_extensions import TypedDict  # pydantic cannot read typing's own before Python 3.12.

from alsobought.core.documents import Document
from alsobought_mr.model.parameters import Parameters


class StepReport(BaseModel):
    """Every step returns this much. One whose result later steps need returns a subclass."""

    name: str = ""
    seconds: float = 0
    counters: dict[str, int | float] = {}
    job_id: str | None = None
    url: str | None = None

    def report(self) -> dict[str, Any]:
        return self.model_dump(include=set(StepReport.model_fields), exclude_none=True)


class Figure(TypedDict):
    """One metric of one model, with its 95% interval."""

    model: str
    metric: str
    value: float
    low: float
    high: float


class Quality(TypedDict, total=False):
    settings: dict[str, Any]
    """The `model` settings as they were given, before a preset filled them in."""
    tuning: dict[str, Any]
    evaluation: list[Figure]
    holdout: dict[str, Any]
    placements: dict[str, dict[str, int | float]]
    """For each placement, its number of `questions`, its `ndcg`, and that of the `popular` items."""
    coverage: dict[str, int | float]
    gate: str


class InHdfs(BaseModel):
    """The customers' lists of a generation whose tables at home have only a sample of them."""

    files: int
    entries: dict[str, int]
    """The number of entries in each of their tables."""


class Manifest(Document):
    format: int = 3
    id: str
    """Ids sort by day, and then by when the run chose its events."""
    day: dt.date
    created: dt.datetime
    backend: str
    model: Parameters
    counters: dict[str, int] = {}
    """What became of the rows of the logs that the run was given, or else of those that hold its day."""
    day_events: int
    rejected: list[str] = []
    """The deliveries among those logs that have a file of rejected rows."""
    stages: list[StepReport] = []
    quality: Quality = {}
    in_hdfs: InHdfs | None = None
    revision: int = 0
    """This names the folder of tables. Forgetting or fetching customers raises it."""
    files: dict[str, int] = {}
    """The size of every file in that folder."""
