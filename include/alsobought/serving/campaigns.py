"""Whole tables for mail campaigns and SQL, with the rules of the site, and the likeliest buyers of an item."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from alsobought.catalogue.watching import CatalogueFile
from alsobought.core.errors import Refusal
from alsobought.generations import export
from alsobought.generations.generation import Generation
from alsobought.generations.tables import CUSTOMER, HISTORIES, ITEM, PLACEMENTS, TABLES, Table, exported
from alsobought.serving import bulk, personal
from alsobought.serving.choice import Choice
from alsobought.serving.recommender import known_ids
from alsobought.serving.rules import Placements, Policy
from alsobought.serving.shelf import Shelf
from alsobought.settings import Settings
from alsobought.stores.customers import fetch_customers
from alsobought.stores.embedded import EmbeddedRow, EmbeddedSnapshot
from alsobought_mr.parsing import guests
from alsobought_mr.parsing.text import normalise_id
from alsobought_mr.records import arrays

BATCH_KEYS = 10_000
BATCH_ENTRIES = 5_000_000


def table_of(settings: Settings, name: str) -> Table:
    """Return the table behind the name of a placement or a table."""
    source = _source(settings, name)
    return source.table if isinstance(source, Policy) else source


def prepare(settings: Settings, generation: Generation, name: str) -> None:
    """Fetch what is needed to read a placement or a table."""
    if table_of(settings, name).key == CUSTOMER:
        fetch_customers(settings, generation)


def batches(settings: Settings, generation: Generation, name: str) -> Iterator[pl.DataFrame]:
    """Yield the rows of a placement or a table. Its lists follow the rules, but best-sellers do not fill them."""
    prepare(settings, generation, name)
    source = _source(settings, name)
    return (
        _with_rules(settings, generation, source)
        if isinstance(source, Policy)
        else generation.batches(source)
    )


def write(settings: Settings, generation: Generation, name: str, *, format: str, file: IO[bytes]) -> None:
    prepare(settings, generation, name)
    if format == "parquet" and isinstance(table := _source(settings, name), Table):
        export.write_parquet(generation.coded_batches(table, rows=export.ROW_GROUP), file)
    else:
        export.write(batches(settings, generation, name), format, file)


def _source(settings: Settings, name: str) -> Policy | Table:
    """Return the policy by which a name's lists are chosen or, where nothing could change them, its table."""
    if name not in settings.placements:
        name = {table.name: each for each, table in PLACEMENTS.items()}.get(name, name)
        if name in exported() and name not in PLACEMENTS:
            return TABLES[name]
    policy = Placements(settings).policy(name)
    return policy if policy.has_rules or settings.catalogue.path else policy.table


def _with_rules(settings: Settings, generation: Generation, policy: Policy) -> Iterator[pl.DataFrame]:
    snapshot, schema = EmbeddedSnapshot(generation), next(generation.batches(policy.table)).schema
    catalogue = CatalogueFile(settings, lambda: known_ids(snapshot)).current()
    shelf = Shelf(generation.id, catalogue) if catalogue else None
    policy.check(has_catalogue=bool(shelf))
    schema = pl.Schema({**schema, **({"name": pl.String(), "category": pl.String()} if shelf else {})})
    yield pl.DataFrame(schema=schema)
    if bulk.can_apply(policy):
        yield from (
            rows.select(*schema).cast(schema) for rows in bulk.batches(generation, snapshot, policy, shelf)
        )
    else:
        yield from _list_by_list(generation, snapshot, policy, shelf, schema)


def _list_by_list(
    generation: Generation, snapshot: EmbeddedSnapshot, policy: Policy, shelf: Shelf | None, schema: pl.Schema
) -> Iterator[pl.DataFrame]:
    """Choose each list as a look-up does."""
    table = policy.table

    def rows(id: str, number: int) -> Iterator[dict[str, object]]:
        row, is_item = EmbeddedRow(snapshot, number), table.key == ITEM
        stored = row.entries(table) if table.entry else snapshot.ranking(table)
        if not stored:
            return
        length = (
            len(stored.ids) + len(policy.pinned)
            if is_item
            else max(len(stored.ids), snapshot.parameters.top_n)
        )
        choice = Choice(snapshot, policy, shelf, length=length, unwanted={id} if is_item else set())
        if not is_item:
            personal.choose(choice, row)
        else:
            choice.pin()
            choice.take(stored) if table.entry else choice.take_ranking(table, scored=True)
        for rank, each in enumerate(choice.chosen, 1):
            entry = {table.key.column: id, (table.entry or table.key).column: each.id, "rank": rank}
            yield {**choice.item(each), **entry, "cooccurrence": each.cooccurrence, "users": int(each.score)}

    keys = generation.dictionary(table.key.dictionary)
    everyone = zip(keys.ids, keys.columns["number"].data, strict=True) if table.entry else iter([("", 0)])
    while some := list(itertools.islice(everyone, BATCH_KEYS)):
        yield pl.from_dicts([row for id, number in some for row in rows(id, number)], schema=schema)


def buyers(generation: Generation, item: str, n: int) -> pl.DataFrame:
    """Return the `n` customers whose own items give this one most votes, except those it is hidden from.

    Guests are left out, since no mail reaches them, and equal scores go to the smaller id.
    """
    snapshot, table = EmbeddedSnapshot(generation), TABLES[generation.manifest.model.voting_table]
    [row] = snapshot.rows(ITEM, [normalise_id(item)])
    if not row or table not in generation.tables:
        raise Refusal(
            f"Generation {generation.id} has no item {item!r}."
            if not row
            else "Buyers need model.algorithm=item."
        )
    lists, histories = generation.lists(table), generation.lists(HISTORIES)
    vote = np.zeros(len(lists.size), np.float32)
    for voter, entries in _entries(lists.size):
        found = lists.rows(entries)
        named = found["number"] == row.number
        vote[voter[named]] = found["vote" if "vote" in found else "score"][named]
    score = np.zeros(len(histories.size))
    for user, entries in _entries(histories.size):
        found = histories.rows(entries)
        np.add.at(score, user, vote[found["number"]] * found["weight"])
        score[user[(found["number"] == row.number) & found["hidden"]]] = 0
    users = generation.dictionary(CUSTOMER.dictionary)
    is_guest = users.ids.str.contains(guests.GUEST).to_numpy()
    by_id = users.columns["number"][~is_guest]
    by_id = by_id[score[by_id] > 0]
    best = by_id[np.argsort(-score[by_id].astype(np.float32), kind="stable")[:n]]
    ids = users.text(best)
    return pl.DataFrame(
        {"user_id": ids, "rank": np.arange(1, len(best) + 1), "score": score[best].astype(np.float32)}
    )


def _entries(sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for a batch of lists at a time, the owner of each entry and the owners."""
    for some in arrays.batches(sizes, BATCH_ENTRIES):
        owners = np.arange(*some.indices(len(sizes)))
        yield np.repeat(owners, sizes[some]), owners
