"""Stage: join the recorded lists with what their people did next. docs/results.md has the rules of credit.

The mapper sends lists and events to their person's shard. The reducer writes its share of the figures of each of the
`placements` and `arms`, and what each of an experiment's `buyers` spent. None of that names anyone.
"""

from collections.abc import Iterator

import polars as pl

from alsobought_mr.events import BUY, CANCEL, ITEMS_SEPARATOR, RETURN, SHOWN
from alsobought_mr.model import netting, people, variants
from alsobought_mr.parsing import times
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task, main

CLICK_WITHIN, ORDER_WITHIN = 30 * 60 * times.SECOND, 7 * times.DAY
PAIR = ["user", "item"]

behaviour, time, user = pl.col("behaviour"), pl.col("time"), pl.col("user")


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    for rows in people.read(task, records):
        # Lists that were shown to nobody in particular are spread by their requests.
        keyed = rows.with_columns(key=pl.when(user == "").then("item").otherwise(user))
        yield from task.scatter(keyed, by="key")


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterator[Record]:
    zone, received = task.params["timezone"], [blocks.frame(value).drop("key") for value in values]
    if not (shown := [rows for rows in received if "items" in rows]):
        return
    lists = pl.concat(shown, how="diagonal").rename({"item": "list"})
    lists = lists.with_columns(day=times.days(lists["time"], zone))
    nothing = lists.select("user", "behaviour", "time", item="list", request="list").clear()
    done = (
        rows.filter(user.is_in(lists["user"].unique().implode())) for rows in received if "items" not in rows
    )
    events = pl.concat([nothing, *done], how="diagonal").filter(behaviour != SHOWN)
    products = variants.products_for(task)

    def as_products(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(products.get(rows["item"]).fill_null(rows["item"])) if products else rows

    listed = (
        lists.join(events, on="user", how="semi")
        .select("user", "list", "time", "placement", "day", item=pl.col("items").str.split(ITEMS_SEPARATOR))
        .explode("item", empty_as_null=True)
    )
    clicks = _clicks(as_products(listed), as_products(events.filter(behaviour <= BUY)))
    bought = as_products(_purchases(events.filter(behaviour.is_in([BUY, RETURN, CANCEL])), timezone=zone))
    credited = (
        bought.sort("time")
        .join_asof(
            clicks.sort("clicked", "time", "list").rename({"time": "shown"}),
            left_on="time",
            right_on="clicked",
            by=PAIR,
            tolerance=ORDER_WITHIN,
            check_sortedness=False,
        )
        .drop_nulls("list")
    )
    task.counters.update(lists=len(lists), clicks=len(clicks), credited_lines=len(credited))
    served = lists.filter(pl.col("placement") != "")
    yield (
        b"placements",
        task.pack(pl.concat(_figures(served, clicks, credited, by_day=each) for each in (False, True))),
    )
    arms, buyers = _experiments(lists.filter(pl.col("experiment") != ""), bought)
    yield b"arms", task.pack(arms)
    yield b"buyers", task.pack(buyers)


def _clicks(listed: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Return each list's items on which its person acted, with the time at which they first `clicked`."""
    events = events.select(*PAIR, "request", clicked="time").sort("clicked")
    listed = listed.join(events, on=PAIR, how="semi")
    soon = listed.sort("time").join_asof(
        events,
        left_on="time",
        right_on="clicked",
        by=PAIR,
        strategy="forward",
        tolerance=CLICK_WITHIN,
        check_sortedness=False,
    )
    named = listed.join(events, left_on=[*PAIR, "list"], right_on=[*PAIR, "request"])
    found = pl.concat([soon.drop("request"), named]).filter(pl.col("clicked") >= time)
    return found.sort("clicked").unique(["list", "item"], keep="first")


def _purchases(rows: pl.DataFrame, *, timezone: str) -> pl.DataFrame:
    """Return the lines that stand. One with a date and no time of day may have been bought at its end."""
    lines = netting.purchases(rows.drop("period", strict=False), timezone=timezone)
    is_all_day = time == pl.lit(times.midnights(lines["time"], timezone))
    return lines.select(
        *PAIR,
        time=time + is_all_day * (times.DAY - 1),
        order=pl.col("order").fill_null(time.cast(pl.String)),
        revenue=(pl.col("price") * pl.col("quantity").fill_null(1)).fill_null(0),
    )


def _figures(
    lists: pl.DataFrame, clicks: pl.DataFrame, credited: pl.DataFrame, *, by_day: bool
) -> pl.DataFrame:
    by = ["placement", "day"] if by_day else ["placement"]
    counts = [
        lists.group_by(by).agg(lists=pl.len(), people=user.filter(user != "").n_unique()),
        clicks.group_by(by).len("clicks"),
        credited.group_by(by).agg(orders=pl.struct("user", "order").n_unique(), revenue=pl.sum("revenue")),
    ]
    joined = counts[0].join(counts[1], on=by, how="left").join(counts[2], on=by, how="left").fill_null(0)
    day = pl.col("day") if by_day else pl.lit(None, pl.Date)
    return joined.select(
        "placement", day.alias("day"), pl.col("lists", "people", "clicks", "orders").cast(pl.Int64), "revenue"
    )


def _experiments(lists: pl.DataFrame, bought: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Count each arm's people, and add up all that each bought after they first met it. Several arms are a null one."""
    arm = pl.col("arm")
    met = lists.group_by("experiment", "user").agg(
        arm=pl.when(arm.n_unique() == 1).then(arm.first()), since=time.min()
    )
    later = met.drop_nulls("arm").join(bought, on="user").filter(time >= pl.col("since"))
    buyers = later.group_by("experiment", "arm", "user").agg(pl.sum("revenue")).drop("user")
    return met.group_by("experiment", "arm").agg(people=pl.len().cast(pl.Int64)), buyers


if __name__ == "__main__":
    main(mapper, reducer)
