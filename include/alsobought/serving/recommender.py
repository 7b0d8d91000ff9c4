"""The look-ups that the command line, the API, the page and Python callers share."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from alsobought.catalogue.products import Product
from alsobought.core.errors import Problem, Refusal
from alsobought.generations.archive import Archive
from alsobought.generations.tables import BUY_AGAIN, CUSTOMER, HISTORIES, RECOMMENDATIONS, TABLES, Table
from alsobought.serving import explanations, search
from alsobought.serving.answers import Answer, Explanation, PageAnswer
from alsobought.serving.lookup import LookUp, own_items
from alsobought.serving.past import Past, past_of
from alsobought.serving.policy import Requested, built_in
from alsobought.serving.query import MAX_N, Event, Page, Query
from alsobought.serving.reloading import Config, Reloader, known_ids
from alsobought.serving.rules import Rules
from alsobought.settings import Settings, load
from alsobought.stores import journal_for, store_for
from alsobought.stores.reading import Prefetched, Snapshot, Store, Unavailable
from alsobought_mr.events import DISLIKE

Id = str | int
ALWAYS_BUILT = ("similar", "for-you", "popular")


class Recommender:
    """Reads whichever generation is live at each call, or the given one. Threads may share it.

    Every look-up takes the fields of `query.Options` as keywords.
    """

    def __init__(
        self,
        home: Settings | Path | str | None = None,
        *,
        generation: str | None = None,
        store: Store | None = None,
        reread: bool = False,
    ) -> None:
        settings = home if isinstance(home, Settings) else load(home)
        self.store = store or store_for(settings)
        self.reloader = Reloader(settings, partial(_live_ids, self.store), reread=reread)
        self.journal = journal_for(settings, self.store)
        self._chosen = generation
        self._fixed: tuple[Snapshot, Config] | None = None

    @property
    def generation(self) -> str:
        return self.state()[0].id

    def similar(self, item: Id, n: int = 10, **options: Any) -> Answer:
        """Return the items that go with this item."""
        return self.answer(_query(options, item_id=_given(item), n=n))

    def recommend(self, user: Id, n: int = 10, **options: Any) -> Answer:
        """Return the items for this user. With `explain`, each says which of the user's items caused it."""
        return self.answer(_query(options, user=_given(user), n=n, question="user"))

    def cart(
        self, items: Iterable[Id | Mapping[str, Any]] = (), n: int | None = None, **options: Any
    ) -> Answer:
        """Return the items for a cart or a visit, given oldest first, which follows the `user`'s stored history.

        An item is an id, which counts as bought, or has an `item_id` and a `behaviour`. `candidates` are put in
        order, and all are returned unless `n` is given.
        """
        return self.answer(_query(options, items=[None] if items is None else items, n=n))

    def popular(self, n: int = 10, **options: Any) -> Answer:
        """Return the items with most users, whose number is the score, or those that are trending."""
        return self.answer(_query(options, n=n, question="shop"))

    def page(self, slots: Iterable[Mapping[str, Any]], **person: Any) -> PageAnswer:
        """Return the lists of a whole page, for a `user` or a `visitor`. No item comes twice, unless not `distinct`."""
        page = Page.of(slots=tuple(slots), **person)
        return self.prepared(page.queries).answer_page(page.queries, distinct=page.distinct)

    def why(self, wanted: Id, /, *, item: Id | None = None, **options: Any) -> Explanation:
        """Return an item's rank and evidence in the list for an `item` or a `user`, or what keeps it out."""
        return self.explain(_id(wanted), _query(options, item_id=item))

    def answer(self, query: Query) -> Answer:
        return self.look_up(query).answer()

    def answer_page(self, queries: Sequence[Query], *, distinct: bool) -> PageAnswer:
        (snapshot, config), shown, slots = self.state(), list[int](), []
        if distinct:
            shown += map(_rules(snapshot, config, queries[0]).index.key, own_items(queries))
        pasts: dict[tuple[str | None, str | None], Past] = {}
        for query in queries:
            if (person := (query.user, query.visitor)) not in pasts:
                pasts[person] = past_of(query, snapshot=snapshot, journal=self.journal)
            found = LookUp(snapshot, _rules(snapshot, config, query), query, past=pasts[person], shown=shown)
            slots.append(found.answer())
            shown += found.keys() if distinct else []
        return {"generation": snapshot.id, "slots": slots}

    def explain(self, item: str, query: Query) -> Explanation:
        return explanations.of(
            item, self.look_up(query.model_copy(update={"n": MAX_N, "offset": 0}), trace=True)
        )

    def look_up(self, query: Query, *, trace: bool = False) -> LookUp:
        snapshot, config = self.state()
        past = past_of(query, snapshot=snapshot, journal=self.journal)
        return LookUp(snapshot, _rules(snapshot, config, query), query, past=past, trace=trace)

    def frame(self, placement: str = "for-you", *, guests: bool = False) -> pl.DataFrame:
        """Return all the lists of a placement as `alsobought export` writes them. `.to_pandas()` converts them."""
        from alsobought.serving import campaigns  # A look-up starts sooner without it.

        settings = self.reloader.current().settings
        generation = Archive(settings.home).get(self.generation)
        return pl.concat(campaigns.batches(settings, generation, placement, with_guests=guests))

    def history(self, user: Id) -> list[str]:
        """Return the user's items, newest first."""
        [customer] = self.state()[0].rows(CUSTOMER, [_id(user)])
        if not customer or not (history := customer.entries(HISTORIES)):
            return []
        behaviours = history.columns["behaviour"]
        return [id for id, behaviour in zip(history.ids, behaviours, strict=True) if behaviour != DISLIKE]

    def product(self, item: Id) -> Product | None:
        """Return what the catalogue says of an item."""
        catalogue = self.reloader.current().catalogue
        return catalogue.product(_id(item)) if catalogue else None

    def search(self, words: str, n: int = 10) -> list[Product]:
        """Return the catalogue's items whose names or ids have all these words, best-sellers first."""
        if not (catalogue := self.reloader.current().catalogue):
            return []
        users = {}
        with suppress(Unavailable):  # The catalogue can be searched before anything is live.
            users = search.users_of(self.state()[0])
        found = map(catalogue.product, search.matches(words, catalogue=catalogue, users=users))
        return list(islice(filter(None, found), n))

    def state(self) -> tuple[Snapshot, Config]:
        return self._fixed or (self.store.snapshot(self._chosen), self.reloader.current())

    def under(self, settings: Settings) -> "Recommender":
        """Return a copy that applies other rules, and leaves no trace of them."""
        (snapshot, config), other = self.state(), copy.copy(self)
        other._fixed = snapshot, Config(settings, config.catalogue)
        return other

    def prepared(self, queries: Sequence[Query]) -> "Recommender":
        """Return a copy that stays on one generation and has fetched what these queries read first, in shared calls."""
        (snapshot, config), prepared = self.state(), copy.copy(self)
        if self.store.remote:
            with suppress(Unavailable):  # Only some rows may be out of reach, so each query then tries alone.
                snapshot = _prefetched(snapshot, config, queries)
            prepared.journal = self.journal.prepared(list({id for each in queries for id in each.people}))
        prepared._fixed = snapshot, config
        return prepared


def _prefetched(snapshot: Snapshot, config: Config, queries: Sequence[Query]) -> Snapshot:
    items = defaultdict[Table, list[str]](list)
    for query in queries:
        ids = [each.item_id for each in query.items or ()] if query.item_id is None else [query.item_id]
        with suppress(Refusal):  # A wrong query is left for its own look-up to refuse.
            rules = _rules(snapshot, config, query)
            if ids and (table := rules.policy.table).entry and table != BUY_AGAIN:
                voting = TABLES[snapshot.parameters.voting_table] if table == RECOMMENDATIONS else table
                items[voting] += map(rules.index.model_id, ids)
    return Prefetched(snapshot, items=items, users=list({id for each in queries for id in each.people}))


def _rules(snapshot: Snapshot, config: Config, query: Query) -> Rules:
    suitable = query.suitable
    placement = query.placement or suitable[0]
    if (name := built_in(config.settings, placement)) not in suitable:
        raise Refusal(
            f"The placement {placement} answers another question. Here it can be {', '.join(suitable)}."
        )
    if name not in ALWAYS_BUILT and name not in snapshot.parameters.placements:
        raise Refusal(f"Generation {snapshot.id} has no {name}. Add it to model.placements, and run again.")
    requested = Requested(
        query.category, query.filter, query.pin, query.boost, query.max_per_category, query.one_per
    )
    return config.rules(snapshot, placement, requested)


def _query(options: Mapping[str, Any], **asked: Any) -> Query:
    return Query.of(**{name: value for name, value in options.items() if value is not None}, **asked)


def _given(id: object) -> object:
    """In a query, None means that no id was given. Here it must be refused as any other wrong id."""
    return _id(id) if id is None else id


def _id(id: object) -> str:
    return Event.of(item_id=id).item_id


def _live_ids(store: Store) -> list[str]:
    try:
        return known_ids(store.snapshot())
    except Problem:
        return []
