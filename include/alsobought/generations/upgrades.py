"""What a generation of format 1 lacks. It is filled in as a table is opened, so that serving knows one format."""

import numpy as np

from alsobought_mr.events import BUY, CLICK
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Dictionary


def histories(columns: Arrays) -> Arrays:
    """Give histories their behaviours and visits. A hidden item counts as bought, and each item as a visit."""
    if "behaviour" in columns:
        return columns
    hidden = columns["hidden"]
    behaviour = np.where(hidden, np.uint8(BUY), np.uint8(CLICK))
    return columns | {"behaviour": behaviour, "starts_visit": np.broadcast_to(True, len(hidden))}


def best_sellers(items: Dictionary) -> Arrays:
    """Make the table of best-sellers from the dictionary, which numbers its items by popularity."""
    users = items.columns["users"]
    return {"number": np.arange(np.count_nonzero(users), dtype=np.int32), "users": users[users > 0]}
