"""The rules engine. It judges lists that lie end to end, and says what it kept and why the rest went.

A request is a batch of one, an export is a batch of many, and the page reads the verdicts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from alsobought.core.errors import Refusal
from alsobought.serving.index import BLANK, GROUP, ItemIndex
from alsobought.serving.policy import Policy
from alsobought_mr.parsing.text import normalise_id
from alsobought_mr.records import arrays

PASSED, HIDDEN, DEFERRED = range(3)
"""The first verdicts. Each further one is a rule's, and has its name in `Rules.names`."""
NEVER = 2**62
"""A list counts as holding so many of a hidden group, which is past any limit."""
Numbers = Any
"""An array for the compiled loop, or any sequence of whole numbers for the interpreter."""


class Lists(NamedTuple):
    """What some lists in the making have so far. Each pair of fields is bounds, and keys end to end."""

    room: Numbers
    hidden_bounds: Numbers
    hidden: Numbers
    """The items, products and groups that must stay off each list."""
    held_bounds: Numbers
    held: Numbers
    """The groups of the items that each list has taken."""


@dataclass(slots=True)
class Judged:
    """The offered items in the order in which they were judged, which boosts may have changed."""

    bounds: Numbers
    place: np.ndarray | None
    """Where each was among those offered, unless all are where they were."""
    key: np.ndarray
    score: np.ndarray | None
    groups: np.ndarray
    verdict: np.ndarray
    kept: np.ndarray
    """The places of those that the lists took."""


def take(
    lists: Lists, bounds: Numbers, verdicts: Numbers, groups: Numbers, most: Numbers, rule_of: Numbers
) -> list[int]:
    """Let each list take the items that have no verdict yet, until it is full. Return their places.

    Each item has a row of `groups`, of which the first is the item itself. A list holds `most` of each.
    """
    width = len(most)
    kept: list[int] = []
    for each in range(len(lists.room)):
        full, counts = len(kept) + lists.room[each], {BLANK: 0}
        for group in lists.held[lists.held_bounds[each] : lists.held_bounds[each + 1]]:
            counts[group] = counts[group] + 1 if group in counts else 1
        for group in lists.hidden[lists.hidden_bounds[each] : lists.hidden_bounds[each + 1]]:
            counts[group] = NEVER
        for at in range(bounds[each], bounds[each + 1]):
            if len(kept) >= full or verdicts[at] == DEFERRED:
                break
            if verdicts[at]:
                continue
            row = range(at * width, (at + 1) * width)
            for cell in row:
                group = groups[cell]
                if group in counts and group != BLANK and counts[group] >= most[cell % width]:
                    verdicts[at] = HIDDEN if counts[group] == NEVER else rule_of[cell % width]
                    break
            else:
                kept.append(at)
                for cell in row:
                    counts[groups[cell]] = counts[groups[cell]] + 1 if groups[cell] in counts else 1
    return kept


@cache
def _compiled() -> Callable[..., list[int]]:
    """The interpreter is done with one list long before numba would have loaded."""
    import numba

    return numba.njit(take, nogil=True, cache=True)


class Rules:
    """A policy, made ready for one generation and catalogue."""

    def __init__(self, policy: Policy, index: ItemIndex) -> None:
        self.policy, self.index, catalogue = policy, index, index.catalogue
        if policy.needs_catalogue and not catalogue:
            raise Refusal("Categories, filters and boosts need a catalogue. Set catalogue.path.")
        self.names = ["", "hidden", ""]
        self._tests: list[tuple[int, Callable[[np.ndarray, np.ndarray], np.ndarray]]] = []
        """Each rule that judges an item by itself, and its test of keys and rows, which is true where they pass."""
        if catalogue:
            self._add_test("unpublished", lambda keys, rows: catalogue.published.take(rows))
            self._add_test("sold out", lambda keys, rows: catalogue.in_stock.take(rows))
            if not policy.show_missing:
                self._add_test("not in the catalogue", lambda keys, rows: rows != catalogue.missing)
        for name, ids in policy.blocked.items():
            self._add_test(name, self._outside(name, ids))
        for name, condition in policy.conditions.items():
            self._add_test(name, lambda keys, rows, condition=condition: index.meets(rows, condition))

        self.repeated = self._verdict("already in the list")
        self._most, self._rule_of = [1], [self.repeated]
        if index.variants:
            self._add_limit("another variant is in the list", most=1, width=1)
        self._limits = []
        for name, limit in policy.limits.items():
            assert catalogue
            table = index.groups(limit.column, split=not limit.is_variants)
            self._limits.append((limit, catalogue.column(limit.column).codes, table, GROUP * len(self._most)))
            self._add_limit(name, most=min(limit.most, NEVER), width=table.shape[1])
        self.width = len(self._most)
        """How many groups an item may count in."""
        self.most_boost = float(np.prod([max(factor, 1) for _, factor in policy.boosts]))

    def _verdict(self, name: str) -> int:
        self.names.append(name)
        return len(self.names) - 1

    def _add_test(self, name: str, test: Callable[..., np.ndarray]) -> None:
        self._tests.insert(
            0, (self._verdict(name), test)
        )  # The first rule that an item fails has the last word.

    def _add_limit(self, name: str, *, most: int, width: int) -> None:
        self._most += [most] * width
        self._rule_of += [self._verdict(name)] * width

    def _outside(self, name: str, ids: Sequence[str]) -> Callable[..., np.ndarray]:
        """Make the test that neither an item nor its product is among some ids."""
        index = self.index
        blocked = index.cached(name, lambda: np.sort(index.keys_of(list(map(normalise_id, ids)))))

        def is_outside(keys: np.ndarray) -> np.ndarray:
            return blocked.take(blocked.searchsorted(keys), mode="clip") != keys

        if index.variants:
            return lambda keys, rows: is_outside(keys) & is_outside(index.products(keys))
        return lambda keys, rows: is_outside(keys)

    @cached_property
    def pins(self) -> np.ndarray:
        return self.index.keys_of(self.policy.pinned)

    def verdicts(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Judge items by the rules that do not depend on the rest of their list."""
        verdicts = np.zeros(len(keys), np.int16)
        for verdict, test in self._tests:
            verdicts[~test(keys, rows)] = verdict
        return verdicts

    def groups(self, keys: np.ndarray, rows: np.ndarray, *, variants_only: bool = False) -> np.ndarray:
        """Return a row for each item with its own key, its product's, and those of the groups that limits count."""
        if self.width == 1:
            return keys[:, None]
        columns = [keys, self.index.products(keys)] if self.index.variants else [keys]
        for limit, codes, table, first in self._limits:
            if limit.is_variants or not variants_only:
                groups = table.take(codes.take(rows), axis=0)
                columns.append(np.where(groups < 0, BLANK, groups + np.int64(first)))
        return np.column_stack(columns)

    def boosted(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        factor = np.ones(len(rows), np.float32)
        for condition, boost in self.policy.boosts:
            factor[self.index.meets(rows, condition)] *= boost
        return scores.astype(np.float32) * factor

    def apply(
        self,
        lists: Lists,
        keys: np.ndarray,
        *,
        bounds: Numbers,
        scores: np.ndarray | None = None,
        expand: bool = True,
        floors: np.ndarray | None = None,
    ) -> Judged:
        """Offer each list some items, best first. With `expand`, a product is offered as its variants.

        A list stops at its boosted `floor`, below which an item that is yet to be offered could come first.
        """
        index, place = self.index, None
        if expand and index.is_pooled:
            keys, counts = index.expanded(keys)
            place, bounds = np.arange(len(counts)).repeat(counts), arrays.offsets(counts).take(bounds)
            scores = None if scores is None else scores.take(place)
        rows = index.rows(keys) if index.catalogue else keys  # Without a catalogue, no rule reads them.
        if self.policy.boosts and scores is not None:
            scores = self.boosted(scores, rows)
            order = _best_first(scores, bounds)
            keys, rows, scores = keys.take(order), rows.take(order), scores.take(order)
            place = order if place is None else place.take(order)
        verdicts, groups = self.verdicts(keys, rows), self.groups(keys, rows)
        if floors is not None and scores is not None:
            verdicts[scores < floors.repeat(np.diff(bounds))] = DEFERRED
        if isinstance(lists.room, np.ndarray):
            limits = np.array(self._most), np.array(self._rule_of)
            kept = _compiled()(lists, np.asarray(bounds), verdicts, groups.ravel(), *limits)
        else:
            kept = take(lists, bounds, verdicts.data, groups.ravel().data, self._most, self._rule_of)
        return Judged(bounds, place, keys, scores, groups, verdicts, np.array(kept, np.int64))


def _best_first(scores: np.ndarray, bounds: Numbers) -> np.ndarray:
    """Return the order of falling scores within each list. The bits of a score that is not negative sort as it does."""
    owner = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    return np.argsort((owner << 32) - scores.view(np.int32), kind="stable")
