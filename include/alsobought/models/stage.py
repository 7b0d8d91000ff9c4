"""What a model is made of. A stage only describes a Streaming job, and the pipeline runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from alsobought.models.collectors import Collector
from alsobought.models.sizing import Workload
from alsobought_mr.model.parameters import Parameters

if TYPE_CHECKING:  # These load numba, which Airflow's DAG parser must not.
    from alsobought.models.training import TrainingSet
    from alsobought_mr.model.scorer import Voters


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    name: str
    summary: str
    group: str
    """The task group in which the DAG shows it."""
    script: str
    """A module of `alsobought_mr`."""
    source: "Stage | None"
    """The stage whose output the mappers read. Without one, they read the window's events."""
    side: tuple["Stage", ...] = ()
    """Every task gets the tables of these stages, through the distributed cache."""
    weighted: bool = True
    options: Mapping[str, str] = field(default_factory=dict)
    """What the script is told besides the model's parameters."""
    shards: Callable[[Workload], float] | None = None
    """How many shards the shuffle needs at least. A stage without this has only mappers."""
    table: str = ""
    collector: Callable[[Path], Collector] | None = None
    """This turns the output into the folder `table`. Without one, the output stays in the storage."""
    must_count: tuple[str, str] | None = None
    """A counter that must not be zero, and what to tell the user if it is."""
    light: bool = False
    """Whether the work is so little that, on a small input, starting a Hadoop job would take longer."""


@dataclass(frozen=True, kw_only=True)
class Model:
    stages: tuple[Stage, ...]
    voters: Callable[["TrainingSet", Parameters], "Voters"]
    """This fits the model in memory, for a backtest, and returns the voters of the users who are asked."""
    has_weights: bool
    """Whether `auto` has anything to tune."""
    serves_newcomers: bool
    """Whether it can recommend to a user whom it was not built from."""
