"""Gather everything that is stored about one person, as a request for access asks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from alsobought.feedback.journal import Event, Journal, Shown
from alsobought.generations.tables import CUSTOMER, TABLES
from alsobought.ingest import persons
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import read_rejected, rejected_files
from alsobought.settings import Settings
from alsobought.stores import gathered, store_for
from alsobought.stores.reading import Unavailable
from alsobought_mr.events import FIELDS, ITEMS_SEPARATOR, NAMES, SIGN_INS
from alsobought_mr.model.people import guest_ids, order_rows


def person(settings: Settings, user: str) -> dict[str, Any]:
    """Return what `alsobought person --json` prints. A shared browser's events may be another's, and are left out."""
    ids, ledgers = persons.stored_ids([user]), persons.ledgers(settings)
    seen = {guest for each in ledgers.values() for guest in persons.guests_of(each, ids)}
    journal, zone = (
        gathered(settings.model_copy(update={"backend": list(ledgers)[-1]})),
        settings.input.timezone,
    )
    pairs = journal.sign_ins() if journal else set()
    seen |= {guest for customer, guest in pairs if customer in ids}
    pairs |= {pair for each in ledgers.values() for pair in _sign_ins(each, guests=seen)}
    joined = sorted(
        {guest for customer, guest in pairs if customer in ids}
        - {guest for customer, guest in pairs if customer not in ids}
    )
    found = [rows for each in ledgers.values() for rows in _stored(each, [*ids, *joined], zone=zone)]
    found += _waiting(journal, {*ids, *joined}) if journal else []
    readable = [row for rows in found for row in _readable(rows, zone=zone)]
    events = [
        {"item_id" if name == "item" else name: row.get(name) for name in (*FIELDS, "replaced")}
        for row in readable
        if "items" not in row
    ]
    shown = [
        {
            "request": row["item"],
            "time": row["time"],
            "placement": row["placement"],
            "items": list(filter(None, row["items"].split(ITEMS_SEPARATOR))),
        }
        for row in readable
        if "items" in row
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
        "shown": sorted(shown, key=lambda each: each["time"]),
        "rejected_rows": [row for rows in rejected for row in rows.drop("user").to_dicts()],
        **_lists(settings, ids),
    }


def _sign_ins(ledger: Ledger, *, guests: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each customer who was seen with one of the guests, and that guest."""
    for rows in persons.rows_of(ledger, ledger.parts(kinds=[SIGN_INS]) if guests else []):
        yield from rows.filter(pl.col("item").is_in(guests)).select("user", "item").rows()


def _stored(ledger: Ledger, ids: Sequence[str], *, zone: str) -> Iterator[pl.DataFrame]:
    """Yield the raw rows, with those that were replaced and can still be restored."""
    as_guest = list(persons.guest_rows_of(ledger, ids, timezone=zone))
    for part, holders in ledger.holdings().items():
        for rows in persons.rows_of(ledger, [part] if part.kind != SIGN_INS else []):
            is_own = pl.col("user").is_in(ids) | guest_ids(rows).is_in(ids) | order_rows(rows).is_in(as_guest)
            name = pl.col("behaviour").replace_strict(dict(enumerate(NAMES)), return_dtype=pl.String)
            yield rows.filter(is_own).with_columns(name, replaced=not holders.current)


def _waiting(journal: Journal, ids: set[str]) -> Iterator[pl.DataFrame]:
    """Yield the rows that the API has collected and recorded since the last run."""
    if events := journal.of_people("events", ids):
        rows = pl.DataFrame(events, Event._fields, orient="row", infer_schema_length=None)
        yield rows.with_columns(pl.col(pl.String).replace("", None), replaced=False)
    if lists := journal.of_people("lists", ids):
        yield pl.DataFrame(lists, Shown._fields, orient="row").rename({"request": "item"})


def _readable(rows: pl.DataFrame, *, zone: str) -> list[dict[str, Any]]:
    time = pl.col("time").cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return rows.with_columns(time.dt.to_string("%FT%T%.f%:z")).to_dicts()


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
