"""One list in the making. It is offered items, best first, and takes those that the rules engine keeps."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from alsobought.catalogue.conditions import LEVELS, LISTS, Condition
from alsobought.generations.tables import POPULARITY, Table
from alsobought.generations.texts import ids_at
from alsobought.serving.index import BLANK
from alsobought.serving.rules import HIDDEN, PASSED, Judged, Lists, Rules
from alsobought.serving.taken import Taken
from alsobought.stores.reading import Entries, Snapshot

FIRST_FILLERS = 64
"""So many best-sellers are offered at first, and then eight times as many each time."""


class Removal(NamedTuple):
    item: str
    rule: str
    source: str


class Selection:
    def __init__(self, snapshot: Snapshot, rules: Rules, *, length: int, trace: bool = False) -> None:
        self.snapshot, self.rules, self.index, self.length = snapshot, rules, rules.index, length
        self.room, self.taken = length, list[Taken]()
        self.removals: dict[str, Removal] | None = {} if trace else None
        """With `trace`, each item that was reached and not taken, in that order."""
        self._hidden: list[int] = []
        self._why_hidden: list[tuple[int, str]] = []
        self._held: list[int] = []

    def hide(self, keys: np.ndarray, *, why: str) -> None:
        self._hidden += keys.tolist()
        self._why_hidden.append((len(self._hidden), why))

    def hide_with_variants(self, keys: np.ndarray, *, why: str) -> None:
        """Hide some items, their products, and what `one_per` counts as the same."""
        if self.rules.width > 1:
            groups = self.rules.groups(keys, self.index.rows(keys), variants_only=True)
            keys = groups[groups != BLANK]
        self.hide(keys, why=why)

    def rule_against(self, id: str) -> str | None:
        """Return the rule that kept an item out, or that would if it were offered now. Only with `trace`."""
        assert self.removals is not None
        if id not in self.removals:
            trial = copy.copy(self)
            trial.room, trial.taken, trial._held, trial.removals = 1, [], list(self._held), {}
            trial.take_ids([id], source="given")
            return next((each.rule for each in trial.removals.values()), None) if trial.room else None
        return self.removals[id].rule

    def take_ids(self, ids: Sequence[str], *, source: str, expand: bool = True) -> None:
        if ids:
            self._offer(Entries(ids, {}), self.index.keys_of(ids), source=source, expand=expand)

    def take(self, entries: Entries | None, *, expand: bool = True) -> None:
        """Take from one of the model's lists."""
        if entries:
            keys, scores = self.index.keys(entries), entries.columns["score"]
            self._offer(entries, keys, scores=scores, source="cf", expand=expand)

    def take_ranking(self, table: Table, *, scored: bool, within: Condition | None = None) -> None:
        """Take from the best-sellers or the rising items. The long ranking is sifted once for all requests."""
        index, rules, ranking = self.index, self.rules, self.snapshot.ranking(table)
        if not self.room or not len(ranking.columns["number"]):
            return
        keys, origins = self._variants_of(ranking, name=table.name)
        scores = ranking.columns[next(iter(table.columns))] if scored else None
        places = self._sifted(table.name, keys, within=within)
        if scores is not None and rules.policy.boosts:
            among = places if origins is None else origins.take(places)
            boosted = rules.boosted(scores.take(among), index.rows(keys.take(places)))
            places = places.take(np.argsort(-boosted, kind="stable"))
        source = "popular" if table == POPULARITY else table.name
        for some in self._in_parts(places):
            among = some if origins is None else origins.take(some)
            own = None if scores is None else scores.take(among)
            self._offer(ranking, keys.take(some), among=among, scores=own, source=source, expand=False)

    def fill(self, like: str | None = None) -> None:
        """Fill up with what is boosted, then the best-sellers of an item's category and of the shop, then the rest."""
        policy, catalogue = self.rules.policy, self.index.catalogue
        for condition, factor in sorted(policy.boosts, key=lambda boost: -boost[1]):
            if factor > 1:
                self.take_ranking(POPULARITY, scored=False, within=condition)
                self._take_unsold(within=condition)
        if like and catalogue and self.room:
            levels = catalogue.label(self.index.row(like))[1] or ""
            while levels.strip() and self.room:
                self.take_ranking(POPULARITY, scored=False, within=Condition("category", "=", (levels,)))
                levels = levels[: max(0, *map(levels.rfind, LISTS + LEVELS))]
        self.take_ranking(POPULARITY, scored=False)
        if policy.conditions:
            self._take_unsold(within=None)

    def _take_unsold(self, *, within: Condition | None) -> None:
        if self.room and (catalogue := self.index.catalogue):
            rows = self._sifted("catalogue", None, within=within)
            for some in self._in_parts(rows):
                ids = [catalogue.ids[row] for row in some.tolist()]
                self._offer(Entries(ids, {}), some.astype(np.int64), source="catalogue", expand=False)

    def _variants_of(self, ranking: Entries, *, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the keys of a ranking's variants, and where each one's product is in it unless in the same place."""
        index = self.index
        keys = index.cached(name, lambda: index.keys(ranking))
        if not index.is_pooled:
            return keys, None
        origins = index.cached(
            (name, "origins"), lambda: np.arange(len(keys)).repeat(index.expanded(keys)[1])
        )
        return index.cached((name, "variants"), lambda: index.expanded(keys)[0]), origins

    def _sifted(self, name: str, keys: np.ndarray | None, *, within: Condition | None) -> np.ndarray:
        """Return the places of the keys, or else the rows of the catalogue, that are worth offering."""
        index, rules = self.index, self.rules
        traces = self.removals is not None and keys is not None

        def allowed() -> np.ndarray:
            own = np.arange(index.missing) if keys is None else keys
            return (
                np.arange(len(own)) if traces else np.flatnonzero(rules.verdicts(own, index.rows(own)) == 0)
            )

        def narrowed(condition: Condition) -> np.ndarray:
            return places[index.meets(places if keys is None else index.rows(keys.take(places)), condition)]

        key = (name, traces, *rules.policy.conditions.values(), *rules.policy.blocked)
        places = index.cached(key, allowed)
        return index.cached((key, within), lambda: narrowed(within)) if within else places

    def _in_parts(self, places: np.ndarray) -> Iterator[np.ndarray]:
        first, size = 0, FIRST_FILLERS + self.room
        while self.room and first < len(places):
            yield places[first : first + size]
            first, size = first + size, 8 * size

    def _offer(
        self,
        entries: Entries,
        keys: np.ndarray,
        *,
        among: np.ndarray | None = None,
        scores: np.ndarray | None = None,
        source: str,
        expand: bool,
    ) -> None:
        """The keys are those of all the entries, or of those at the places `among`."""
        if not self.room:
            return
        own = Lists([self.room], (0, len(self._hidden)), self._hidden, (0, len(self._held)), self._held)
        judged = self.rules.apply(own, keys, bounds=(0, len(keys)), scores=scores, expand=expand)
        self.taken.append(self._described(entries, judged, judged.kept, among, source))
        self.room -= len(judged.kept)
        if self.room or self.removals is not None:
            self._held += judged.groups.take(judged.kept, axis=0).ravel().tolist()
        if self.removals is not None:
            reached = judged.verdict[: None if self.room else judged.kept[-1]]
            lost = np.flatnonzero((reached != PASSED) & (reached != self.rules.repeated))
            removed = self._described(entries, judged, lost, among, source)
            for at, id, source in zip(lost.tolist(), removed.ids, removed.sources(), strict=True):
                self.removals.setdefault(id, Removal(id, self._rule(judged, at), source))

    def _described(
        self, entries: Entries, judged: Judged, wanted: np.ndarray, among: np.ndarray | None, source: str
    ) -> Taken:
        places = wanted if judged.place is None else judged.place.take(wanted)
        places = places if among is None else among.take(places)
        index, keys = self.index, judged.key.take(wanted)
        if index.is_pooled and (catalogue := index.catalogue):
            pairs = zip(places.tolist(), keys.tolist(), strict=True)
            ids = [catalogue.ids[key] if key < index.missing else entries.ids[at] for at, key in pairs]
        else:
            ids = ids_at(entries.ids, places)
        scores = None if judged.score is None else judged.score.take(wanted)
        return Taken(ids, keys, source, places, entries.columns, scores)

    def _rule(self, judged: Judged, at: int) -> str:
        if judged.verdict[at] != HIDDEN:
            return self.rules.names[judged.verdict[at]]
        groups = set(judged.groups[at].tolist())
        place = next(place for place, key in enumerate(self._hidden) if key in groups)
        return next(why for end, why in self._why_hidden if place < end)
