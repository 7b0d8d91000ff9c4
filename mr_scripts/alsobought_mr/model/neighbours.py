"""Build items' neighbour lists from histories. This is where a similarity score is put together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alsobought_mr.model import weights
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays


def entries(histories: Histories, *, numbers: np.ndarray, parameters: Parameters, items: int) -> Arrays:
    """Return what the kernels need of each counted entry. `numbers` is by `item_id`, and `items` have a user."""
    counted = histories.counted
    columns = {"item": numbers[histories.item[counted]]}
    if not parameters.counts_suffice:
        time, behaviour = histories.time[counted], histories.behaviour[counted]
        columns["ago"] = histories.ago
        columns["evidence"] = weights.evidence(parameters, time, behaviour, histories.kept, items)
    return columns


@dataclass
class NeighbourBuilder:
    """A builder has its own accumulator, so each thread needs one."""

    entries: Arrays
    """The columns of `entries`, with END before and after each history."""
    popularity: Arrays
    parameters: Parameters
    histories: int
    """How many there are in all shards, which the log-likelihood ratio needs."""

    def __post_init__(self) -> None:
        from alsobought_mr.kernels import pairs  # Mappers start faster without numba.

        parameters, users = self.parameters, self.popularity["users"]
        self.arguments: dict[str, Any] = {
            "histories": self.entries["item"],
            "users": users,
            "measure": pairs.MEASURES.index(parameters.similarity),
            "scale": self.histories
            if parameters.similarity == "llr"
            else users.sum() / np.count_nonzero(users),
            "least": max(parameters.min_similarity, weights.LEAST_VOTE),
            "best": parameters.neighbours,
            "index": np.zeros(len(users), np.int32),
            "shrinkage": parameters.shrinkage,
            "least_users": parameters.min_shared_users,
            "least_voters": parameters.min_voter_users,
            "ago": self.entries.get("ago", np.empty(0, np.int32)),
            **dict.fromkeys(("evidence", "closeness", "boost"), np.empty(0, np.float32)),
        }
        if not parameters.counts_suffice:
            self.arguments |= {
                "evidence": self.entries["evidence"],
                "closeness": weights.closeness(parameters, farthest=self.entries["ago"].max()),
                "boost": weights.boosts(parameters, users, self.popularity.get("recent")),
            }

    def lists(self, rows: np.ndarray, *, bounds: np.ndarray, places: np.ndarray) -> Arrays:
        """Build the lists of the items `rows`, which stand in the histories at `places`, cut by `bounds`."""
        from alsobought_mr.kernels import pairs

        size, number, score, count = pairs.neighbours(bounds=bounds, places=places, **self.arguments)
        lists = {"row": rows, "size": size, "number": number, "score": score, "cooccurrence": count}
        if not self.parameters.counts_suffice:
            boosted = score * self.arguments["boost"].take(number)
            lists["vote"] = weights.votes(self.parameters, boosted, self.popularity["users"][rows], size)
        return lists


def shown_and_voting(lists: Arrays, *, users: np.ndarray, parameters: Parameters) -> dict[str, Arrays]:
    """Apply the rules of evidence, by which no list gives away the basket of an item's only buyer.

    A page shows only neighbours that share enough users. The others still vote, unless either item
    has too few users. Every item may also vote for itself.
    """
    if parameters.voting_table == "neighbours":
        return {"neighbours": lists}
    row, backed = lists["row"], np.flatnonzero(lists["cooccurrence"] >= parameters.min_shared_users)
    shown = {"row": row, "size": np.diff(backed.searchsorted(arrays.offsets(lists["size"]))).astype(np.int32)}
    shown |= {name: lists[name].take(backed) for name in ("number", "score", "cooccurrence")}
    is_voter = users[row] >= parameters.min_voter_users
    voting = np.repeat(is_voter, lists["size"])
    votes = {"row": row, "size": lists["size"] * is_voter}
    votes |= {name: lists[name][voting] for name in ("number", "vote")}
    if (
        parameters.own_vote or parameters.ranker
    ):  # By this entry, the API learns the number of a visit's item.
        starts = arrays.offsets(votes["size"])[:-1]
        votes["number"] = np.insert(votes["number"], starts, row)
        votes["vote"] = np.insert(votes["vote"], starts, max(parameters.own_vote, weights.LEAST_VOTE))
        votes["size"] += 1
    return {"neighbours": shown, "votes": votes}
