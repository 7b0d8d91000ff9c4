"""Store what waits in the journal as one delivery, which passes the same stage and checks as a log."""

import hashlib
import json
import socket
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import polars as pl

from alsobought.backends.jobs import Jobs
from alsobought.core.home import Home
from alsobought.feedback.journal import Event, Journal, Shown, days_kept, in_parts
from alsobought.ingest.clean import Intake, store
from alsobought.ingest.deliveries import FROM_API, Log
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.output import CleanOutput
from alsobought.ingest.upload import Upload
from alsobought.settings import Settings
from alsobought.settings.input import Input
from alsobought_mr import clean, logs
from alsobought_mr.events import ITEMS_SEPARATOR, LISTS, SHOWN, SIGN_IN, SIGN_INS
from alsobought_mr.parsing import times
from alsobought_mr.parsing.guests import GUEST, VISITOR
from alsobought_mr.parsing.layout import Layout
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Record, Task


def collect(settings: Settings, ledger: Ledger, *, jobs: Jobs, folder: Path) -> tuple[Intake | None, int]:
    """Return what became of the events, if anything waited, and the number of lists. None is stored twice."""
    journal, intake = Journal(Home(settings.home)), None
    events, lists = journal.waiting("events"), journal.waiting("lists")
    if events or lists:
        name = f"{FROM_API}{socket.gethostname()}/{time.strftime('%Y-%m-%dT%H:%M:%S')}/{events.stop}-{lists.stop}"
        id, zone = hashlib.sha256(name.encode()).hexdigest()[:24], settings.input.timezone
        # Nobody can mend this delivery, so it must never be set aside.
        settings = settings.model_copy(update={"input": Input(timezone=zone, max_rejected_share=1)})
        upload = Upload(logs=[Log(name=name, stamp="", delivery=id)], unread=[id])
        output = CleanOutput(upload, folder=folder, forgotten=Forgotten(settings.home))
        for record in clean.mapper(
            Task(logs.clean_params(settings.input.for_readers())), _chunks(journal, events, id=id)
        ):
            output.add(record)
        for record in _lists(journal, lists, id=id, timezone=zone):
            output.add(record)
        output.close()
        intake = store(settings, upload, output, ledger, jobs=jobs, force=True)
    journal.settle(
        events=events, lists=lists, keep_since=time.time_ns() // 1000 - days_kept(settings) * times.DAY
    )
    return intake, len(lists)


def _chunks(journal: Journal, ids: range, *, id: str) -> Iterator[Record]:
    types = dict.fromkeys(Event._fields, pl.String()) | {
        "time": pl.Int64,
        "quantity": pl.Float64,
        "price": pl.Float64,
    }
    for some in in_parts(ids):
        if len(rows := pl.DataFrame(journal.rows("events", some), types, orient="row")):
            rows = rows.select(pl.all().cast(pl.String).replace("", None))
            about = {"source": id, "line": some.start, "layout": asdict(Layout("table"))}
            yield json.dumps(about).encode(), blocks.pack(rows)


def _lists(journal: Journal, ids: range, *, id: str, timezone: str) -> Iterator[Record]:
    """A request that names both a customer and a visitor is a sign-in too."""
    types = dict.fromkeys(Shown._fields, pl.String()) | {"time": pl.Int64}
    user, visitor = pl.col("user"), pl.col("visitor")
    for some in in_parts(ids):
        rows = pl.DataFrame(journal.rows("lists", some), types, orient="row")
        both = rows.filter(user != "", visitor != "", ~user.str.contains(GUEST))
        sign_ins = both.select(
            user,
            item=VISITOR + visitor,
            behaviour=pl.lit(SIGN_IN, pl.UInt8),
            time=times.midnights(both["time"], timezone),
        )
        yield from _filed(sign_ins.unique(), kind=SIGN_INS, counter="sign_ins", id=id, timezone=timezone)
        lists = rows.select(
            pl.when(user == "", visitor != "").then(VISITOR + visitor).otherwise(user).alias("user"),
            pl.col("request").alias("item"),
            pl.lit(SHOWN, pl.UInt8).alias("behaviour"),
            "time",
            "items",
            "placement",
            "experiment",
            "arm",
        )
        yield from _filed(lists, kind=LISTS, counter=LISTS, id=id, timezone=timezone)
        listed = len(lists) + int(lists["items"].str.count_matches(ITEMS_SEPARATOR, literal=True).sum())
        yield f"tally/{id}".encode(), json.dumps({"listed": listed}).encode()


def _filed(rows: pl.DataFrame, *, kind: str, counter: str, id: str, timezone: str) -> Iterator[Record]:
    """Yield the rows of each day and their tally, as the clean stage would."""
    for day, of_day in times.by_day(rows, timezone) if len(rows) else ():
        tally = dict.fromkeys([f"{kind}:{day}", counter], len(of_day))
        yield f"tally/{id}".encode(), json.dumps(tally).encode()
        yield f"{kind}/{id}/{day}".encode(), blocks.pack(of_day, "lz4")
