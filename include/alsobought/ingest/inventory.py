"""List the logs that were taken in, withdraw one, or restore one that was withdrawn or replaced."""

import secrets
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from alsobought.backends import storage_for
from alsobought.core.errors import Refusal
from alsobought.core.home import Home, Lock
from alsobought.ingest.deliveries import Delivery, Log, parts_by_delivery, volume
from alsobought.ingest.filing import Filing
from alsobought.ingest.finding import name_of
from alsobought.ingest.ledger import Ledger
from alsobought.settings import Settings


def _open(settings: Settings) -> Ledger:
    if not Home(settings.home).ledger(settings.backend).exists():
        raise Refusal(f"No logs were ever taken into {settings.home}. Give the shop's home with --home.")
    return Ledger(settings, storage_for(settings))


def listing(settings: Settings) -> list[dict[str, Any]]:
    """Return a row for each delivery, oldest first, and then one for each log that is set aside."""
    ledger = _open(settings)
    holdings = ledger.holdings()
    parts_of, names = parts_by_delivery(holdings), {log.delivery: log.name for log in ledger.logs().values()}
    rows: list[dict[str, Any]] = [
        {
            "id": each.content,
            "log": names.get(id, each.log),
            "state": each.state,
            "first_day": min((str(part.day) for part in parts_of[id]), default=None),
            "last_day": max((str(part.day) for part in parts_of[id]), default=None),
            "events": volume(parts_of[id]),
            "only_here": volume(part for part in parts_of[id] if len(holdings[part].current) == 1),
            "reason": None,
        }
        for id, each in ledger.deliveries().items()
    ]
    blank = dict.fromkeys(("id", "log", "state", "first_day", "last_day", "events", "only_here"))
    for name, (_, reason) in ledger.set_aside().items():
        rows.append({**blank, "log": name, "state": "set aside", "reason": reason})
    return rows


def set_aside(settings: Settings) -> dict[str, str]:
    """Return the reason for each log that is set aside. This changes nothing, and needs no cluster."""
    address = f"{Home(settings.home).ledger(settings.backend).as_uri()}?mode=ro"
    # There may be no ledger yet, or one of format 1, which set nothing aside. Runs report a damaged one.
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as ledger:
        return dict(ledger.execute("SELECT log, reason FROM set_aside"))
    return {}


def withdraw(settings: Settings, chosen: Sequence[str]) -> int:
    """Keep these deliveries out of all later models. Return how many events no other delivery has."""
    ledger = _open(settings)
    with ledger.home.locked(Lock.EVENTS):
        with tempfile.TemporaryDirectory(
            dir=settings.home
        ) as scratch:  # An upgraded home may still repeat events.
            filing = Filing(ledger, logs=[], arrivals=[])
            filing.add([], scratch=Path(scratch), timezone=settings.input.timezone)
            filing.commit()
        logs, deliveries = [], []
        for text in chosen:
            if (name := name_of(text)) in ledger.set_aside():
                stamp = ledger.set_aside()[name][0].split()[
                    0
                ]  # It may be unreadable, so its content is not known.
                logs.append(log := Log(name=name, stamp=stamp, delivery=secrets.token_hex(12)))
                deliveries.append(Delivery(id=log.delivery, log=name, state="withdrawn", tally={}))
            else:
                deliveries.append(
                    replace(
                        _the_one(ledger, text, states=("stored", "replaced", "restored")),
                        state="withdrawn",
                        replaced_at=None,
                    )
                )
        ids = {each.id for each in deliveries}
        before = {part: each for part, each in ledger.holdings().items() if each != each.without(ids)}
        ledger.commit(
            logs=logs,
            deliveries=deliveries,
            holdings={part: each.without(ids) for part, each in before.items()},
        )
    return volume(part for part, each in before.items() if each.current and each.current <= ids)


def restore(settings: Settings, chosen: Sequence[str]) -> tuple[int, bool]:
    """Undo a replacement or a withdrawal. Return how many events are back, and whether others need their log again."""
    ledger = _open(settings)
    with ledger.home.locked(Lock.EVENTS):
        found = [_the_one(ledger, text, states=("withdrawn", "replaced")) for text in chosen]
        ids = {each.id for each in found}
        before = {part: each for part, each in ledger.holdings().items() if each.former & ids}
        ledger.commit(
            erased=[each.id for each in found if each.state == "withdrawn"],
            deliveries=[
                replace(each, state="stored" if each.replaced_at else "restored", replaced_at=None)
                for each in found
                if each.state == "replaced"
            ],
            holdings={part: each.restoring(ids) for part, each in before.items()},
        )
    return volume(part for part, each in before.items() if not each.current), not all(
        each.replaced_at for each in found
    )


def release_replaced(ledger: Ledger, *, before: float) -> None:
    """Give up the events that were replaced before some time. Hold the EVENTS lock."""
    old = [each for each in ledger.deliveries().values() if each.replaced_at and each.replaced_at < before]
    if ids := {each.id for each in old}:
        ledger.commit(
            deliveries=[replace(each, replaced_at=None) for each in old],
            holdings={
                part: replace(each, former=each.former - ids)
                for part, each in ledger.holdings().items()
                if each.former & ids
            },
        )


def _the_one(ledger: Ledger, text: str, *, states: Sequence[str]) -> Delivery:
    """Find a delivery by its id, or by its log if that has had no other."""
    name = name_of(text)
    latest = log.delivery if (log := ledger.logs().get(name)) else None
    found = [
        each
        for each in ledger.deliveries().values()
        if each.state in states and (text == each.content or name == each.log or latest == each.id)
    ]
    if not found:
        wanted = "stored" if "stored" in states else " or ".join(states)
        raise Refusal(f"There is no {wanted} log {text!r}. `alsobought logs` lists them.")
    if len(found) > 1:
        raise Refusal(
            f"{name} was delivered {len(found):,} times with different rows, most lately as {found[-1].content}. "
            "Give an id from `alsobought logs`."
        )
    return found[0]
