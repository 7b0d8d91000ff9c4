"""Whole tables for mail campaigns and SQL, with the rules of the site, and the likeliest buyers of an item."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from alsobought.core import days
from alsobought.core.errors import Refusal
from alsobought.generations import export
from alsobought.generations.generation import Generation
from alsobought.generations.tables import CUSTOMER, HISTORIES, ITEM, PLACEMENTS, TABLES, Table, exported
from alsobought.serving.exports import Export
from alsobought.serving.index import ItemIndex
from alsobought.serving.policy import Requested, built_in, policy_of
from alsobought.serving.reloading import Config, Reloader, known_ids
from alsobought.settings import Settings
from alsobought.stores.customers import fetch_customers
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought_mr.parsing import guests
from alsobought_mr.parsing.text import normalise_id
from alsobought_mr.records import arrays

BATCH_ENTRIES = 5_000_000


def table_of(settings: Settings, name: str) -> Table:
    """Return the table behind the name of a placement or a table."""
    return (
        PLACEMENTS[built_in(settings, placement)]
        if (placement := _placement(settings, name))
        else TABLES[name]
    )


def batches(
    settings: Settings, generation: Generation, name: str, *, with_guests: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield the rows of a placement or a table. Its lists follow the rules, but best-sellers do not fill them."""
    table = _fetched(settings, generation, name)
    found = (
        _with_rules(settings, generation, name) if _has_rules(settings, name) else generation.batches(table)
    )
    if with_guests or not _has_guests(generation, table):
        return found
    return (rows.filter(~pl.col(CUSTOMER.column).str.contains(guests.GUEST)) for rows in found)


def write(
    settings: Settings,
    generation: Generation,
    name: str,
    *,
    format: str,
    file: IO[bytes],
    with_guests: bool = False,
) -> None:
    table = _fetched(settings, generation, name)
    if (
        format == "parquet"
        and not _has_rules(settings, name)
        and (with_guests or not _has_guests(generation, table))
    ):
        export.write_parquet(generation.coded_batches(table, rows=export.ROW_GROUP), file)
    else:
        export.write(batches(settings, generation, name, with_guests=with_guests), format, file)


def _placement(settings: Settings, name: str) -> str | None:
    """Return the placement that a name stands for, unless it is a table that none shows."""
    if name not in settings.placements:
        name = {table.name: each for each, table in PLACEMENTS.items()}.get(name, name)
        if name in exported() and name not in PLACEMENTS:
            return None
    return name


def _fetched(settings: Settings, generation: Generation, name: str) -> Table:
    if (table := table_of(settings, name)).key == CUSTOMER:
        fetch_customers(settings, generation)
    return table


def _has_guests(generation: Generation, table: Table) -> bool:
    return (
        table.key == CUSTOMER
        and generation.dictionary(CUSTOMER.dictionary).ids.str.contains(guests.GUEST).any()
    )


def _has_rules(settings: Settings, name: str) -> bool:
    if not (placement := _placement(settings, name)):
        return False
    policy = policy_of(settings, placement, Requested(), today=days.today(settings.input.timezone))
    return policy.has_rules or bool(settings.catalogue.path)


def _config(settings: Settings, snapshot: EmbeddedSnapshot) -> Config:
    return Reloader(settings, lambda: known_ids(snapshot)).current()


def _with_rules(settings: Settings, generation: Generation, name: str) -> Iterator[pl.DataFrame]:
    snapshot, schema = EmbeddedSnapshot(generation), next(generation.batches(table_of(settings, name))).schema
    rules = _config(settings, snapshot).rules(snapshot, _placement(settings, name) or name)
    labels = {"name": pl.String(), "category": pl.String()} if rules.index.catalogue else {}
    yield pl.DataFrame(schema=(schema := pl.Schema({**schema, **labels})))
    yield from (rows.select(*schema).cast(schema) for rows in Export(generation, snapshot, rules).batches())


def buyers(settings: Settings, generation: Generation, item: str, n: int) -> pl.DataFrame:
    """Return the `n` customers whose own votes score this item highest, except those it is hidden from.

    Guests are left out, since no mail reaches them, and equal scores go to the smaller id.
    """
    snapshot, table = EmbeddedSnapshot(generation), TABLES[generation.manifest.model.voting_table]
    index = ItemIndex(snapshot, _config(settings, snapshot).catalogue)
    [row] = snapshot.rows(ITEM, [index.model_id(normalise_id(item))])
    if not row or table not in generation.tables:
        raise Refusal(
            f"Generation {generation.id} has no item {item!r}."
            if not row
            else "Buyers need model.algorithm=item."
        )
    lists, histories = generation.lists(table), generation.lists(HISTORIES)
    vote, total = np.zeros((2, len(lists.size)))
    for voter, entries in _entries(lists.size):
        found = lists.rows(entries)
        named = found["number"] == row.number
        votes = found["vote" if "vote" in found else "score"].astype(np.float64)
        vote[voter[named]] = votes[named]
        np.add.at(total, voter, votes)
    score, cast = np.zeros((2, len(histories.size)))
    for user, entries in _entries(histories.size):
        found = histories.rows(entries)
        np.add.at(score, user, vote[found["number"]] * found["weight"])
        np.add.at(cast, user, total[found["number"]] * found["weight"])
        score[user[(found["number"] == row.number) & found["hidden"]]] = 0
    if generation.manifest.model.scores_shares:
        score[score > 0] /= cast[score > 0]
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
