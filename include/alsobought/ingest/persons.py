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
from alsobought_mr.events import SIGN_INS
from alsobought_mr.parsing.guests import spellings
from alsobought_mr.records import blocks


def stored_ids(users: Sequence[str]) -> list[str]:
    ids = [stored for user in users for stored in spellings(user)]
    if not all(ids):
        raise Refusal("A user id is empty.")
    return ids


def ledgers(settings: Settings) -> dict[str, Ledger]:
    """Open the ledger of each back end that has taken logs into the home."""
    backends = [name for name in ("local", "hadoop") if Home(settings.home).ledger(name).exists()]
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
