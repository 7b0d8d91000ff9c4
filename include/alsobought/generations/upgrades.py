"""What a generation of format 1 lacks. It is filled in on opening, so that all other code knows one format."""

from typing import Any

import numpy as np

from alsobought.core.documents import check_format
from alsobought_mr import ranking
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


def ranker(document: dict[str, Any]) -> dict[str, Any]:
    """State a ranker's sources and the layout of its rows, and give it today's names and an empty linear model."""
    check_format(found := document.get("format", 1), known=ranking.FORMAT, what="The generation's ranker")
    if found > 1:
        return document
    renamed = {"second_hand_votes": "two_hop_votes", "taste": "embedding_match"}
    trees = {
        kind: plain
        | {
            "sources": {} if kind == "buy-again" else {"votes": 50, "two_hop": 20, "best_sellers": 30},
            "split": [[renamed.get(name, name) for name in tree] for tree in plain["feature"]],
        }
        for kind, plain in document["trees"].items()
    }
    statistics = ("users", "lately", "just_now", "trend", "surge", "repeat_rate", "purchase_rate")
    row = [*((name, "u1") for name in statistics), ("embedding", "i1", 4)]
    linear = {"ids": [], "numbers": [], "listed": "", "weights": ""}
    return document | {"trees": trees, "row": row, "linear": linear}
