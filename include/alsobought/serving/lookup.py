"""Answer one query. It passes through these stages: the person, what stays hidden, the candidates, and the answer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from alsobought.catalogue.products import Catalogue
from alsobought.core.errors import Refusal
from alsobought.generations.tables import BUY_AGAIN, CUSTOMER, ITEM, RECOMMENDATIONS
from alsobought.generations.texts import ids_at
from alsobought.serving import personal
from alsobought.serving.answers import Answer, Item
from alsobought.serving.past import Past
from alsobought.serving.personal import Person
from alsobought.serving.query import Query
from alsobought.serving.rules import Rules
from alsobought.serving.selection import Selection
from alsobought.serving.taken import Chosen, Taken
from alsobought.settings.placements import NO_LIST
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.events import BUY, CART, DISLIKE, NAMES, RETURN
from alsobought_mr.parsing.text import normalise_id
from alsobought_mr.ranking.lazy import lazy

OWNED = "the person owns or dislikes it, or has it in their cart"
NARROWING = ("exclude", "category", "filter", "max_per_category", "one_per")


class LookUp:
    """`shown` has the keys of the items elsewhere on the page. With `trace`, the selection notes its removals."""

    def __init__(
        self,
        snapshot: Snapshot,
        rules: Rules,
        query: Query,
        *,
        past: Past,
        shown: Sequence[int] = (),
        trace: bool = False,
    ) -> None:
        self.snapshot, self.rules, self.query, self.index = snapshot, rules, query, rules.index
        self.table = rules.policy.table
        self.selection = Selection(snapshot, rules, length=query.offset + query.count, trace=trace)
        self.past = past
        self.sent = [*past.recent, *((each.item_id, each.behaviour) for each in query.items or ())]
        self.events = self._pooled(self.sent) if self.sent else []
        if query.candidates is not None:
            self._order(query.candidates)
            return
        self._hide(shown)
        self._select()

    @lazy
    def person(self) -> Person | None:
        """Return whose items vote, which a list that the stored one fills never asks."""
        if self.table == RECOMMENDATIONS:
            return Person.of(self.snapshot, next(iter(self.past.histories), None), self.events)
        if self.table.key == ITEM and self.table.entry and self.query.item_id is None:
            cart = self.sent[len(self.past.recent) :]
            return Person.of_cart(self.snapshot, self.table, self._pooled(cart))
        return None

    def _pooled(self, sent: Sequence[tuple[str, str]]) -> list[personal.Event]:
        """An exchange of sizes undoes only the variant that went, so all undoing comes before the events that stand."""
        events = _coded(sent)
        undoing = [event for event in events if event[1] in personal.UNDOES]
        standing = personal.standing(events)[0]
        return [(self.index.model_id(id), behaviour) for id, behaviour in (*undoing, *standing)]

    def _hide(self, shown: Sequence[int]) -> None:
        query, index, selection = self.query, self.index, self.selection
        if query.exclude:
            selection.hide(index.keys_of(self._excluded()), why="request.exclude")
        if query.item_id is not None:
            selection.hide_with_variants(index.keys_of([query.item_id]), why="it is the page's own product")
        if shown:
            selection.hide(index.products(np.array(shown)), why="it is in another slot")
        if self.table == BUY_AGAIN:
            settled = [id for id, behaviour in self.events if behaviour in (BUY, RETURN, DISLIKE)]
            selection.hide(index.products(index.keys_of(settled)), why="it has just been bought or returned")
            return
        is_joined = self.table == RECOMMENDATIONS and bool(self.events)  # New events may undo stored ones.
        for history in self.past.histories[is_joined:]:
            selection.hide(index.products(index.keys(history)[history.columns["hidden"]]), why=OWNED)
        if self.events and self.table != RECOMMENDATIONS:
            hides = self.snapshot.parameters.hides
            owned = [
                id
                for id, behaviour in personal.standing(self.events)[0]
                if behaviour == CART or hides(behaviour)
            ]
            selection.hide(index.products(index.keys_of(owned)), why=OWNED)
        if self.events and self.person:
            selection.hide(index.products(index.keys_of(self.person.hidden_ids())), why=OWNED)

    def _excluded(self) -> list[str]:
        """Read `a,b` as two ids, unless it is known as one."""
        ids = list(self.query.exclude)
        for id in [id for id in ids if "," in id]:
            is_listed = self.index.catalogue and self.index.row(id) != self.index.missing
            if not is_listed and not any(self.snapshot.rows(ITEM, [id])):
                ids += map(normalise_id, id.split(","))
        return ids

    def _select(self) -> None:
        selection, table = self.selection, self.table
        pinned, item = self.rules.policy.pinned, self.query.item_id
        if table == BUY_AGAIN:  # It names the variants that were bought, and is never filled.
            if stored := self.past.row and self.past.row.entries(table):
                products = {id: self.index.model_id(id) for id in stored.ids} if pinned else {}
                own = [id for pin in pinned for id, product in products.items() if pin in (id, product)]
                selection.take_ids(own, source="pinned", expand=False)
                selection.take(stored, expand=False)
            return
        if pinned:
            selection.take_ids(pinned, source="pinned")
        if not table.entry:
            selection.take_ranking(table, scored=True)
        else:
            rankings = self._whole_ranking() if self.rules.policy.boosts else self._rankings(whole=False)
            for ranking in rankings if selection.room else ():
                selection.take(ranking)
                if not selection.room:
                    break
        if selection.room:
            liked = (
                id for id, behaviour in reversed(personal.standing(self.events)[0]) if behaviour != DISLIKE
            )
            selection.fill(like=next(liked, None) if item is None else item)

    def _rankings(self, *, whole: bool) -> Iterator[Entries]:
        """Yield the item's or the person's candidates, best first. Unless `whole`, they come in growing parts."""
        if (item := self.query.item_id) is not None and self.table.key == ITEM:
            yield from filter(None, self.snapshot.item_lists(self.table, [self.index.model_id(item)]))
            return
        stored = self.past.row.entries(self.table) if self.past.row and self.table.key == CUSTOMER else None
        # The item-based model's stored list is only the start of the rankings, and spares working them out.
        is_start = self.snapshot.parameters.algorithm == "item" and self.table == RECOMMENDATIONS
        if stored and not (is_start and (self.events or whole)):
            yield stored
        if self.person and (is_start or self.events or self.query.candidates is not None):
            below = float(stored.columns["score"][-1]) if stored and not is_start else None
            yield from self.person.rankings(whole=whole, below=below)

    def _whole_ranking(self) -> list[Entries]:
        """Return all the candidates as one ranking, if there are any, for a boost to reorder."""
        return personal.joined(list(self._rankings(whole=True)))

    def _order(self, candidates: Sequence[str]) -> None:
        """Only pins and boosts apply to candidates. What the model cannot judge, or would not show, goes last."""
        if narrowing := [name for name in NARROWING if getattr(self.query, name)]:
            raise Refusal(f"All candidates are returned, so {narrowing[0]} cannot go with them.")
        ids, index, pinned = list(dict.fromkeys(candidates)), self.index, self.rules.policy.pinned
        keys, hidden = index.keys_of(ids), {*self.person.hidden_ids()} if self.person else set()
        if self.table == BUY_AGAIN:
            hidden = {id for id, behaviour in self.events if behaviour in (BUY, RETURN, DISLIKE)}
        ranking, rows = next(iter(self._whole_ranking()), None), index.rows(keys)
        places = {id: at for at, id in reversed(list(enumerate(ranking.ids)))} if ranking else {}
        pins, ranked = {}, {}
        for number, id in enumerate(ids if self.query.arm != NO_LIST else ()):
            product = index.model_id(id)
            if product in hidden or (index.catalogue and not index.catalogue.in_stock[rows[number]]):
                continue
            if own := [pinned.index(each) for each in (id, product) if each in pinned]:
                pins[number] = min(own)
            elif (at := places.get(id if self.table == BUY_AGAIN else product)) is not None:
                ranked[number] = at

        def add(numbers: Sequence[int] | np.ndarray, source: str, *more: Any) -> None:
            some = np.array(numbers, np.int64)
            self.selection.taken.append(Taken(ids_at(ids, some), keys[some], source, *(more or [some])))

        add(sorted(pins, key=pins.__getitem__), "pinned")
        if ranking and ranked:
            numbers, entries = np.array([*ranked]), np.array([*ranked.values()])
            scores = self.rules.boosted(ranking.columns["score"][entries], rows[numbers])
            order = np.lexsort((entries, -scores))
            add(numbers[order], "cf", entries[order], ranking.columns, scores[order])
        add([number for number in range(len(ids)) if number not in pins and number not in ranked], "given")

    @property
    def _paged(self) -> slice:
        return slice(self.query.offset, self.selection.length)

    @lazy
    def page(self) -> list[Chosen]:
        return [each for taken in self.selection.taken for each in taken.chosen()][self._paged]

    def keys(self) -> list[int]:
        """Return the keys of the page's items."""
        return [key for taken in self.selection.taken for key in taken.keys.tolist()][self._paged]

    def cause(self, chosen: Chosen) -> str | None:
        """Return the person's item that did most for a chosen one, as the query named it if it did."""
        if chosen.source not in ("cf", "content") or not self.person:
            return None
        if not (cause := self.person.cause(chosen, product=self.index.model_id(chosen.id))):
            return None
        standing = [id for id, _ in personal.standing(_coded(self.sent))[0]]
        return next((id for id in reversed(standing) if self.index.model_id(id) == cause), cause)

    def answer(self) -> Answer:
        items: list[Item] = [
            {"item_id": id, "score": score, "source": source}
            for taken in self.selection.taken
            for id, score, source in zip(taken.ids, taken.scores(), taken.sources(), strict=True)
        ]
        items, catalogue = items[self._paged], self.index.catalogue
        if catalogue:
            self._describe(items, catalogue)
        elif self.query.fields:
            raise Refusal("fields needs a catalogue. Set catalogue.path.")
        if self.query.explain:
            for item, chosen in zip(items, self.page, strict=True):
                if cause := self.cause(chosen):
                    item["because"] = cause
                    if catalogue:
                        item["because_name"] = catalogue.label(self.index.row(cause))[0]
        return {"generation": self.snapshot.id, "items": items}

    def _describe(self, items: list[Item], catalogue: Catalogue) -> None:
        cells = {name: catalogue.cells(name) for name in self.query.fields}
        for item, row in zip(items, self.index.rows(np.array(self.keys(), np.int64)).tolist(), strict=True):
            item["name"], item["category"] = catalogue.label(row)
            if cells:
                item["fields"] = {name: cell(row) or None for name, cell in cells.items()}


def own_items(queries: Sequence[Query]) -> list[str]:
    """Return what a page shows of itself: its slots' items, and what is in their carts."""
    ids = [query.item_id for query in queries if query.item_id is not None]
    for query in queries:
        events = _coded([(each.item_id, each.behaviour) for each in query.items or ()])
        ids += (id for id, behaviour in personal.standing(events)[0] if behaviour in (CART, BUY))
    return ids


def _coded(sent: Sequence[tuple[str, str]]) -> list[personal.Event]:
    return [(id, NAMES.index(behaviour)) for id, behaviour in sent]
