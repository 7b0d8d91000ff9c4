"""A whole table with the rules that only leave items out, worked out in arrays for many lists at a time.

The rows are those that `choice` and `personal` give list by list, which a property test checks.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought.generations.generation import Generation
from alsobought.generations.tables import HISTORIES, ITEM, NEIGHBOURS, RECOMMENDATIONS
from alsobought.serving.rules import Policy
from alsobought.serving.shelf import Shelf
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Lists

BATCH_ENTRIES = 200_000
FIRST_DEPTH = 32
"""So many of a user's items by votes are tried first, and then eight times as many each time."""
MOST_VOTED = 4_000_000
"""One count of the votes returns at most about so many entries."""


def can_apply(policy: Policy) -> bool:
    """Pins, boosts and limits make an item's place depend on the others, and a ranking is only one list."""
    return bool(policy.table.entry) and not (policy.pinned or policy.boosts or policy.limits)


def batches(
    generation: Generation, snapshot: EmbeddedSnapshot, policy: Policy, shelf: Shelf | None
) -> Iterator[pl.DataFrame]:
    """Yield the rows in the order of the table's own, and with a catalogue their `name` and `category`."""
    table, parameters = policy.table, snapshot.parameters
    assert table.entry
    items, keys = generation.dictionary(ITEM.dictionary), generation.dictionary(table.key.dictionary)
    allowed, rows = _allowed_items(snapshot, policy, shelf, count=len(items))
    lists = snapshot.lists[table.name]
    in_order = keys.columns["number"][lists.size[keys.columns["number"]] > 0]
    for some in arrays.batches(lists.size[in_order], BATCH_ENTRIES):
        owners = in_order[some]
        size, everyone = lists.size[owners], np.arange(len(owners))
        goes_on = table == RECOMMENDATIONS and parameters.algorithm == "item"
        choices = Choices(allowed, lengths=np.maximum(size, parameters.top_n) if goes_on else size)
        if table.key == ITEM:
            choices.leave_out(everyone, owners)
        choices.take(everyone, {"size": size, **lists.rows(owners)}, columns=list(table.columns))
        if goes_on:
            _go_on(choices, snapshot, owners)
        size, entries = choices.lists()
        frame = pl.DataFrame({name: entries[name] for name in table.columns}).with_columns(
            keys.text(np.repeat(owners, size)).alias(table.key.column),
            pl.Series("rank", arrays.spans(np.ones_like(size), size)),
            items.text(entries["number"]).alias(table.entry.column),
        )
        yield frame.hstack(shelf.catalogue.labels(rows[entries["number"]])) if shelf else frame


def _allowed_items(
    snapshot: EmbeddedSnapshot, policy: Policy, shelf: Shelf | None, *, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, by the items' numbers, whether each may be shown, and its row in the catalogue."""
    allowed, rows = np.full(count, not shelf), np.zeros(count, np.int32)
    if shelf:
        for numbers in np.array_split(snapshot.numbers[ITEM.dictionary], count // BATCH_ENTRIES + 1):
            rows[numbers] = shelf.rows(snapshot.items({"number": numbers}))
        allowed[shelf.allowed(rows, policy.conditions, show_missing=policy.show_missing)] = True
    blocked = snapshot.rows(ITEM, [id for ids in policy.blocked for id in ids])
    allowed[[row.number for row in blocked if row]] = False
    return allowed, rows


class Choices:
    """Many lists in the making, which are counted from 0. Each takes the allowed items that it lacks."""

    def __init__(self, allowed: np.ndarray, *, lengths: np.ndarray) -> None:
        self.allowed, self.lengths, self.room = allowed, lengths, lengths.astype(np.int64)
        self._unwanted = np.empty(0, np.int64)
        self._taken: list[Arrays] = []

    def leave_out(self, lists: np.ndarray, numbers: np.ndarray) -> None:
        self._unwanted = np.concatenate([self._unwanted, self._pairs(lists, numbers)])

    def take(self, lists: np.ndarray, offered: Arrays, columns: list[str]) -> None:
        """`offered` has a `size` for each of the `lists`, and their entries end to end, best first."""
        owner, number = np.repeat(lists, offered["size"]), offered["number"]
        is_unwanted = pl.Series(self._pairs(owner, number)).is_in(pl.Series(self._unwanted).implode())
        fits = self.allowed[number] & ~is_unwanted.to_numpy()
        before = arrays.offsets(fits)
        place = before[:-1] - np.repeat(before[arrays.offsets(offered["size"])[:-1]], offered["size"])
        taken = np.flatnonzero(fits & (place < self.room[owner]))
        self.room -= np.bincount(owner[taken], minlength=len(self.room))
        self.leave_out(owner[taken], number[taken])
        self._taken.append(
            {"list": owner[taken], **{name: offered[name][taken] for name in ("number", *columns)}}
        )

    def lists(self) -> tuple[np.ndarray, Arrays]:
        """Return the size of each list, and their entries end to end."""
        entries = arrays.joined(self._taken)
        order = np.argsort(entries.pop("list"), kind="stable")
        return self.lengths - self.room, {name: column[order] for name, column in entries.items()}

    def _pairs(self, lists: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        return lists.astype(np.int64) * len(self.allowed) + numbers


def _go_on(choices: Choices, snapshot: EmbeddedSnapshot, users: np.ndarray) -> None:
    """Offer the users whose lists are short their next best items, in the order of `Person.rankings`."""
    from alsobought_mr.ranking.profiles import Profiles  # This loads numba, which stored lists do not need.
    from alsobought_mr.ranking.ranker import USERS

    parameters, histories = snapshot.parameters, snapshot.lists[HISTORIES.name]
    if not len(short := np.flatnonzero(choices.room)):
        return
    size, history = histories.size[users[short]], histories.rows(users[short])
    choices.leave_out(np.repeat(short, size)[history["hidden"]], history["number"][history["hidden"]])
    lowest = np.full(len(users), np.nan)
    voting = snapshot.lists[parameters.voting_table]
    if (ranker := snapshot.ranker()) and USERS in ranker.trees:
        bounds, visits = arrays.offsets(size), np.cumsum(history.pop("starts_visit"))
        questions = Profiles(
            bounds=bounds, visits_ago=visits - np.repeat(visits[bounds[:-1]], size), **history
        )
        ranked = ranker.rank(USERS, questions, voting, top_n=parameters.top_n, length=np.iinfo(np.int32).max)
        choices.take(short, ranked, columns=["score"])
        lowest[short] = 1
        _note_lowest(lowest, short, ranked)
    for lists in (voting, snapshot.lists[NEIGHBOURS.name]) if parameters.borrowing else (voting,):
        lowest = _take_by_votes(choices, lists, histories=histories, users=users, below=lowest)


def _take_by_votes(
    choices: Choices, lists: Lists, *, histories: Lists, users: np.ndarray, below: np.ndarray
) -> np.ndarray:
    """Score each user's items `below` a score, unless that is NaN, and return the lowest scores after that."""
    from alsobought_mr.model.scorer import Hidden, Voters, best_items

    lowest, short, depth = below.copy(), np.flatnonzero(choices.room), FIRST_DEPTH
    while len(short):
        has_more = np.zeros(len(users), bool)
        for some in np.array_split(short, min(len(short), len(short) * depth // MOST_VOTED + 1)):
            history = histories.rows(users[some])
            counted = history["weight"] != 0
            bounds = arrays.offsets(counted)[arrays.offsets(histories.size[users[some]])]
            voters = Voters(bounds, history["number"][counted], history["weight"][counted], lists)
            nothing = Hidden(np.zeros_like(bounds), np.empty(0, np.int32))
            best = best_items(
                voters, nothing, users=slice(0, len(some)), length=depth, items=len(choices.allowed)
            )
            highest = best["score"][np.repeat(arrays.offsets(best["size"])[:-1], best["size"])]
            scale = np.repeat(below[some], best["size"]) / 2 / highest
            best["score"] = (best["score"] * np.nan_to_num(scale, nan=1)).astype(np.float32)
            choices.take(some, best, columns=["score"])
            _note_lowest(lowest, some, best)
            has_more[some] = best["size"] == depth
        short, depth = np.flatnonzero(has_more & (choices.room > 0)), 8 * depth
    return lowest


def _note_lowest(lowest: np.ndarray, lists: np.ndarray, offered: Arrays) -> None:
    has_any = offered["size"] > 0
    lowest[lists[has_any]] = offered["score"][np.cumsum(offered["size"])[has_any] - 1]
