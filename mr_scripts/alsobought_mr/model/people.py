"""Read stored events as those of people. The side table `people` says which guests are known to be someone else."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from alsobought_mr.events import OF_PURCHASES
from alsobought_mr.parsing import guests, times
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task
from alsobought_mr.records.tables import Translation

TABLE = "people"
BEFORE, WITHIN, AFTER = -1, 0, 1
"""The periods, as seen from the window."""


def guest_ids(events: pl.DataFrame) -> pl.Expr:
    """Return each event's user as a sign-in would name them. A log of visitors alone stores their plain ids."""
    user = pl.col("user")
    if "visitor" not in events:
        return user
    return pl.when(user == pl.col("visitor")).then(guests.VISITOR + user).otherwise(user)


def guest_orders(events: pl.DataFrame, *, timezone: str) -> pl.Series:
    """Return a name for the rows that each event's user has in its order on its day."""
    named = events.select(guest=guest_ids(events), order="order", day=times.days(events["time"], timezone))
    return named.select(pl.concat_str(pl.all(), separator="\t")).to_series()


def order_rows(events: pl.DataFrame) -> pl.Series:
    """Return a name for each event's user, order and time, or null. By these, a guest's rows can be forgotten."""
    order = pl.col("order") if "order" in events else pl.lit(None, pl.String)
    return events.select(pl.concat_str(guest_ids(events), order, "time", separator="\t")).to_series()


class People:
    """The side table. Without one, as in a backtest or a shell pipe, every user is a person of their own."""

    def __init__(self, folder: Path) -> None:
        self._links, file = Translation.if_there(folder), folder / "parts.json"
        self.parts = json.loads(file.read_text()) if file.exists() else {}

    @staticmethod
    def write(folder: Path, *, links: pl.DataFrame, parts: dict[str, tuple[int, int]]) -> None:
        """`links` gives each `guest`, or guest's order, a `person`. `parts` gives each an `arrival` and a `period`."""
        folder.mkdir()
        (folder / "parts.json").write_text(json.dumps(parts))
        Translation.write(folder, keys=links["guest"], values=links["person"])

    def _persons(self, names: pl.Series) -> pl.Series:
        """Look up guests or their orders, and return null for any other name."""
        assert self._links
        places = names.str.contains(guests.GUEST).fill_null(False).arg_true()
        found = pl.repeat(None, len(names), dtype=pl.String, eager=True)
        return found.scatter(places, self._links.get(names.gather(places)))

    def assign(self, events: pl.DataFrame, *, timezone: str) -> pl.DataFrame:
        """Put each event under its person."""
        if self._links:
            users = events.select(guest_ids(events)).to_series()
            if "order" in events:
                owners = self._persons(guest_orders(events, timezone=timezone))
                users, events = (
                    owners.fill_null(users),
                    events.with_columns(user=owners.fill_null(events["user"])),
                )
            events = events.with_columns(user=self._persons(users).fill_null(events["user"]))
        return events.drop("visitor", strict=False)

    def labelled(self, label: bytes, value: bytes) -> pl.DataFrame:
        """Unpack a block of purchases or undoing, whose label names its part."""
        events, (arrival, period) = (
            blocks.frame(value),
            self.parts.get(label.decode().partition("/")[2], (0, WITHIN)),
        )
        if period == WITHIN and not any(name in events for name in OF_PURCHASES):
            return events
        return events.with_columns(arrival=pl.lit(arrival, pl.Int32), period=pl.lit(period, pl.Int8))


def read(task: Task, records: Iterable[Record]) -> Iterator[pl.DataFrame]:
    """Yield the events of some stored parts, in large blocks and under their people."""
    people = People(task.side / TABLE)
    frames = (
        blocks.frame(value) if label == b"events" else people.labelled(label, value)
        for label, value in records
    )
    for events in blocks.gathered(frames):
        yield people.assign(events, timezone=task.params.get("timezone", "UTC"))
