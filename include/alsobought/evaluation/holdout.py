"""Split events by time: a model learns from the past, and is asked what users did next."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alsobought.models import MODELS
from alsobought_mr.kernels import hashing
from alsobought_mr.model.parameters import Parameters

HELD_OUT_SHARE = 0.1
ENOUGH_USERS = 200
RESERVED = pl.col("lot") % 4 == 0
"""The users that the search never sees, so that they can judge its result."""


@dataclass(frozen=True)
class Holdout:
    cut: int
    past: pl.DataFrame
    """The events before the cut. Models are built from these alone."""
    known: pl.DataFrame
    """The events from which users get their recommendations."""
    targets: pl.DataFrame
    """Each `user`, their `lot` in a fixed draw, and the `item`s that they went on to choose."""
    carts: bool
    """Whether some of the users are newcomers, who show the first half of their items."""

    @property
    def users(self) -> int:
        return self.targets["user"].n_unique()

    def among(self, condition: pl.Expr | bool, most: int) -> "Holdout":
        """Keep only so many of the users who meet a condition. They come in the order of their lots."""
        users = self.targets.filter(condition).select("lot", "user").unique().sort("lot", "user").head(most)
        known, targets = (
            users.select("user").join(rows, on="user", maintain_order="left")
            for rows in (self.known, self.targets)
        )
        return Holdout(self.cut, self.past, known, targets, self.carts)


def cut_of(events: pl.DataFrame) -> int | None:
    """Return the time at which the newest tenth of the events begins, unless they all have one time."""
    times = events["time"].to_numpy()
    if len(times) == 0 or times.min() == times.max():
        return None
    return int(max(np.quantile(times, 1 - HELD_OUT_SHARE, method="lower"), times[times > times.min()].min()))


def split(events: pl.DataFrame, parameters: Parameters) -> Holdout | None:
    """Hold out the newest tenth. Return None if that leaves nothing to predict."""
    if (cut := cut_of(events)) is None:
        return None
    past = events.filter(pl.col("time") < cut)
    future = events.filter(pl.col("time") >= cut).join(past, on="item", how="semi")

    known, wanted = past.join(future, on="user", how="semi"), future.join(past, on="user", how="semi")
    targets = _new(wanted, known, parameters)
    # Where few come back, as in logs of sessions, the model's work is to complete a visit.
    carts = MODELS[parameters.algorithm].serves_newcomers and targets["user"].n_unique() < ENOUGH_USERS
    if carts:
        shown, rest = _halves(future.join(past, on="user", how="anti"))
        known, targets = pl.concat([known, shown]), pl.concat([targets, _new(rest, shown, parameters)])
    if targets.is_empty():
        return None
    return Holdout(cut, past, known, targets.with_columns(lot=lots(targets["user"])), carts)


def _new(wanted: pl.DataFrame, known: pl.DataFrame, parameters: Parameters) -> pl.DataFrame:
    """An item that `model.exclude` keeps off a user's list is no target."""
    hidden = known.filter(parameters.hides(pl.col("behaviour")))
    return wanted.select("user", "item").unique().join(hidden, on=["user", "item"], how="anti")


def _halves(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split each user's items, in the order in which they were first met, in two. Equal times are drawn by lot."""
    if events.is_empty():
        return events, events
    firsts = (
        events.with_columns(lot=lots(events["user"] + events["item"]))
        .sort("time", "lot", "item", "behaviour")
        .unique(["user", "item"], keep="first", maintain_order=True)
        .drop("lot")
    )
    early = (2 * pl.int_range(pl.len()) < pl.len()).over("user")
    return firsts.filter(early), firsts.filter(~early)


def lots(ids: pl.Series) -> np.ndarray:
    """The hash is mixed once more, since the sample holds only users whose own hash is small."""
    return hashing.mix(hashing.hash_ids(ids))
