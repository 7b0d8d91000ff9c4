"""Get last night's events back out of its histories, so that only the new ones need to be shuffled by user.

An entry of a history describes a single click, favourite or cart in full. The other events, which were
repeated or may belong to an order, go beside each block of histories as its details.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from alsobought_mr.model.histories import DETAIL, EVENT_COLUMNS, Histories
from alsobought_mr.model.parameters import BUY
from alsobought_mr.records import blocks


@dataclass(frozen=True)
class Coded:
    """Events whose `user` and `item` are positions among these ids, in which an id may come more than once."""

    events: pl.DataFrame
    user_id: pl.Series
    item_id: pl.Series


def details(events: pl.DataFrame, histories: Histories, *, entry: np.ndarray) -> pl.DataFrame:
    """Return the events that their `entry` of the histories does not describe."""
    rows = np.flatnonzero(~_is_one_event(histories)[entry])
    return events.drop("user", "item")[rows].with_columns(entry=entry[rows])


def block_of(details: pl.DataFrame, *, entries: slice) -> blocks.Block:
    """Return the further columns of the block that has these entries."""
    entry = pl.col("entry")
    own = details.filter(entry >= entries.start, entry < entries.stop).with_columns(
        entry - int(entries.start)
    )
    return {DETAIL + name: column for name, column in own.to_dict().items()}


def events_in(block: blocks.Block, *, periods: Sequence[int]) -> Coded:
    """Return a block's events within the periods, which lie as start, end, start... in microseconds."""
    from alsobought_mr.kernels import timelines  # Mappers start faster without numba.

    histories, edges = Histories.of_block(block), np.array(periods, np.int64)
    user = np.repeat(np.arange(len(histories.size), dtype=np.int32), histories.size)
    plain = timelines.events_within(
        user, histories.item, histories.time, histories.behaviour, _is_one_event(histories), edges
    )
    detailed = pl.DataFrame(
        {name.removeprefix(DETAIL): block[name] for name in block if name.startswith(DETAIL)}
    )
    detailed = detailed.filter(edges.searchsorted(detailed["time"].to_numpy(), "right") % 2 == 1)
    entry = detailed.drop_in_place("entry").to_numpy()
    events = [
        detailed.with_columns(user=user[entry], item=histories.item[entry]),
        pl.DataFrame(dict(zip(("user", "item", "time", "behaviour"), plain, strict=True))),
    ]
    return Coded(pl.concat(events, how="diagonal"), histories.user_id, histories.item_id)


def encoded_together(
    new: pl.DataFrame, carried: Sequence[Coded]
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Do as `encoded` would with all these events. An id that is left without any is dropped."""
    from alsobought_mr.kernels import encoding

    events = pl.concat(
        [new.drop("user", "item"), *(each.events.drop("user", "item") for each in carried)], how="diagonal"
    )
    distinct = {}
    for name in EVENT_COLUMNS[:2]:
        parts = [(getattr(each, f"{name}_id"), each.events[name].to_numpy()) for each in carried]
        distinct[name], codes = encoding.encode_coded(new[name], parts, in_order=name == "item")
        events = events.with_columns(pl.Series(name, codes))
    return events, distinct["user"], distinct["item"]


def _is_one_event(histories: Histories) -> np.ndarray:
    return (histories.events == 1) & (histories.behaviour != BUY)
