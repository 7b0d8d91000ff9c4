"""The values that a preset gives to the `model` keys that are not set."""

from typing import Any

from alsobought.settings.model import Model
from alsobought_mr.model.weights import NEUTRAL

Values = dict[str, Any]

CLASSIC: Values = {
    **NEUTRAL,
    "neighbours": 100,
    "min_similarity": 0.05,
    "max_items_per_user": 50,
    "trend_days": 7,
}
FIXED: Values = {
    **CLASSIC,
    "min_similarity": 0,
    "click_weight": 0.5,
    "fav_weight": 0.75,
    "cart_weight": 0.75,
    "half_life_days": 21,
    "length_penalty": 0.25,
    "backward_weight": 0.3,
    "distance_decay": 0.75,
    "shrinkage": 1,
    "popularity_boost": 0.3,
    "voter_boost": 0.25,
    "vote_power": 0.8,
    "voter_decay": 1,
}
"""Where the search starts, and what `auto` uses when there is too little data to search."""


def resolve(settings: Model, preset: Values) -> Values:
    return preset | settings.model_dump(exclude_none=True)


def baseline(model: Values) -> Values:
    """The classic model as it is without settings, on the same window and with the same items excluded."""
    return resolve(
        Model(preset="classic", window_days=model["window_days"], exclude=model["exclude"]), CLASSIC
    )


def same(model: Values, other: Values) -> bool:
    """Whether two models rank alike on the same events."""
    return all(other.get(key) == model[key] for key in model.keys() - {"preset", "top_n", "now"})
