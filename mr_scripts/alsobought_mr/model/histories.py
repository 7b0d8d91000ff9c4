"""A history is one user's distinct items, newest first. Every stage after `histories` works on these."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsobought_mr.events import DISLIKE, REQUIRED
from alsobought_mr.model import weights
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record


def encoded(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Replace the events' ids by their positions among the user ids and the item ids, which are also returned."""
    from alsobought_mr.kernels import encoding  # Mappers start faster without numba.

    user_id, user = encoding.encode(events["user"])
    item_id, item = encoding.encode(events["item"], in_order=True)
    return events.with_columns(user=pl.Series(user), item=pl.Series(item)).rechunk(), user_id, item_id


def is_learned_from(events: pl.DataFrame) -> pl.Expr:
    """A dislike, or a purchase from before the window, only says what its own user is shown."""
    is_earlier = pl.col("is_earlier").fill_null(False) if "is_earlier" in events else pl.lit(False)
    return (pl.col("behaviour") != DISLIKE) & ~is_earlier


@dataclass
class Histories:
    """The histories of some users lie end to end, so that a kernel can walk through them."""

    user_id: pl.Series
    size: np.ndarray
    """The number of each user's entries."""
    kept: np.ndarray
    """How many of each user's newest entries count for the model. The rest are past the cap."""
    item: np.ndarray
    """Each entry's item, as a position in `item_id`."""
    time: np.ndarray
    behaviour: np.ndarray
    events: np.ndarray
    """How many events each entry stands for."""
    item_id: pl.Series
    """The items of these users, in text order."""
    purchases: np.ndarray | None = None
    """For each entry, the user's orders of that item, with older ones counting less. Only `buy-again` needs it."""
    variant: pl.Series | None = None
    """Where variants are pooled, the one of each entry that its user bought last."""

    @classmethod
    def unpack(cls, value: bytes) -> "Histories":
        block = blocks.unpack(value)
        columns = {name: each if each.dtype == pl.String else each.to_numpy() for name, each in block.items()}
        return cls(**columns)  # type: ignore[arg-type]

    @classmethod
    def read(cls, records: Iterator[Record]) -> Iterator["Histories"]:
        return (cls.unpack(value) for label, value in records if label == b"histories")

    @classmethod
    def of(cls, events: pl.DataFrame, *, cap: int, share: float = 1) -> "Histories":
        return cls.of_encoded(*encoded(events), cap=cap, share=share)

    @classmethod
    def of_encoded(
        cls, events: pl.DataFrame, user_id: pl.Series, item_id: pl.Series, *, cap: int, share: float
    ) -> "Histories":
        from alsobought_mr.kernels import hashing, timelines

        user, item, behaviour, time = (events[name].to_numpy() for name in REQUIRED)
        if share < 1:
            pairs = hashing.mix(hashing.hash_ids(user_id)[user] * 3 + hashing.hash_ids(item_id)[item])
            time = np.where(hashing.chosen(pairs, share), time, timelines.NEVER)
        if behaviour.max(initial=0) == DISLIKE or "is_earlier" in events:
            time = np.where(events.select(is_learned_from(events)).to_series(), time, timelines.NEVER)
        size, kept, item, time, behaviour, counts = timelines.timelines(
            user, item, time, behaviour, len(user_id), len(item_id), cap
        )
        return cls(user_id, size, kept, item, time, behaviour, counts, item_id)

    @cached_property
    def bounds(self) -> np.ndarray:
        return arrays.offsets(self.size)

    @cached_property
    def counted(self) -> np.ndarray:
        """Return the positions of the entries that count for the model."""
        return arrays.spans(self.bounds[:-1], self.kept)

    @cached_property
    def ago(self) -> np.ndarray:
        """Return, for each counted entry, how many visits its user has made since."""
        return weights.visits_ago(self.time[self.counted], self.kept)

    def in_window(self, parameters: Parameters) -> np.ndarray:
        """Tell which entries the model learns from, or would but for the cap or `sample_share`."""
        from alsobought_mr.kernels.timelines import NEVER

        return (self.behaviour != DISLIKE) & ((self.time != NEVER) | (parameters.sample_share < 1))

    def popularity(self, parameters: Parameters) -> arrays.Arrays:
        """Count the `users` of each of `item_id` and, if the model follows trends, how `recent` they are."""
        item, items = self.item[self.counted], len(self.item_id)
        totals = {"users": np.bincount(item, minlength=items).astype(np.int32)}
        if parameters.trend_boost:
            recent = weights.recent(parameters, self.time[self.counted])
            totals["recent"] = np.bincount(item, recent, items).astype(np.int64)
        return totals

    def swapped(self) -> pl.DataFrame:
        """Return the counted entries as events whose users are items, and whose items are users."""
        owner = np.repeat(np.arange(len(self.kept)), self.kept)
        return pl.DataFrame(
            {
                "user": self.item_id.gather(self.item[self.counted]),
                "item": self.user_id.gather(owner),
                "behaviour": self.behaviour[self.counted],
                "time": self.time[self.counted],
            }
        )

    def only(self, users: np.ndarray) -> "Histories":
        """Return the counted entries of some of the users."""
        entries, kept = arrays.spans(self.bounds[users], self.kept[users]), self.kept[users]
        item, time, behaviour, events = (
            each[entries] for each in (self.item, self.time, self.behaviour, self.events)
        )
        return Histories(self.user_id.gather(users), kept, kept, item, time, behaviour, events, self.item_id)

    def block(self, users: slice) -> dict[str, pl.Series | np.ndarray]:
        """Return some of the users, with only the item ids that they need."""
        from alsobought_mr.kernels import layout

        entries = slice(self.bounds[users.start], self.bounds[users.stop])
        used, item = layout.compacted(self.item[entries], len(self.item_id))
        return {
            "user_id": self.user_id[users],
            "size": self.size[users],
            "kept": self.kept[users],
            "item": item,
            "time": self.time[entries],
            "behaviour": self.behaviour[entries],
            "events": self.events[entries],
            "item_id": self.item_id.filter(used),
            **({} if self.purchases is None else {"purchases": self.purchases[entries]}),
            **({} if self.variant is None else {"variant": self.variant[entries]}),
        }
