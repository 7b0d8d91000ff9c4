"""The look-ups that the command line, the API and Python callers share."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from alsobought.catalogue.products import Product, shelf_of
from alsobought.catalogue.watching import CatalogueFile
from alsobought.core.errors import Refusal
from alsobought.generations.tables import CUSTOMER, HISTORIES, ITEM, NEIGHBOURS, POPULARITY, RECOMMENDATIONS
from alsobought.serving.answers import MAX_IDS, MAX_N, Answer, Item
from alsobought.settings import Settings, load
from alsobought.stores import store_for
from alsobought.stores.reading import Entries, Prefetched, Snapshot, Store
from alsobought_mr.model.parameters import BUY
from alsobought_mr.model.weights import voter_weights
from alsobought_mr.parsing.text import normalise_id

if TYPE_CHECKING:
    from alsobought.serving.votes import Votes

Id = str | int
Candidate = tuple[str, int, Any]
"""An item's id, number and score."""


class Recommender:
    """Reads whichever generation is live at each call, or the given one. Threads may share it.

    Every list has up to `n` items, none of them in `exclude`, out of stock or outside `category`.
    """

    def __init__(self, home: Settings | Path | str | None = None, *, generation: str | None = None) -> None:
        settings = home if isinstance(home, Settings) else load(home)
        self.store: Store = store_for(settings)
        self.catalogue = CatalogueFile(settings)
        self._chosen = generation
        self._fixed: Snapshot | None = None

    @property
    def generation(self) -> str:
        return self._snapshot().id

    def similar(
        self, item: Id, n: int = 10, *, exclude: Iterable[Id] = (), category: str | None = None
    ) -> Answer:
        """Items that go with this item."""
        snapshot, item, unwanted = self._snapshot(), _id(item), set(_ids(exclude))
        [row] = snapshot.rows(ITEM, [item])
        return self._answer(
            snapshot, _candidates(row.entries(NEIGHBOURS) if row else None), n, unwanted | {item}, category
        )

    def recommend(
        self,
        user: Id,
        n: int = 10,
        *,
        exclude: Iterable[Id] = (),
        category: str | None = None,
        explain: bool = False,
    ) -> Answer:
        """Items for this user. With `explain`, each says which of the user's items caused it."""
        snapshot, unwanted = self._snapshot(), set(_ids(exclude))
        [customer] = snapshot.rows(CUSTOMER, [_id(user)])
        if not customer or not (history := customer.entries(HISTORIES)):
            return self._answer(snapshot, (), n, unwanted, category)
        own = history.columns["number"][history.columns["hidden"]]
        votes = _votes(snapshot, history.ids, history.columns["weight"]) if explain else None
        return self._answer(
            snapshot, _candidates(customer.entries(RECOMMENDATIONS)), n, unwanted, category, votes, own
        )

    def cart(
        self,
        items: Iterable[Id],
        n: int = 10,
        *,
        exclude: Iterable[Id] = (),
        category: str | None = None,
        explain: bool = False,
    ) -> Answer:
        """Items for a cart or a visit in progress, given oldest first."""
        snapshot, unwanted = self._snapshot(), set(_ids(exclude))
        newest_first = list(dict.fromkeys(reversed(_ids(items))))
        count, parameters = len(newest_first), snapshot.parameters
        weights = voter_weights(parameters, np.arange(count), np.full(count, BUY), np.array([count]))
        weights[parameters.max_items_per_user or count :] = 0
        votes = _votes(snapshot, newest_first, weights)
        if parameters.hides(BUY):
            unwanted.update(newest_first)
        return self._answer(snapshot, votes.ranking(), n, unwanted, category, votes if explain else None)

    def popular(self, n: int = 10, *, exclude: Iterable[Id] = (), category: str | None = None) -> Answer:
        """The items with most users. Their number is the score."""
        return self._answer(self._snapshot(), None, n, set(_ids(exclude)), category)

    def history(self, user: Id) -> list[str]:
        """The user's items in the model's window, newest first."""
        [customer] = self._snapshot().rows(CUSTOMER, [_id(user)])
        return list(history.ids) if customer and (history := customer.entries(HISTORIES)) else []

    def product(self, item: Id) -> Product | None:
        """What the catalogue says of an item."""
        catalogue = self.catalogue.current()
        return catalogue.product(_id(item)) if catalogue else None

    def search(self, words: str, n: int = 10) -> list[Product]:
        """The catalogue's items whose names have all these words, in any case."""
        catalogue = self.catalogue.current()
        return catalogue.search(words, n) if catalogue else []

    def prepared(self, items: Iterable[Id], users: Iterable[Id]) -> "Recommender":
        """A copy that stays on one generation and has fetched these lists together, which HBase does faster."""
        prepared = copy.copy(self)
        prepared._fixed = Prefetched(
            self._snapshot(), {ITEM: list(map(_id, items)), CUSTOMER: list(map(_id, users))}
        )
        return prepared

    def _snapshot(self) -> Snapshot:
        return self._fixed or self.store.snapshot(self._chosen)

    def _answer(
        self,
        snapshot: Snapshot,
        candidates: Iterable[Candidate] | None,
        n: int,
        unwanted: set[str],
        category: str | None,
        votes: "Votes | None" = None,
        own: Sequence[int] | np.ndarray = (),
    ) -> Answer:
        """The first `n` candidates that may be shown, then popular items. `own` are numbers to leave out."""
        if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_N:
            raise Refusal(f"n is a whole number from 1 to {MAX_N:,}, not {n!r}.")
        catalogue = self.catalogue.current()
        shelf = self.catalogue.shelf(category) if category else None

        items: list[Item] = []

        def take(offered: Iterable[Candidate], source: str) -> None:
            for id, number, score in offered:
                if id in unwanted:
                    continue
                # By way of text, a float32 gets its shortest decimal, as in the exported tables.
                item: Item = {"item_id": id, "score": float(str(score)), "source": source}
                if catalogue:
                    _, item["name"], item["category"], in_stock = catalogue.product(id) or Product(
                        id, None, None, True
                    )
                    if not in_stock or (shelf is not None and shelf != shelf_of(item["category"] or "")):
                        continue
                if votes and source == "cf" and (cause := votes.cause(number)):
                    item["because"] = cause
                    if catalogue:
                        item["because_name"] = known.name if (known := catalogue.product(cause)) else None
                unwanted.add(id)
                items.append(item)
                if len(items) == n:
                    return

        take(candidates or (), "cf")
        if len(items) < n:
            ranking, theirs = snapshot.ranking(POPULARITY), set(np.asarray(own).tolist())
            places = catalogue.among(ranking.ids, shelf) if catalogue and shelf else range(len(ranking.ids))
            users, scored = ranking.columns["users"], candidates is None
            take(
                ((ranking.ids[at], at, users[at] if scored else 0) for at in places if at not in theirs),
                "popular",
            )
        return {"generation": snapshot.id, "items": items}


def _votes(snapshot: Snapshot, items: Sequence[str], weights: np.ndarray) -> "Votes":
    from alsobought.serving.votes import Votes  # This loads numba, which a stored list does not need.

    return Votes(snapshot, items, weights)


def _candidates(entries: Entries | None) -> Iterable[Candidate]:
    return (
        zip(entries.ids, entries.columns["number"], entries.columns["score"], strict=True) if entries else ()
    )


def _id(id: object) -> str:
    """The text of a list or of None would pass for an unknown id, and get popular items without a word."""
    if not isinstance(id, str) and (id is None or isinstance(id, Iterable)):
        raise Refusal(f"An id is one text or number, not {type(id).__name__}. Give one id at a time.")
    return normalise_id(str(id))


def _ids(ids: Iterable[Id]) -> list[str]:
    """One id by itself counts as a list of one, not as its letters."""
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    if len(listed) > MAX_IDS:
        raise Refusal(f"A list has at most {MAX_IDS:,} ids, not {len(listed):,}.")
    return [_id(id) for id in listed]
