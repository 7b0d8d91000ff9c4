"""The look-ups that the command line, the API and Python callers share."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from alsobought.catalogue.preparing import KNOWN_IDS
from alsobought.catalogue.products import Product
from alsobought.catalogue.watching import CatalogueFile
from alsobought.core.errors import Problem, Refusal
from alsobought.generations.tables import BUY_AGAIN, CUSTOMER, HISTORIES, ITEM, PLACEMENTS, POPULARITY, Table
from alsobought.serving import personal, search
from alsobought.serving.answers import MAX_IDS, MAX_N, MAX_OFFSET, Answer
from alsobought.serving.choice import Choice
from alsobought.serving.rules import Placements
from alsobought.serving.shelf import Shelf
from alsobought.settings import Settings, load
from alsobought.stores import store_for
from alsobought.stores.reading import Prefetched, Snapshot, Store, Unavailable
from alsobought_mr.events import BUY, DISLIKE, NAMES, WORDS
from alsobought_mr.parsing.text import fold_word, normalise_id

Id = str | int
BEHAVIOURS = {word: NAMES.index(name) for word, name in (WORDS | {"pv": "click"}).items() if name != "cancel"}
FOR_AN_ITEM = ("similar", "bought-together", "also-viewed")
FOR_A_USER = ("for-you", "buy-again")
FOR_A_VISIT = (*FOR_A_USER, "bought-together")
FOR_THE_SHOP = ("popular", "trending")
"""The placements that can answer each question. The first is its default."""
ALWAYS_BUILT = ("similar", "for-you", "popular")


class Options(TypedDict, total=False):
    """Every look-up takes these. docs/placements.md explains the rules."""

    placement: str | None
    offset: int
    exclude: Iterable[Id]
    category: str | Iterable[str] | None
    filter: str | Iterable[str]
    pin: Iterable[Id]
    boost: str | Iterable[str]
    max_per_category: int
    one_per: str


class Recommender:
    """Reads whichever generation is live at each call, or the given one. Threads may share it."""

    def __init__(
        self,
        home: Settings | Path | str | None = None,
        *,
        generation: str | None = None,
        store: Store | None = None,
    ) -> None:
        settings = home if isinstance(home, Settings) else load(home)
        self.store = store or store_for(settings)
        self.catalogue = CatalogueFile(settings, partial(_live_ids, self.store))
        self.placements = Placements(settings, on_change=self.catalogue.follow)
        self._chosen = generation
        self._fixed: Snapshot | None = None
        self._shelves: list[Shelf] = []
        """The one in use. Copies of this object share the list."""

    @property
    def generation(self) -> str:
        return self._snapshot().id

    def similar(self, item: Id, n: int = 10, **options: Unpack[Options]) -> Answer:
        """Return the items that go with this item."""
        choice, item = self._choice(FOR_AN_ITEM, n, **options), _id(item)
        choice.unwanted.add(item)
        [entries] = choice.snapshot.item_lists(choice.policy.table, [item])
        choice.pin()
        choice.take(entries)
        choice.fill(like=item)
        return _answer(choice, n)

    def recommend(
        self, user: Id, n: int = 10, *, explain: bool = False, **options: Unpack[Options]
    ) -> Answer:
        """Return the items for this user. With `explain`, each says which of the user's items caused it."""
        return _personal(
            self._choice(FOR_A_USER, n, **options), n, user=_id(user), events=(), explain=explain
        )

    def cart(
        self,
        items: Iterable[Id | Mapping[str, Any]] = (),
        n: int | None = None,
        *,
        user: Id | None = None,
        candidates: Iterable[Id] | None = None,
        explain: bool = False,
        **options: Unpack[Options],
    ) -> Answer:
        """Return the items for a cart or a visit, given oldest first, which follows the `user`'s stored history.

        An item is an id, which counts as bought, or has an `item_id` and a `behaviour`. `candidates` are put in
        order, and all are returned unless `n` is given.
        """
        events, user = list(map(_event, _listed(items))), None if user is None else _id(user)
        n = (10 if candidates is None else MAX_N) if n is None else n
        choice = self._choice(FOR_A_VISIT, n, **options)
        if candidates is None:
            return _personal(choice, n, user=user, events=events, explain=explain)
        if narrowing := [
            key
            for key in ("exclude", "category", "filter", "max_per_category", "one_per")
            if options.get(key)
        ]:
            raise Refusal(f"All candidates are returned, so {narrowing[0]} cannot go with them.")
        return _ordered(choice, n, _ids(candidates), user=user, events=events, explain=explain)

    def popular(self, n: int = 10, **options: Unpack[Options]) -> Answer:
        """Return the items with most users, whose number is the score, or those that are trending."""
        choice = self._choice(FOR_THE_SHOP, n, **options)
        choice.pin()
        choice.take_ranking(choice.policy.table, scored=True)
        choice.fill()
        return _answer(choice, n)

    def history(self, user: Id) -> list[str]:
        """The user's items in the model's window, newest first."""
        [customer] = self._snapshot().rows(CUSTOMER, [_id(user)])
        if not customer or not (history := customer.entries(HISTORIES)):
            return []
        behaviours = history.columns.get("behaviour", history.columns["hidden"])
        return [id for id, behaviour in zip(history.ids, behaviours, strict=True) if behaviour != DISLIKE]

    def product(self, item: Id) -> Product | None:
        """What the catalogue says of an item."""
        catalogue = self.catalogue.current()
        return catalogue.product(_id(item)) if catalogue else None

    def search(self, words: str, n: int = 10) -> list[Product]:
        """The catalogue's items whose names or ids have all these words, best-sellers first."""
        if not (catalogue := self.catalogue.current()):
            return []
        users = {}
        with suppress(Unavailable):  # The catalogue can be searched before anything is live.
            users = search.users_of(self._snapshot())
        found = map(catalogue.product, search.matches(words, catalogue=catalogue, users=users))
        return list(islice(filter(None, found), n))

    def prepared(self, *, items: Mapping[str | None, list[str]], users: list[str]) -> "Recommender":
        """Return a copy that stays on one generation and has fetched some lists together, which HBase does faster.

        The `items` are by placement. One that is wrong is left for its look-up to refuse.
        """
        by_table: dict[Table, list[str]] = defaultdict(list)
        for placement, ids in items.items():
            with suppress(Refusal):
                table = self.placements.policy(placement or FOR_AN_ITEM[0]).table
                if table.key == ITEM and table.entry:
                    by_table[table] += map(_id, ids)
        prepared = copy.copy(self)
        prepared._fixed = Prefetched(self._snapshot(), items=by_table, users=list(map(_id, users)))
        return prepared

    def _snapshot(self) -> Snapshot:
        return self._fixed or self.store.snapshot(self._chosen)

    def _choice(
        self,
        suitable: Sequence[str],
        n: int,
        *,
        placement: str | None = None,
        offset: int = 0,
        exclude: Iterable[Id] = (),
        **rules: Any,
    ) -> Choice:
        if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_N:
            raise Refusal(f"n is a whole number from 1 to {MAX_N:,}, not {n!r}.")
        if not isinstance(offset, int | np.integer) or not 0 <= offset <= MAX_OFFSET:
            raise Refusal(f"offset is a whole number from 0 to {MAX_OFFSET:,}, not {offset!r}.")
        policy, snapshot = self.placements.policy(placement or suitable[0], **rules), self._snapshot()
        kind = next((name for name in suitable if PLACEMENTS[name] is policy.table), None)
        if not kind:
            raise Refusal(
                f"The placement {placement} answers another question. Here it can be {', '.join(suitable)}."
            )
        if kind not in ALWAYS_BUILT and kind not in snapshot.parameters.placements:
            raise Refusal(
                f"Generation {snapshot.id} has no {kind}. Add it to model.placements, and run again."
            )
        return Choice(snapshot, policy, self._shelf(snapshot), length=offset + n, unwanted=set(_ids(exclude)))

    def _shelf(self, snapshot: Snapshot) -> Shelf | None:
        if (catalogue := self.catalogue.current()) is None:
            return None
        for shelf in self._shelves:
            if shelf.catalogue is catalogue and shelf.generation == snapshot.id:
                return shelf
        self._shelves[:] = [shelf := Shelf(snapshot.id, catalogue)]
        return shelf


def known_ids(snapshot: Snapshot) -> list[str]:
    """Return ids by which the catalogue's column of ids can be told."""
    ids = snapshot.ranking(POPULARITY).ids
    return [ids[at] for at in range(min(len(ids), KNOWN_IDS))]


def _live_ids(store: Store) -> list[str]:
    try:
        return known_ids(store.snapshot())
    except Problem:
        return []


def _personal(
    choice: Choice, n: int, *, user: str | None, events: Sequence[personal.Event], explain: bool
) -> Answer:
    [customer] = [None] if user is None else choice.snapshot.rows(CUSTOMER, [user])
    person = personal.choose(choice, customer, events)
    if choice.policy.table is BUY_AGAIN:
        return _answer(choice, n)
    liked = [id for id, behaviour in personal.standing(events)[0] if behaviour != DISLIKE]
    choice.fill(like=liked[-1] if liked else None)
    return _answer(choice, n, person if explain else None)


def _ordered(
    choice: Choice,
    n: int,
    candidates: list[str],
    *,
    user: str | None,
    events: Sequence[personal.Event],
    explain: bool,
) -> Answer:
    """Only pins and boosts apply. What the model cannot judge, or would not show, goes last."""
    policy = replace(choice.policy, conditions=(), blocked=(), limits=(), show_missing=True)
    choice = Choice(choice.snapshot, policy, choice.shelf, length=choice.length, unwanted=set())
    [customer] = [None] if user is None else choice.snapshot.rows(CUSTOMER, [user])
    person = personal.choose(choice, customer, events, among=set(candidates))
    choice.append(candidates, source="given")
    return _answer(choice, n, person if explain else None)


def _answer(choice: Choice, n: int, person: personal.Person | None = None) -> Answer:
    """Return the last page of a choice. With a `person`, the items say what caused them."""
    page = choice.chosen[choice.length - n : choice.length]
    items = list(map(choice.item, page))
    for item, chosen in zip(items, page, strict=True) if person else ():
        if person and chosen.source in ("cf", "content") and (cause := person.cause(chosen)):
            item["because"] = cause
            if choice.shelf:
                item["because_name"] = (
                    known.name if (known := choice.shelf.catalogue.product(cause)) else None
                )
    return {"generation": choice.snapshot.id, "items": items}


def _event(item: Id | Mapping[str, Any]) -> personal.Event:
    if not isinstance(item, Mapping):
        return _id(item), BUY
    behaviour = str(item.get("behaviour", "buy"))
    if fold_word(behaviour) not in BEHAVIOURS or not item.keys() <= {"item_id", "behaviour"}:
        names = ", ".join(NAMES[code] for code in sorted(set(BEHAVIOURS.values())))
        raise Refusal(f"An item has an item_id and a behaviour, which is one of {names}.")
    return _id(item.get("item_id")), BEHAVIOURS[fold_word(behaviour)]


def _id(id: object) -> str:
    """The text of a list or of None would pass for an unknown id, and get popular items without a word."""
    if not isinstance(id, str) and (id is None or isinstance(id, Iterable)):
        raise Refusal(f"An id is one text or number, not {type(id).__name__}. Give one id at a time.")
    return normalise_id(str(id))


def _ids(ids: Iterable[Id]) -> list[str]:
    return [_id(id) for id in _listed(ids)]


def _listed(items: Any) -> list[Any]:
    """One item by itself counts as a list of one, not as its letters."""
    is_list = isinstance(items, Iterable) and not isinstance(items, str | bytes | Mapping)
    listed = list(items) if is_list else [items]
    if len(listed) > MAX_IDS:
        raise Refusal(f"A list has at most {MAX_IDS:,} ids, not {len(listed):,}.")
    return listed
