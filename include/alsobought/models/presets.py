"""A preset gives values to the `model` settings that are not set."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alsobought.settings.model import ModelSettings
from alsobought_mr.model.groups import GAP
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.weights import DAY

CLASSIC = Parameters()
FIXED = Parameters(
    min_similarity=0,
    click_weight=0.5,
    fav_weight=0.75,
    cart_weight=0.75,
    half_life_days=60,
    length_penalty=0.25,
    backward_weight=0.3,
    distance_decay=1,
    shrinkage=2,
    popularity_boost=0.4,
    voter_boost=0.125,
    trend_boost=1,
    vote_power=0.8,
    voter_decay=1,
    own_vote=1,
    scores_shares=True,
)
"""The weights of `auto` for logs of orders. Searching others for each shop gains little once the ranker has learned."""
FOR_CLICKS = replace(FIXED, backward_weight=1, distance_decay=0.25, voter_decay=0.5)
"""Within one sitting, the order of the items says little."""
FOR_SINGLE_ITEMS = replace(FIXED, length_penalty=0, backward_weight=0.2, distance_decay=0.75)
"""People who choose one item at a time leave few pairs, and no large baskets that would have to be damped."""
FEWEST_PAUSES = 10_000
"""With fewer, the usual pause could change from one night to the next."""
AUTO_RULES: dict[str, Any] = {
    "exclude": "bought",
    "min_shared_users": 2,
    "min_voter_users": 3,
    "borrowing": 10,
    "placements": ("bought-together", "also-viewed", "buy-again", "trending"),
}
"""These hold under `auto` for the user-based model too, which has no weights."""


def weights_for(events: pl.DataFrame) -> Parameters:
    """Choose the weights of `auto` by the usual pause between a user's events: none, minutes or more."""
    ordered = events.select("user", "time").sort("user", "time")
    pauses = ordered.select(pl.col("time").diff().filter(pl.col("user") == pl.col("user").shift()))["time"]
    if len(pauses) < FEWEST_PAUSES or not (usual := np.median(pauses.to_numpy())):
        return FIXED
    if usual <= GAP:
        return FOR_CLICKS
    time = events["time"].to_numpy()
    age = float(time.max() - np.median(time)) / DAY  # Where most events are days old, a week is not recent.
    return replace(FOR_SINGLE_ITEMS, trend_days=min(FIXED.trend_days, max(1, round(age / 4))))


def resolve(settings: ModelSettings, preset: Parameters) -> Parameters:
    rules = AUTO_RULES if settings.preset == "auto" else {}
    return replace(preset, **rules | settings.model_dump(exclude_none=True))


def baseline(parameters: Parameters) -> Parameters:
    """Return the classic model on the same window, with the same items excluded."""
    return replace(CLASSIC, window_days=parameters.window_days, exclude=parameters.exclude)


def rank_alike(one: Parameters, other: Parameters) -> bool:
    """Tell whether two models give users the same votes, from the same events."""
    beside_the_point = [
        "preset",
        "top_n",
        "now",
        "ranker",
        "placements",
        "borrowing",
        "trending_days",
        "scores_shares",
    ]
    return replace(one, **{key: getattr(other, key) for key in beside_the_point}) == other
