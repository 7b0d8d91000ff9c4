"""The models. Each is one file that names its stages and says how it votes in a backtest."""

from alsobought.models.item_based import ITEM_BASED
from alsobought.models.user_based import USER_BASED

MODELS = {"item": ITEM_BASED, "user": USER_BASED}
"""Each model, by its value of `model.algorithm`."""
