"""What a model is made of. A stage only describes a Streaming job, and the pipeline runs it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from alsobought.models.collectors import Build, Collector
from alsobought.models.sizing import Workload
from alsobought.settings import Settings
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.streaming import Record

if TYPE_CHECKING:  # These load numba, which Airflow's DAG parser must not.
    from alsobought.models.fitting import Fit
    from alsobought_mr.model.scorer import Voters


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    name: str
    summary: str
    group: str
    """The task group in which the DAG shows it."""
    script: str
    """A module of `alsobought_mr`."""
    source: "Stage | None" = None
    """The stage whose output the mappers read. Without one, they read the window's events."""
    joined: "Stage | None" = None
    """A second stage whose output the mappers read."""
    prepare: Callable[[Build], Iterable[Record]] | None = None
    """This makes the mappers' input on the driver, in place of the events."""
    after: tuple["Stage", ...] = ()
    """The stages that make its side tables."""
    side: Callable[[Parameters], Sequence[str]] = lambda parameters: ()
    """The tables that every task gets, through the distributed cache."""
    applies: Callable[[Settings], bool] = lambda settings: True
    weighted: bool = True
    options: Callable[[Workload], Mapping[str, object]] = lambda work: {}
    """What the script is told besides the model's parameters."""
    shards: Callable[[Workload], float] | None = None
    """How many shards the shuffle needs at least. A stage without this has only mappers."""
    beyond_shard: Callable[[Workload], float] = lambda work: 0
    """The bytes that a reducer may need on top of an even share, which more shards would not divide."""
    collector: Callable[[Build], Collector] | None = None
    """This turns the output into tables. Without one, the output stays in the storage for later stages."""
    keeps_output: bool = False
    """Whether the output stays in the storage although it is collected."""
    must_count: tuple[str, str] | None = None
    """A counter that should not be zero, and what to tell the user if it is."""
    light: bool = False
    """Whether the work is so little that, on a small input, starting a Hadoop job would take longer."""


@dataclass(frozen=True, kw_only=True)
class Model:
    stages: tuple[Stage, ...]
    voters: Callable[["Fit", Histories, np.ndarray, Parameters], "Voters"]
    """For a backtest, this returns the voters of some histories, whose entries have these numbers."""
    has_weights: bool
    """Whether `auto` weighs the events, and may learn a ranker."""
    serves_newcomers: bool
    """Whether it can recommend to a user whom it was not built from."""
