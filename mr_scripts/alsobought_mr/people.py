"""Stage: find the guests who are known to be someone else.

A visitor who was only ever seen with one customer is that customer. The rows of an order that name no customer
belong to whoever its other rows name, which is how a bare cancellation finds its purchase.
"""

from collections.abc import Iterator

import polars as pl

from alsobought_mr.events import SIGN_IN
from alsobought_mr.model.people import guest_ids, guest_orders
from alsobought_mr.parsing import guests, times
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main

user, item = pl.col("user"), pl.col("item")


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    zone = task.params["timezone"]
    for events in blocks.gathered(blocks.frame(value) for _, value in records):
        if len(sign_ins := events.filter(pl.col("behaviour") == SIGN_IN)):
            yield from task.scatter(sign_ins.select(guest="item", person="user").unique(), by="guest")
        if "order" in events:
            yield from task.scatter(lines_of(events, timezone=zone), by="order")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    received = list(map(blocks.frame, values))
    if sign_ins := [rows for rows in received if "order" not in rows]:
        links = pl.concat(sign_ins).unique().filter(pl.col("guest").is_unique())
        task.counters["visitors"] += len(links)
        yield b"links", task.pack(links)
    if lines := [rows for rows in received if "order" in rows]:
        links = owners(pl.concat(lines))
        task.counters["orders"] += len(links)
        yield b"links", task.pack(links)


def lines_of(events: pl.DataFrame, *, timezone: str) -> pl.DataFrame:
    """Return what `owners` needs of the events that have an order."""
    events = events.filter(pl.col("order").is_not_null())
    return events.select(
        "order",
        "item",
        person="user",
        user=guest_ids(events),
        day=times.days(events["time"], timezone),
        guest=guest_orders(events, timezone=timezone),
    )


def owners(lines: pl.DataFrame) -> pl.DataFrame:
    """Return, for a guest's rows of an order, the best known of the people in its other rows.

    If a till has reused the number, they must also share a day and an item. A row with no item takes the last order.
    """
    lines = lines.filter(user.n_unique().over("order") > 1).with_columns(
        vagueness=pl.coalesce(
            *(
                pl.when(user.str.starts_with(kind + guests.MARK)).then(n)
                for n, kind in enumerate(guests.KINDS, 1)
            ),
            0,
        )
    )
    items, vagueness = item.filter(item != "").n_unique(), pl.col("vagueness")
    lines = lines.with_columns(own=items.over("order", "user", "day")).with_columns(
        is_reused=(items.over("order") > pl.col("own").max().over("order"))
        | (user.filter(vagueness == 0).n_unique().over("order") > 1)
    )
    best_known = lines.filter(vagueness == vagueness.min().over("order"))
    vague = lines.filter(vagueness > 0)
    people = ("order", "guest", "person", "day", "vagueness")
    pairs = pl.concat(
        [
            vague.filter(~pl.col("is_reused"))
            .select(people)
            .unique()
            .join(best_known.select(people).unique(), on="order"),
            vague.filter("is_reused", item == "")
            .select(people)
            .join(lines.filter(item != "").select(people).unique(), on="order")
            .filter(pl.col("day_right") <= pl.col("day"))
            .filter(pl.col("day_right") == pl.col("day_right").max().over("guest")),
            vague.select(*people, "item").join(
                lines.select(*people, "item"), on=["order", "day", "item"], coalesce=False
            ),
        ],
        how="diagonal",
    )
    return (
        pairs.filter(pl.col("vagueness_right") < vagueness)
        .sort((pl.col("day") - pl.col("day_right")).abs(), "vagueness_right", "person_right")
        .unique("guest", keep="first")
        .select("guest", person="person_right")
    )


if __name__ == "__main__":
    main(mapper, reducer)
