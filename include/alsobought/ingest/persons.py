"""Find what the ledgers hold of some people."""

from collections.abc import Iterator, Sequence

import polars as pl

from alsobought.backends import storage_for
from alsobought.core.errors import Refusal
from alsobought.core.home import Home
from alsobought.ingest.deliveries import Part
from alsobought.ingest.erasure import blocks_of
from alsobought.ingest.ledger import Ledger
from alsobought.settings import Settings
from alsobought_mr.events import PURCHASES, SIGN_INS, UNDOING
from alsobought_mr.model.people import guest_ids, guest_orders, order_rows
from alsobought_mr.parsing.guests import spellings
from alsobought_mr.people import lines_of, owners
from alsobought_mr.records import blocks


def stored_ids(users: Sequence[str]) -> list[str]:
    ids = [stored for user in users for stored in spellings(user)]
    if not all(ids):
        raise Refusal("A user id is empty.")
    return ids


def ledgers(settings: Settings) -> dict[str, Ledger]:
    """Open the ledger of each back end that has taken logs into the home."""
    backends = [name for name in ("local", "hadoop") if Home(settings.home).ledger(name).exists()]
    if not backends and Home(settings.home).journal.exists():
        backends = [settings.backend]
    if not backends:
        raise Refusal(f"No logs were ever taken into {settings.home}. Give the shop's home with --home.")
    used = {name: settings.model_copy(update={"backend": name}) for name in backends}
    return {name: Ledger(each, storage_for(each)) for name, each in used.items()}


def rows_of(ledger: Ledger, parts: Sequence[Part]) -> Iterator[pl.DataFrame]:
    return (blocks.frame(block) for part in parts for block in blocks_of(ledger, part))


def guests_of(ledger: Ledger, users: Sequence[str]) -> set[str]:
    """Return every visitor and session that was seen with one of these customers."""
    sign_ins = rows_of(ledger, [part for part in ledger.kept_parts() if part.kind == SIGN_INS])
    return {guest for rows in sign_ins for guest in rows.filter(pl.col("user").is_in(users))["item"]}


def guest_rows_of(ledger: Ledger, users: Sequence[str], *, timezone: str) -> dict[str, str]:
    """Return the rows of these users' orders that are stored under a guest: that guest, by their `order_rows`."""
    parts = [part for part in ledger.kept_parts() if part.kind in (PURCHASES, UNDOING)]

    def with_orders() -> Iterator[pl.DataFrame]:
        return (rows.drop_nulls("order") for rows in rows_of(ledger, parts) if "order" in rows)

    orders = {order for rows in with_orders() for order in rows.filter(guest_ids(rows).is_in(users))["order"]}
    if not orders:
        return {}
    rows = pl.concat((each.filter(pl.col("order").is_in(orders)) for each in with_orders()), how="diagonal")
    owns = pl.col("person").is_in(rows.filter(guest_ids(rows).is_in(users))["user"].implode())
    links = owners(lines_of(rows, timezone=timezone)).filter(owns)
    theirs = rows.filter(guest_orders(rows, timezone=timezone).is_in(links["guest"].implode()))
    return dict(zip(order_rows(theirs), theirs["user"], strict=True))
