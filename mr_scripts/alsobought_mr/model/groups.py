"""Orders and visits: groups of one user's events that are close in time. Items in one group go together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alsobought_mr.events import BUY, CLICK
from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records.arrays import UNIT, Arrays

GAP = 30 * 60 * 1_000_000
"""A pause of more than half an hour ends a visit, or an order that has no id."""
MOST_ITEMS = 200
"""Only so many of a group's newest items count, which bounds the work that a robot or a wholesaler makes."""
HUGE, HUGE_WEIGHT = 100, 0.01
"""A group of more items is a restocking or a crawl. It hardly counts, unless there is nothing else."""
HALF_LIFE_DAYS, LENGTH_PENALTY, SHRINKAGE, POPULARITY_PENALTY = 30, 0.5, 3, 0.4

BEHAVIOUR_OF = {"bought-together": BUY, "also-viewed": CLICK}
"""The tables that are built from groups, and the behaviour that each counts."""


def numbered(events: pl.DataFrame) -> pl.DataFrame:
    """Sort events by user, and add the number of each one's `group`. An `order` id, where there is one, decides."""
    starts = (pl.col("time").diff() > GAP).fill_null(True)
    by = ["user"]
    if "order" in events.columns and events["order"].count():
        by.append("order")
        starts = (starts & pl.col("order").is_null()) | pl.col("order").ne_missing(pl.col("order").shift())
    starts |= pl.col("user").ne_missing(pl.col("user").shift())
    return events[_in_order(events, by=by)].with_columns(group=starts.cum_sum().cast(pl.Int32) - 1)


def _in_order(events: pl.DataFrame, *, by: list[str]) -> np.ndarray:
    """Return the rows' numbers, sorted by some ids and then by time, several times as fast as polars does."""
    rows = np.argsort(events["time"].to_numpy())
    for ids in reversed(events.select(by).get_columns()):
        codes = (ids if ids.dtype.is_integer() else ids.rank("dense").fill_null(0)).to_numpy()
        keys = np.sort(codes.take(rows).astype(np.int64) << 32 | np.arange(len(rows)))
        rows = rows.take(keys & 0xFFFFFFFF)
    return rows


def groups_of(events: pl.DataFrame, histories: Histories) -> tuple[Histories, np.ndarray]:
    """Return each group as a history of its own, and its user. The events are numbered as the `histories` are."""
    from alsobought_mr.kernels import timelines  # Mappers start faster without numba.

    events = numbered(events)
    user = events.filter(pl.col("group").diff().fill_null(1) > 0)["user"].to_numpy()
    columns = (events[name].to_numpy() for name in ("group", "item", "time", "behaviour"))
    size, kept, item, time, behaviour, counts = timelines.timelines(
        *columns, len(user), len(histories.item_id), MOST_ITEMS
    )
    return Histories(
        histories.user_id.gather(user), size, kept, item, time, behaviour, counts, histories.item_id
    ), user


def entries(groups: Histories, *, numbers: np.ndarray, now: int) -> Arrays:
    """Return what the kernel needs of each counted entry. Recent and short groups count more."""
    weight = weights.freshness(groups.time[groups.counted], now, HALF_LIFE_DAYS)
    of_group = np.maximum(groups.kept, 1.0) ** -LENGTH_PENALTY * np.where(groups.size > HUGE, HUGE_WEIGHT, 1)
    weight *= np.repeat(of_group, groups.kept)
    return {
        "item": numbers[groups.item[groups.counted]],
        "evidence": np.ceil(weight * UNIT).astype(np.int32),
        "owner": np.repeat(groups.user_id.hash().to_numpy().astype(np.int32), groups.kept),
    }


@dataclass
class GroupNeighbourBuilder:
    entries: Arrays
    groups: np.ndarray
    """How many groups each item is in."""
    parameters: Parameters

    def __post_init__(self) -> None:
        self.damping = (np.maximum(self.groups, 1.0) ** -POPULARITY_PENALTY).astype(np.float32)
        self.together = np.zeros((len(self.groups), 3), np.int64)

    def lists(self, rows: np.ndarray, *, bounds: np.ndarray, places: np.ndarray) -> Arrays:
        from alsobought_mr.kernels import pairs

        size, number, score, count = pairs.grouped_neighbours(
            groups=self.entries["item"],
            bounds=bounds,
            places=places,
            evidence=self.entries["evidence"],
            owner=self.entries["owner"],
            damping=self.damping,
            shrinkage=SHRINKAGE,
            least_users=self.parameters.min_shared_users,
            best=self.parameters.page_length,
            together=self.together,
        )
        score *= np.repeat(np.maximum(self.groups[rows], 1.0) ** (POPULARITY_PENALTY - 1), size).astype(
            np.float32
        )
        return {"row": rows, "size": size, "number": number, "score": score, "cooccurrence": count}
