"""A preset gives values to the `model` settings that are not set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from alsobought.settings.model import ModelSettings
from alsobought_mr.model.parameters import Parameters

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
"""The weights of `auto`, unless a shop's own logs speak for some of the VARIATIONS."""
VARIATIONS: dict[str, dict[str, float]] = {
    "own-items-first": {"own_vote": 10},
    "own-items-last": {"own_vote": 0.01},
    "sequences": {"length_penalty": 0, "backward_weight": 0.2, "distance_decay": 0.75, "trend_days": 2},
    "any-order": {"backward_weight": 1, "distance_decay": 0.25},
    "lasting-tastes": {"length_penalty": 0, "voter_decay": 0.25},
    "strong-pairs": {"shrinkage": 5, "voter_boost": -0.25, "vote_power": 1.3},
    "quick-trends": {"trend_days": 1},
}
"""They are tried in this order, and a later one overrides an earlier one."""
AUTO_RULES: dict[str, Any] = {
    "exclude": "bought",
    "min_shared_users": 2,
    "min_voter_users": 3,
    "borrowing": 10,
    "placements": ("bought-together", "also-viewed", "buy-again", "trending"),
}
"""These hold under `auto` for the user-based model too, which has no weights."""


def varied(names: Sequence[str]) -> Parameters:
    return Parameters.of(
        vars(FIXED) | {key: value for name in names for key, value in VARIATIONS[name].items()}
    )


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
