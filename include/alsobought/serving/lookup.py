"""Answer one query. It passes through these stages: the person, what stays hidden, the candidates, and the answer."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from alsobought.core.errors import Refusal
from alsobought.generations.tables import BUY_AGAIN, CUSTOMER, HISTORIES, ITEM, RECOMMENDATIONS
from alsobought.serving import personal
from alsobought.serving.answers import Answer, Item
from alsobought.serving.personal import Person
from alsobought.serving.query import Query
from alsobought.serving.rules import Rules
from alsobought.serving.selection import NO_NUMBER, Chosen, Selection
from alsobought.stores.reading import Entries, Snapshot
from alsobought_mr.events import BUY, CART, DISLIKE, NAMES, RETURN
from alsobought_mr.parsing.text import normalise_id

OWNED = "the person owns or dislikes it, or has it in their cart"
NARROWING = ("exclude", "category", "filter", "max_per_category", "one_per")


class LookUp:
    """`recent` has the item and behaviour of the person's events since the last run, and `shown` the keys of the items
    in the page's other slots. With `trace`, the selection notes its removals.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        rules: Rules,
        query: Query,
        *,
        recent: Sequence[tuple[str, str]] = (),
        shown: Sequence[int] = (),
        trace: bool = False,
    ) -> None:
        self.snapshot, self.rules, self.query, self.index = snapshot, rules, query, rules.index
        self.table = rules.policy.table
        self.selection = Selection(snapshot, rules, length=query.offset + query.count, trace=trace)
        self._find_person(recent)
        if query.candidates is not None:
            self._order(query.candidates)
            return
        self._hide(shown)
        self._select()

    def _find_person(self, recent: Sequence[tuple[str, str]]) -> None:
        """The user's history counts, or else the visitor's. What either hides stays hidden."""
        query, snapshot = self.query, self.snapshot
        rows = list(filter(None, snapshot.rows(CUSTOMER, people))) if (people := query.people) else []
        self.row = rows[0] if rows else None
        self.histories = [history for row in rows if (history := row.entries(HISTORIES))]
        self.sent = [*recent, *((each.item_id, each.behaviour) for each in query.items or ())]
        self.events = self._pooled(self.sent)
        self.person: Person | None = None
        if self.table == RECOMMENDATIONS:
            self.person = Person.of(snapshot, self.histories.pop(0) if self.histories else None, self.events)
        elif self.table.key == ITEM and self.table.entry and query.item_id is None:
            self.person = Person.of_cart(snapshot, self.table, self._pooled(self.sent[len(recent) :]))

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
        for history in self.histories:
            selection.hide(index.products(index.keys(history)[history.columns["hidden"]]), why=OWNED)
        if self.events and self.table != RECOMMENDATIONS:
            hides = self.snapshot.parameters.hides
            owned = [
                id
                for id, behaviour in personal.standing(self.events)[0]
                if behaviour == CART or hides(behaviour)
            ]
            selection.hide(index.products(index.keys_of(owned)), why=OWNED)
        if self.person:
            selection.hide(index.products(self.person.hidden_keys(index)), why=OWNED)

    def _excluded(self) -> list[str]:
        """Read `a,b` as two ids, unless it is known as one."""
        ids = list(self.query.exclude)
        for id in [id for id in ids if "," in id]:
            is_listed = self.index.catalogue and self.index.row(id) != self.index.missing
            if not is_listed and not any(self.snapshot.rows(ITEM, [id])):
                ids += map(normalise_id, id.split(","))
        return ids

    def _select(self) -> None:
        selection, table, pinned, item = (
            self.selection,
            self.table,
            self.rules.policy.pinned,
            self.query.item_id,
        )
        if table == BUY_AGAIN:  # It names the variants that were bought, and is never filled.
            if stored := self.row and self.row.entries(table):
                products = {id: self.index.model_id(id) for id in stored.ids} if pinned else {}
                own = [id for pin in pinned for id, product in products.items() if pin in (id, product)]
                selection.take_ids(own, source="pinned", expand=False)
                selection.take(stored, expand=False)
            return
        selection.take_ids(pinned, source="pinned")
        if not table.entry:
            selection.take_ranking(table, scored=True)
        else:
            for ranking in () if selection.is_full else self._rankings(whole=bool(self.rules.policy.boosts)):
                selection.take(ranking)
                if selection.is_full:
                    break
        if not selection.is_full:
            liked = (
                id for id, behaviour in reversed(personal.standing(self.events)[0]) if behaviour != DISLIKE
            )
            selection.fill(like=next(liked, None) if item is None else item)

    def _rankings(self, *, whole: bool) -> Iterable[Entries]:
        """Return the item's or the person's candidates, best first. `whole` makes them one, for a boost to reorder."""
        if (item := self.query.item_id) is not None:
            return filter(None, self.snapshot.item_lists(self.table, [self.index.model_id(item)]))
        person, stored = (
            self.person,
            self.row.entries(self.table) if self.row and self.table.key == CUSTOMER else None,
        )
        rankings: Iterable[Entries | None] = [stored]
        if person and self.snapshot.parameters.algorithm == "item":
            # The stored list is only the start of the rankings, and spares working them out.
            rankings = chain([None if self.events or whole else stored], person.rankings(whole=whole))
        elif person and (self.events or self.query.candidates is not None):
            below = float(stored.columns["score"][-1]) if stored else None
            rankings = chain([stored], person.rankings(whole=whole, below=below))
        return personal.joined(list(filter(None, rankings))) if whole else filter(None, rankings)

    def _order(self, candidates: Sequence[str]) -> None:
        """Only pins and boosts apply to candidates. What the model cannot judge, or would not show, goes last."""
        if narrowing := [name for name in NARROWING if getattr(self.query, name)]:
            raise Refusal(f"All candidates are returned, so {narrowing[0]} cannot go with them.")
        ids, index, pinned = list(dict.fromkeys(candidates)), self.index, self.rules.policy.pinned
        keys = index.keys_of(ids)
        rows, hidden = index.rows(keys), {*self.person.hidden_ids()} if self.person else set()
        if self.table == BUY_AGAIN:
            hidden = {id for id, behaviour in self.events if behaviour in (BUY, RETURN, DISLIKE)}
        ranking = next(iter(self._rankings(whole=True)), None)
        places = {id: at for at, id in reversed(list(enumerate(ranking.ids)))} if ranking else {}
        ordered = []
        for number, id in enumerate(ids):
            chosen, rank = (
                Chosen(id, NO_NUMBER, keys.item(number), rows.item(number), 0.0, "given", 0),
                (2.0, 0.0, number),
            )
            at = places.get(id if self.table == BUY_AGAIN else index.model_id(id))
            pins = [pinned.index(each) for each in (id, index.model_id(id)) if each in pinned]
            if index.model_id(id) in hidden or (index.catalogue and not index.catalogue.in_stock[chosen.row]):
                pass
            elif pins:
                chosen, rank = chosen._replace(source="pinned"), (0, 0, min(pins))
            elif ranking and at is not None:
                columns = {name: column[at : at + 1] for name, column in ranking.columns.items()}
                score = float(str(self.rules.boosted(columns["score"], rows[number : number + 1])[0]))
                source = (
                    "content"
                    if columns.get("cooccurrence") == 0
                    else "cf"
                    if columns.get("personal", True)
                    else "popular"
                )
                chosen, rank = (
                    chosen._replace(number=columns["number"].item(), score=score, source=source),
                    (1, -score, at),
                )
            ordered.append((rank, chosen))
        self.selection.chosen = [chosen for _, chosen in sorted(ordered, key=lambda pair: pair[0])]

    @property
    def page(self) -> list[Chosen]:
        return self.selection.chosen[self.query.offset : self.selection.length]

    def cause(self, chosen: Chosen) -> str | None:
        """Return the person's item that did most for a chosen one, as the query named it if it did."""
        if (
            not self.person
            or chosen.source not in ("cf", "content")
            or not (cause := self.person.cause(chosen))
        ):
            return None
        standing = [id for id, _ in personal.standing(_coded(self.sent))[0]]
        return next((id for id in reversed(standing) if self.index.model_id(id) == cause), cause)

    def answer(self) -> Answer:
        page, catalogue = self.page, self.index.catalogue
        items: list[Item] = [
            {"item_id": each.id, "score": each.score, "source": each.source} for each in page
        ]
        if catalogue:
            for item, chosen in zip(items, page, strict=True):
                item["name"], item["category"] = catalogue.label(chosen.row)
        if self.query.fields:
            self._add_fields(items, page)
        if self.query.explain:
            for item, chosen in zip(items, page, strict=True):
                if cause := self.cause(chosen):
                    item["because"] = cause
                    if catalogue:
                        item["because_name"] = catalogue.label(self.index.row(cause))[0]
        return {"generation": self.snapshot.id, "items": items}

    def _add_fields(self, items: list[Item], page: list[Chosen]) -> None:
        if not (catalogue := self.index.catalogue):
            raise Refusal("fields needs a catalogue. Set catalogue.path.")
        cells = {name: catalogue.cells(name) for name in self.query.fields}
        for item, chosen in zip(items, page, strict=True):
            item["fields"] = {name: cell(chosen.row) or None for name, cell in cells.items()}


def _coded(sent: Sequence[tuple[str, str]]) -> list[personal.Event]:
    return [(id, NAMES.index(behaviour)) for id, behaviour in sent]
