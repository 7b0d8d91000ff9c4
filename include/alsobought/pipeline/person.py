"""Gather everything that is stored about one person, as a request for access asks."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from alsobought.generations.tables import CUSTOMER, TABLES
from alsobought.ingest import persons
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import read_rejected, rejected_files
from alsobought.settings import Settings
from alsobought.stores import store_for
from alsobought.stores.reading import Unavailable
from alsobought_mr.events import FIELDS, NAMES, SIGN_INS
from alsobought_mr.model.people import guest_ids, order_rows


def person(settings: Settings, user: str) -> dict[str, Any]:
    """Return what `alsobought person --json` prints. A shared browser's events may be another's, and are left out."""
    ids, ledgers = persons.stored_ids([user]), persons.ledgers(settings).values()
    seen = {guest for each in ledgers for guest in persons.guests_of(each, ids)}
    joined = sorted({guest for each in ledgers for guest in _joined(each, ids, guests=seen)})
    events = [
        event for each in ledgers for event in _events(each, [*ids, *joined], zone=settings.input.timezone)
    ]
    rejected = (
        read_rejected(file).filter(pl.col("user").is_in([*ids, *joined]))
        for file in rejected_files(settings.home)
    )
    return {
        "user": ids[0],
        "visitors": joined,
        "shared_visitors": sorted(seen.difference(joined)),
        "events": sorted(events, key=lambda event: (event["time"], event["item_id"], event["behaviour"])),
        "rejected_rows": [row for rows in rejected for row in rows.drop("user").to_dicts()],
        **_lists(settings, ids),
    }


def _joined(ledger: Ledger, ids: Sequence[str], *, guests: set[str]) -> set[str]:
    """Return those of the guests who were seen with this customer, and with no other."""
    own, shared = set[str](), set[str]()
    for rows in persons.rows_of(ledger, ledger.parts(kinds=[SIGN_INS]) if guests else []):
        for customer, guest in rows.filter(pl.col("item").is_in(guests)).select("user", "item").rows():
            (own if customer in ids else shared).add(guest)
    return own - shared


def _events(ledger: Ledger, ids: Sequence[str], *, zone: str) -> list[dict[str, Any]]:
    """Return the raw rows, with those that were replaced and can still be restored."""
    found, as_guest = [], list(persons.guest_rows_of(ledger, ids, timezone=zone))
    for part, holders in ledger.holdings().items():
        for rows in persons.rows_of(ledger, [part] if part.kind != SIGN_INS else []):
            is_own = pl.col("user").is_in(ids) | guest_ids(rows).is_in(ids) | order_rows(rows).is_in(as_guest)
            own = rows.filter(is_own).with_columns(
                pl.col("behaviour").replace_strict(dict(enumerate(NAMES)), return_dtype=pl.String),
                pl.col("time")
                .cast(pl.Datetime("us", "UTC"))
                .dt.convert_time_zone(zone)
                .dt.to_string("%FT%T%.f%:z"),
            )
            for row in own.to_dicts():
                fields = {"item_id" if name == "item" else name: row.get(name) for name in FIELDS}
                found.append(fields | {"replaced": not holders.current})
    return found


def _lists(settings: Settings, ids: Sequence[str]) -> dict[str, Any]:
    """Return their rows of the live generation, by table."""
    with suppress(Unavailable):
        snapshot = store_for(settings).snapshot()
        tables = [table for table in TABLES.values() if table.key == CUSTOMER]
        found = {
            table.name: row.entries(table) for row in snapshot.rows(CUSTOMER, ids) if row for table in tables
        }
        return {
            "generation": snapshot.id,
            "lists": {name: list(each.ids) for name, each in found.items() if each},
        }
    return {"generation": None, "lists": {}}
