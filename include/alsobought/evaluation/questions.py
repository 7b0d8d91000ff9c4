"""The questions that the ranker learns from: what was `known` at some moment, and what the user chose next."""

from dataclasses import dataclass

import polars as pl

from alsobought.evaluation.holdout import lots
from alsobought_mr.events import BUY, REQUIRED
from alsobought_mr.model import groups
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.ranker import BUY_AGAIN, USERS, VISITS

MOST_QUESTIONS = 25_000
LONGEST_VISIT = 50
"""Only so many events of a visit are asked about, which bounds the work that a very long one makes."""


@dataclass(frozen=True)
class Examples:
    """The `user` of these events names a question. Questions come in the order of a fixed draw."""

    known: pl.DataFrame
    targets: pl.DataFrame
    """Each wanted `item` has the strongest `behaviour` towards it, and the `lot` of the real user."""


def of_kind(kind: str, *, past: pl.DataFrame, future: pl.DataFrame, parameters: Parameters) -> Examples:
    future = future.select(REQUIRED).join(past, on="item", how="semi")
    if kind == VISITS:
        known, wanted = _visits(future, now=parameters.now)
    else:
        known, wanted = past, future.join(past, on="user", how="semi").with_columns(person="user")
    if kind == BUY_AGAIN:
        bought = pl.col("behaviour") == BUY
        wanted = wanted.filter(bought).join(known.filter(bought), on=["user", "item"], how="semi")
    else:
        wanted = wanted.join(
            known.filter(parameters.hides(pl.col("behaviour"))), on=["user", "item"], how="anti"
        )
    wanted = wanted.group_by("person", "user", "item").agg(pl.col("behaviour").max())
    asked = _drawn(wanted.select("user").unique())
    known, targets = (asked.join(rows, on="user", maintain_order="left") for rows in (known, wanted))
    return Examples(known, targets.with_columns(lot=lots(targets["person"])))


def kinds(parameters: Parameters) -> list[str]:
    return [USERS, VISITS, *([BUY_AGAIN] if BUY_AGAIN in parameters.placements else [])]


def _drawn(questions: pl.DataFrame) -> pl.DataFrame:
    return questions.sort(pl.lit(pl.Series(lots(questions["user"]))), "user").head(MOST_QUESTIONS)


def _visits(events: pl.DataFrame, *, now: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Stop visits part of the way through. The target is the next event, with any others of the same time.

    As in a request, the events so far have an order but no times, and no history comes before them.
    """
    events = (
        groups.numbered(events.with_columns(lot=lots(events["user"] + events["item"])))
        .sort("group", "time", "lot", "item", "behaviour")
        .with_columns(place=pl.int_range(pl.len()).over("group"))
        .filter(pl.col("place") < LONGEST_VISIT)
        .rename({"user": "person"})
    )
    name = pl.format("{}/{}/{}", "person", "time", "place")
    stops = _drawn(events.filter(pl.col("place") > 0).select("group", user=name, stop="place", then="time"))
    rows, is_past = stops.join(events, on="group"), pl.col("place") < pl.col("stop")
    known = rows.filter(is_past).with_columns(time=now + pl.col("place")).select(REQUIRED)
    return known, rows.filter(~is_past, pl.col("time") == pl.col("then"))
