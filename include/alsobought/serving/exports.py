"""A whole table with its rules applied. The rules engine is offered many lists at a time, as a request offers one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from alsobought.generations.generation import Generation
from alsobought.generations.tables import BUY_AGAIN, HISTORIES, ITEM, NEIGHBOURS, RECOMMENDATIONS
from alsobought.serving.index import BLANK
from alsobought.serving.rules import Lists, Rules
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays

if TYPE_CHECKING:
    from alsobought_mr.records import tables

BATCH_ENTRIES = 200_000
FIRST_DEPTH = 64
"""So many of a user's candidates are tried first, and then four times as many each time."""
MOST_OFFERED = 2_000_000


class Export:
    def __init__(self, generation: Generation, snapshot: EmbeddedSnapshot, rules: Rules) -> None:
        self.generation, self.snapshot, self.rules, self.index = generation, snapshot, rules, rules.index
        self.table, self.items = rules.policy.table, generation.dictionary(ITEM.dictionary)
        self.keys = np.full(len(self.items), BLANK)
        """Each item's key, by its number."""
        for some in (
            self.items.ids.to_frame()
            .with_columns(number=self.items.columns["number"])
            .iter_slices(BATCH_ENTRIES)
        ):
            self.keys[some["number"].to_numpy()] = self.index.keys_of(some["id"].to_list())

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield the rows in the order of the table's own, and with a catalogue their `name` and `category`."""
        table = self.table
        if not table.entry:
            yield self._ranking()
            return
        owners, lists = self.generation.dictionary(table.key.dictionary), self.snapshot.lists[table.name]
        in_order = owners.columns["number"][lists.size[owners.columns["number"]] > 0]
        for some in arrays.batches(lists.size[in_order], BATCH_ENTRIES):
            numbers = in_order[some]
            ids, keys = owners.text(numbers), self.keys[numbers] if table.key == ITEM else None
            if keys is not None and self.index.is_pooled:  # Each variant's page has its product's list.
                keys, counts = self.index.expanded(keys)
                numbers = numbers.repeat(counts)
                ids = self._ids(numbers, keys)
            size, entries = self._choose(numbers, keys).lists()
            yield self._rows(entries, id_column=table.entry.column).with_columns(
                ids.gather(np.arange(len(size)).repeat(size)).alias(table.key.column),
                pl.Series("rank", arrays.spans(np.ones_like(size), size)),
            )

    def _ranking(self) -> pl.DataFrame:
        ranking, [column] = self.generation.ranking(self.table), self.table.columns
        size = np.array([len(ranking["number"])])
        batch = Batch(self, room=size + len(self.rules.pins), hidden=(np.zeros(1, int), np.empty(0, int)))
        batch.pin()
        batch.take(np.zeros(1, int), {"size": size, "number": ranking["number"], "score": ranking[column]})
        entries = batch.lists()[1]
        return self._rows(
            entries | {column: entries["score"].astype(ranking[column].dtype)}, id_column=ITEM.column
        )

    def _choose(self, numbers: np.ndarray, keys: np.ndarray | None) -> "Batch":
        table, rules, parameters = self.table, self.rules, self.snapshot.parameters
        stored, everyone = self.snapshot.lists[table.name], np.arange(len(numbers))
        offered = {"size": stored.size[numbers], **stored.rows(numbers)}
        if keys is not None:
            own = rules.groups(keys, self.index.rows(keys), variants_only=True)
            hidden = (own != BLANK).sum(axis=1), own[own != BLANK]
            batch = Batch(self, room=offered["size"] + len(rules.pins), hidden=hidden)
        else:
            histories = self.snapshot.lists[HISTORIES.name]
            entries = arrays.spans(histories.start[numbers], histories.size[numbers])
            is_hidden = histories.columns["hidden"][entries] & (table != BUY_AGAIN)
            sizes = np.diff(arrays.offsets(is_hidden)[arrays.offsets(histories.size[numbers])])
            hidden = sizes, self.index.products(self.keys[histories.columns["number"][entries[is_hidden]]])
            batch = Batch(self, room=np.maximum(offered["size"], parameters.top_n), hidden=hidden)
        batch.pin(among=offered if table == BUY_AGAIN else None)
        if table != RECOMMENDATIONS or parameters.algorithm != "item":
            batch.take(everyone, offered)
            return batch
        if not rules.policy.boosts:  # A boost may lift an item from past the stored list's end.
            batch.take(everyone, offered)
        short, depth = np.flatnonzero(batch.room > 0), max(FIRST_DEPTH, 2 * parameters.top_n)
        while len(short):
            has_more = np.zeros(len(numbers), bool)
            for some in np.array_split(short, min(len(short), len(short) * depth // MOST_OFFERED + 1)):
                offered, has_more[some] = _candidates(
                    self.snapshot, numbers[some], depth=depth, items=len(self.keys)
                )
                batch.take(some, offered, has_more=has_more[some])
            short, depth = np.flatnonzero(has_more & (batch.room > 0)), 4 * depth
        return batch

    def _ids(self, numbers: np.ndarray, keys: np.ndarray) -> pl.Series:
        """A negative number counts the pins from their end."""
        ids = self.items.text(numbers.clip(min=0))
        if len(pinned := np.flatnonzero(numbers < 0)):
            ids = ids.scatter(pinned, pl.Series(self.rules.policy.pinned).gather(numbers[pinned]))
        if self.index.is_pooled and (catalogue := self.index.catalogue):
            listed = np.flatnonzero(keys < self.index.missing)
            ids = ids.scatter(listed, pl.Series(catalogue.table["_id"].take(keys[listed])))
        return ids

    def _rows(self, entries: Arrays, *, id_column: str) -> pl.DataFrame:
        rows = pl.DataFrame({name: entries[name] for name in self.table.columns})
        rows = rows.with_columns(self._ids(entries["number"], entries["key"]).alias(id_column))
        return (
            rows.hstack(self.index.catalogue.labels(self.index.rows(entries["key"])))
            if self.index.catalogue
            else rows
        )


class Batch:
    """Many lists in the making, which are counted from 0. `hidden` has a size for each, and keys end to end."""

    def __init__(self, export: Export, *, room: np.ndarray, hidden: tuple[np.ndarray, np.ndarray]) -> None:
        self.export, self.rules, self.room = export, export.rules, room.astype(np.int64)
        self._hidden_size, self._hidden = hidden
        self._taken: list[Arrays] = []

    def pin(self, among: Arrays | None = None) -> None:
        """Offer every list the pins, or only those of its own entries, `among`, that are pinned."""
        if not len(pins := self.rules.pins):
            return
        everyone = np.arange(len(self.room))
        if not among:
            places, size = np.tile(np.arange(len(pins)), len(everyone)), np.full(len(everyone), len(pins))
            self._offer(everyone, {"size": size, "number": places - len(pins)}, pins[places])
            return
        keys, owners = self.export.keys[among["number"]], everyone.repeat(among["size"])
        products = self.export.index.products(keys)
        places = np.concatenate([np.flatnonzero((keys == pin) | (products == pin)) for pin in pins])
        places = places[np.argsort(owners[places], kind="stable")]
        size = np.bincount(owners[places], minlength=len(everyone))
        self._offer(everyone, {"size": size, "number": among["number"][places]}, keys[places])

    def take(self, lists: np.ndarray, offered: Arrays, *, has_more: np.ndarray | None = None) -> None:
        """`offered` has a `size` for each of the `lists`, and their entries end to end, best first."""
        floors = None
        if has_more is not None and self.rules.policy.boosts:
            lowest = np.append(offered["score"], 0)[np.cumsum(offered["size"]) - 1]
            floors = has_more * lowest * (self.rules.most_boost * 1.00001)  # The margin is for rounding.
        self._offer(lists, offered, self.export.keys[offered["number"]], floors=floors)

    def _offer(
        self, lists: np.ndarray, offered: Arrays, keys: np.ndarray, floors: np.ndarray | None = None
    ) -> None:
        hidden_size, held_size, held = self._hidden_size[lists], np.zeros(len(lists), int), np.empty(0, int)
        hidden = self._hidden[arrays.spans(arrays.offsets(self._hidden_size)[lists], hidden_size)]
        if self._taken:
            size, entries = self.lists()
            groups = entries["groups"][arrays.spans(arrays.offsets(size)[lists], size[lists])]
            held_size, held = size[lists] * groups.shape[1], groups.ravel()
        judged = self.rules.apply(
            Lists(self.room[lists], arrays.offsets(hidden_size), hidden, arrays.offsets(held_size), held),
            keys,
            bounds=arrays.offsets(offered["size"]),
            scores=offered.get("score"),
            expand=self.export.table != BUY_AGAIN,
            floors=floors,
        )
        kept = judged.kept
        owners, places = (
            lists.repeat(np.diff(judged.bounds))[kept],
            kept if judged.place is None else judged.place[kept],
        )
        self.room -= np.bincount(owners, minlength=len(self.room))
        self._taken.append(
            {
                "list": owners,
                "number": offered["number"][places].astype(np.int32),
                "key": judged.key[kept],
                "groups": judged.groups[kept],
                "score": np.zeros(len(kept), np.float32) if judged.score is None else judged.score[kept],
                "cooccurrence": offered.get("cooccurrence", np.zeros(len(keys), np.int32))[places],
            }
        )

    def lists(self) -> tuple[np.ndarray, Arrays]:
        """Return the size of each list, and their entries end to end."""
        if len(self._taken) > 1:
            self._taken = [_by_list(self._taken)]
        return np.bincount(self._taken[0]["list"], minlength=len(self.room)), self._taken[0]


def _by_list(parts: list[Arrays]) -> Arrays:
    entries = arrays.joined(parts)
    order = np.argsort(entries["list"], kind="stable")
    return {name: column[order] for name, column in entries.items()}


def _candidates(
    snapshot: EmbeddedSnapshot, users: np.ndarray, *, depth: int, items: int
) -> tuple[Arrays, np.ndarray]:
    """Return the start of each user's `Person.rankings`, to a depth in each, and tell who has more."""
    from alsobought_mr.ranking.profiles import Profiles  # This loads numba, which stored lists do not need.
    from alsobought_mr.ranking.ranker import USERS

    parameters, histories = snapshot.parameters, snapshot.lists[HISTORIES.name]
    voting, parts = snapshot.lists[parameters.voting_table], []
    below, open = np.full(len(users), np.nan), np.arange(len(users))

    def add(best: Arrays) -> np.ndarray:
        """Note the lowest scores of the open users, and return those whose ranking has ended."""
        has_any = best["size"] > 0
        below[open[has_any]] = best["score"][np.cumsum(best["size"])[has_any] - 1]
        parts.append({"list": open.repeat(best["size"]), "number": best["number"], "score": best["score"]})
        return open[best["size"] < depth]

    if (ranker := snapshot.ranker()) and USERS in ranker.trees:
        profiles = Profiles.of_stored(histories.rows(users), size=histories.size[users])
        below[:] = 1
        open = add(ranker.rank(USERS, profiles, voting, top_n=parameters.top_n, length=depth))
    for lists in (voting, snapshot.lists[NEIGHBOURS.name]) if parameters.borrowing else (voting,):
        shares = parameters.scores_shares and lists is voting
        open = add(
            _by_votes(
                lists, histories, users[open], depth=depth, below=below[open], items=items, shares=shares
            )
        )
    entries = _by_list(parts)
    has_more = np.ones(len(users), bool)
    has_more[open] = False
    return {"size": np.bincount(entries.pop("list"), minlength=len(users)), **entries}, has_more


def _by_votes(
    lists: "tables.Lists",
    histories: "tables.Lists",
    users: np.ndarray,
    *,
    depth: int,
    below: np.ndarray,
    items: int,
    shares: bool,
) -> Arrays:
    """Return each user's best items by votes or their `shares`, scored `below` a score unless that is NaN."""
    from alsobought_mr.model.scorer import Hidden, Voters, as_shares, best_items

    history = histories.rows(users)
    counted = history["weight"] != 0
    bounds = arrays.offsets(counted)[arrays.offsets(histories.size[users])]
    voters = Voters(bounds, history["number"][counted], history["weight"][counted], lists)
    nothing = Hidden(np.zeros_like(bounds), np.empty(0, np.int32))
    best = best_items(voters, nothing, users=slice(0, len(users)), length=depth, items=items)
    best = as_shares(best, voters, users=slice(0, len(users))) if shares else best
    highest = best["score"][np.repeat(arrays.offsets(best["size"])[:-1], best["size"])]
    scale = np.repeat(below, best["size"]) / 2 / highest
    return best | {"score": (best["score"] * np.nan_to_num(scale, nan=1)).astype(np.float32)}
