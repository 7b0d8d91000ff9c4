"""The queries that a split poses: what was known of a user at some moment, and what they chose next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from alsobought.evaluation.split import Split
from alsobought.models import MODELS
from alsobought_mr.events import BUY, REQUIRED
from alsobought_mr.kernels import hashing
from alsobought_mr.model import groups
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, VISITS

ENOUGH_USERS, MOST_QUERIES, MOST_VISITS = 200, 25_000, 12_000
LONGEST_VISIT = 50
"""Only so many events of a visit are asked about, which bounds the work that a very long one makes."""
RESERVED = pl.col("lot") % 4 == 0
"""The people whose targets choose no weights and teach no ranker, so that they can judge the result."""


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """The `user` of these rows names a query."""

    kind: str
    known: pl.DataFrame
    """The events from which the queries get their recommendations."""
    targets: pl.DataFrame
    """Each wanted `item` has the strongest `behaviour` towards it, and its person's `lot` in a fixed draw."""
    carts: bool = False
    """Whether some of the users are newcomers, who show the first half of their items."""

    @property
    def users(self) -> int:
        return self.targets["user"].n_unique()

    def among(self, condition: pl.Expr | bool, most: int) -> Self:
        """Draw so many of the queries that meet a condition. Their rows come in the order of the draw."""
        drawn = _drawn(self.targets.filter(condition).select("user").unique(), most)
        known, targets = (
            drawn.join(rows, on="user", maintain_order="left") for rows in (self.known, self.targets)
        )
        return replace(self, known=known, targets=targets)


def of_kind(kind: str, split: Split, parameters: Parameters) -> Holdout:
    if kind == VISITS:
        return _holdout(kind, *_visits(split), parameters)
    returning = split.future.join(split.past, on="user", how="semi")
    return _holdout(kind, split.past, returning.with_columns(person="user"), parameters)


def of_users(split: Split, parameters: Parameters) -> Holdout:
    """Ask about returning users. Where few come back, as in logs of sessions, also ask to complete newcomers' carts."""
    returning = of_kind(USERS, split, parameters)
    if returning.users >= ENOUGH_USERS or not MODELS[parameters.algorithm].serves_newcomers:
        return returning
    shown, rest = _halves(split.future.join(split.past, on="user", how="anti"))
    new = _holdout(USERS, shown, rest.with_columns(person="user"), parameters)
    known, targets = pl.concat([returning.known, shown]), pl.concat([returning.targets, new.targets])
    return Holdout(kind=USERS, known=known, targets=targets, carts=True)


def _holdout(kind: str, known: pl.DataFrame, later: pl.DataFrame, parameters: Parameters) -> Holdout:
    """Take those `later` events as targets whose items such a list may show."""
    if kind == BUY_AGAIN:
        bought = pl.col("behaviour") == BUY
        wanted = later.filter(bought).join(known.filter(bought), on=["user", "item"], how="semi")
    else:
        hidden = known.filter(parameters.hides(pl.col("behaviour")))
        wanted = later.join(hidden, on=["user", "item"], how="anti")
    targets = wanted.group_by("person", "user", "item").agg(pl.col("behaviour").max())
    return Holdout(kind=kind, known=known, targets=targets.with_columns(lot=lots(targets["person"])))


def _visits(split: Split) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Stop visits part of the way through. The target is the next event, with any others of the same time.

    As in a request, the events so far have an order but no times, and no history comes before them.
    """
    events = (
        groups.numbered(with_lots(split.future.select(REQUIRED)))
        .sort("group", "time", "lot", "item", "behaviour")
        .with_columns(place=pl.int_range(pl.len()).over("group"))
        .filter(pl.col("place") < LONGEST_VISIT)
        .rename({"user": "person"})
    )
    name = pl.format("{}/{}/{}", "person", "time", "place")
    stops = events.filter(pl.col("place") > 0).select("group", user=name, stop="place", then="time")
    rows, is_past = _drawn(stops, MOST_VISITS).join(events, on="group"), pl.col("place") < pl.col("stop")
    known = rows.filter(is_past).with_columns(time=split.now + pl.col("place")).select(REQUIRED)
    return known, rows.filter(~is_past, pl.col("time") == pl.col("then"))


def _halves(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split each user's items, in the order in which they were first met, in two. Equal times are drawn by lot."""
    firsts = (
        with_lots(events)
        .sort("time", "lot", "item", "behaviour")
        .unique(["user", "item"], keep="first", maintain_order=True)
        .drop("lot")
    )
    early = (2 * pl.int_range(pl.len()) < pl.len()).over("user")
    return firsts.filter(early), firsts.filter(~early)


def _drawn(queries: pl.DataFrame, most: int) -> pl.DataFrame:
    return queries.sort(pl.lit(pl.Series(lots(queries["user"]))), "user").head(most)


def with_lots(events: pl.DataFrame) -> pl.DataFrame:
    """Give each pair of a user and an item its `lot`."""
    return events.with_columns(lot=lots(events["user"] + events["item"]))


def lots(ids: pl.Series) -> np.ndarray:
    """Draw a fixed number for each id. The hash is mixed again, since the sample's users all have small ones."""
    return hashing.mix(hashing.hash_ids(ids))
