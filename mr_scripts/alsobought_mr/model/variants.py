"""Pool the events of a product's variants, by the side table `variants`."""

import numpy as np
import polars as pl

from alsobought_mr.events import BUY
from alsobought_mr.model.histories import Histories
from alsobought_mr.records import arrays
from alsobought_mr.records.streaming import Task
from alsobought_mr.records.tables import Translation

TABLE = "variants"


def products_for(task: Task) -> Translation | None:
    """Open the table once for all of a task's shards, since its first look-up hashes and sorts every variant."""
    if TABLE not in task.opened:
        task.opened[TABLE] = Translation.if_there(task.side / TABLE)
    return task.opened[TABLE]


def pooled(events: pl.DataFrame, item_id: pl.Series, products: Translation) -> tuple[pl.DataFrame, pl.Series]:
    """Give encoded events their product as the `item`, and keep the `variant`. Also return both kinds' ids."""
    from alsobought_mr.kernels import encoding  # Mappers start faster without numba.

    ids, codes = encoding.encode(
        pl.concat([item_id, products.get(item_id).fill_null(item_id)]), in_order=True
    )
    variant, product = codes.reshape(2, -1).take(events["item"].to_numpy(), axis=1)
    return events.with_columns(item=product, variant=variant), ids


def last_bought(events: pl.DataFrame, histories: Histories) -> pl.Series:
    """Return, for each entry of the histories, the id of the variant that its user bought last, if they bought any."""
    bought = (
        events.filter(pl.col("behaviour") == BUY)
        .sort("time", "variant")
        .unique(["user", "item"], keep="last")
    )
    entries = pl.DataFrame(
        {
            "user": np.arange(len(histories.size), dtype=np.int32).repeat(histories.size),
            "item": histories.item,
        }
    )
    return histories.item_id.gather(
        entries.join(bought, on=["user", "item"], how="left", maintain_order="left")["variant"]
    )


def in_place_of_products(lists: arrays.Arrays, *, history: arrays.Arrays) -> np.ndarray:
    """Return the `variant` that each user's `history` has for each `number` of their list. Both have a `size`."""
    own, wanted = (
        np.arange(len(each["size"])).repeat(each["size"]) << 32 | each["number"] for each in (history, lists)
    )
    order = np.argsort(own)
    return history["variant"][order[own[order].searchsorted(wanted)]]
