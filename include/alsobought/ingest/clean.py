"""Run the clean stage over the uploaded logs, judge the outcome, and file the events by day."""

import datetime as dt
import json
import logging
import re
import shutil
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from alsobought.backends import Job, Outcome, output_of
from alsobought.core.errors import Refusal
from alsobought.core.home import locked
from alsobought.ingest import logs
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Part
from alsobought.ingest.rejected import rejected_file
from alsobought.pipeline.run import Run
from alsobought_mr.records import blocks, seqfile
from alsobought_mr.records.streaming import Record

log = logging.getLogger(__name__)

WRITERS = 8
"""A small file's way into HDFS is mostly waiting."""


class Sorter:
    """Sorts the stage's output into local files, which become part of the store only if all is well."""

    def __init__(self, run: Run) -> None:
        self.folder = run.work / "cleaned"
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.names = {each.source: each.name for each in reversed(run.state.given)}
        self.forgotten = Forgotten(run.settings.home)
        self.tallies: dict[str, Counter[str]] = defaultdict(Counter, {s: Counter() for s in run.state.fresh})

    def __call__(self, record: Record) -> None:
        key, value = record
        match key.decode().split("/"):
            case ["tally", source]:
                self.tallies[source].update(json.loads(value))
            case ["events", source, day]:
                value, gone = self.forgotten.from_events(value)
                if gone:
                    self.tallies[source].update({"kept": -gone, f"day:{day}": -gone, "ignored": gone})
                seqfile.append(self.folder / f"{day}.{source}.seq", (b"events", value))
            case ["rejected", source]:
                rows = self.forgotten.from_rejected(blocks.frame(value))
                with (self.folder / f"{source}.jsonl").open("ab") as file:
                    rows.select(pl.lit(self.names[source]).alias("file"), pl.all()).write_ndjson(file)

    def parts(self) -> list[Part]:
        found = []
        for file in sorted(self.folder.glob("*.seq")):
            day, source, _ = file.name.split(".")
            if events := self.tallies[source][f"day:{day}"]:
                found.append(Part(dt.date.fromisoformat(day), source, events, file.stat().st_size))
        return found


def clean(run: Run) -> Outcome:
    sorter, outcome = Sorter(run), Outcome({})
    if inputs := output_of(run.storage, run.scratch("upload")):
        params = logs.clean_params(run.settings.input)
        outcome = run.runner.run(
            Job("clean", "clean", inputs, run.scratch("clean"), run.work, params, sink=sorter)
        )
    _judge(run, sorter)
    _file(run, sorter)

    tallies = run.ledger.tallies(each.source for each in run.state.given)
    total: Counter[str] = Counter(dict.fromkeys(logs.COUNTERS, 0))
    for tally in tallies.values():
        total.update({name: n for name, n in tally.items() if name in total or name.startswith("rejected_")})
    run.state.counters = dict(total)
    run.state.rejected = sorted(source for source, tally in tallies.items() if tally.get("rejected"))
    return replace(outcome, counters={**outcome.counters, **total})


def _judge(run: Run, sorter: Sorter) -> None:
    kept_aside = []
    for file in sorted(sorter.folder.glob("*.jsonl")):
        kept_aside.append(rejected_file(run.settings.home, file.stem))
        kept_aside[-1].parent.mkdir(exist_ok=True)
        file.replace(kept_aside[-1])
    try:
        tallies = {sorter.names[source]: tally for source, tally in sorter.tallies.items()}
        logs.verdict(tallies, run.settings.input, run.ledger.has_clicks())
    except Refusal as refusal:
        where = kept_aside and (kept_aside[0] if len(kept_aside) == 1 else kept_aside[0].parent)
        raise Refusal(f"{refusal}\nThe rejected rows are in {where}" if where else str(refusal)) from None


def _file(run: Run, sorter: Sorter) -> None:
    with locked(run.settings.home, "events"):
        # Another run may have filed the same content meanwhile, and a third may be reading it.
        filed = run.ledger.tallies(sorter.tallies)
        parts = [part for part in sorter.parts() if part.source not in filed]
        run.ledger.note(parts)
        with ThreadPoolExecutor(WRITERS) as pool:
            files = (sorter.folder / f"{part.day}.{part.source}.seq" for part in parts)
            list(pool.map(run.storage.put, files, (part.path for part in parts)))
        counting = {each.source for each in run.ledger.logs().values()} | set(sorter.tallies)
        if replaced := [each.name for each in run.state.given if each.source not in counting]:
            raise Refusal(f"Another run took in a newer {replaced[0]} meanwhile. Start this run again.")
        new = {source: _impersonal(tally) for source, tally in sorter.tallies.items() if source not in filed}
        before = {part.day for part in run.ledger.parts()}
        run.ledger.commit(run.state.given, new)
        if lost := sorted(before - {part.day for part in run.ledger.parts()}):
            log.warning(
                "A changed log replaced its earlier rows, which leaves no events on %d days from %s to %s. "
                "If it is a new log under an old name, give the earlier one again under a name of its own.",
                len(lost),
                lost[0],
                lost[-1],
            )
    shutil.rmtree(sorter.folder)


def _impersonal(tally: Counter[str]) -> dict[str, int]:
    """The ledger outlives `forget`, so it does not keep the cells that examples quote, which may hold an id."""
    return {re.sub(r"(?s)^(example:\w+:\d+:).*", r"\1", key): count for key, count in tally.items()}
