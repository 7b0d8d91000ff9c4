"""Receive the clean stage's output, set the bad logs aside, and file the events of the others."""

import datetime as dt
import json
import logging
import re
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from alsobought.backends.errands import Errands
from alsobought.core.errors import RefusedLogs
from alsobought.core.home import Lock
from alsobought.ingest import logs
from alsobought.ingest.filing import Filing
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Delivery, Ledger, Part
from alsobought.ingest.rejected import rejected_file
from alsobought.ingest.separation import Piece, fingerprints, new_part_name
from alsobought.ingest.upload import Upload, refused_version
from alsobought.settings import Settings
from alsobought_mr.records import blocks, seqfile
from alsobought_mr.records.streaming import Record

log = logging.getLogger(__name__)

QUOTED = re.compile(r"""(?<!\w)['"].*['"]""")


@dataclass
class Intake:
    """What became of the logs that a run was given."""

    deliveries: list[str]
    rows: dict[str, int]
    """How many of their rows were read, kept, ignored, anonymous and rejected."""
    with_rejects: list[str]
    """The deliveries that have a file of rejected rows."""
    repeated: int = 0
    """How many of the new events were stored already."""
    corrected: int = 0
    """How many stored events were removed by corrections."""


class CleanOutput:
    """Sorts the stage's records into local files. None of them is stored until its log has been judged."""

    def __init__(self, upload: Upload, *, folder: Path, forgotten: Forgotten) -> None:
        self.folder, self.forgotten = folder, forgotten
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.names = {each.delivery: each.name for each in reversed(upload.logs)}
        self.tallies: dict[str, Counter[str]] = {id: Counter() for id in upload.unread}
        self.ends: dict[str, dict[int, list[int]]] = defaultdict(dict)
        """For each delivery, the fingerprints of each chunk's first and last event, by the chunk's line."""
        self.staged: list[Piece] = []
        """The files of events that tasks have left in the storage."""

    def add(self, record: Record) -> None:
        key, value = record
        kind, id, *rest = key.decode().split("/")
        if id not in self.tallies:  # The log was refused after some of its chunks had been uploaded.
            return
        match [kind, *rest]:
            case ["tally"]:
                self.tallies[id].update(json.loads(value))
            case ["ends", line]:
                self.ends[id][int(line)] = fingerprints(blocks.frame(value)).tolist()
            case ["events", day]:
                value, gone = self.forgotten.from_events(value)
                if gone:
                    self.tallies[id].update({"kept": -gone, f"day:{day}": -gone, "ignored": gone})
                seqfile.append(self.folder / f"{day}.{id}.seq", (b"events", value))
            case ["rejected"]:
                rows = self.forgotten.from_rejected(blocks.frame(value))
                with self.rejected_file(id).open("ab") as file:
                    rows.select(pl.lit(self.names[id]).alias("file"), pl.all()).write_ndjson(file)

    def counters(self) -> dict[str, int]:
        """Add up what became of the rows that were read."""
        total: Counter[str] = Counter()
        for tally in self.tallies.values():
            total.update({name: count for name, count in tally.items() if name.startswith(logs.COUNTERS)})
        return total

    def rejected_file(self, id: str) -> Path:
        return self.folder / f"{id}.jsonl"

    def delivery(self, id: str) -> Delivery:
        chunks = [ends for _, ends in sorted(self.ends[id].items())]
        # The ledger outlives `forget`, so it does not keep the cells that examples quote.
        tally = {re.sub(r"(?s)^(example:\w+:\d+:).*", r"\1", key): n for key, n in self.tallies[id].items()}
        ends = (chunks[0][0], chunks[-1][-1]) if chunks else ()
        return Delivery(id=id, log=self.names[id], state="stored", tally=tally, ends=ends)

    def pieces(self) -> list[Piece]:
        found = list(self.staged)
        for file in sorted(self.folder.glob("*.*.seq")):
            day, id, _ = file.name.split(".")
            if events := self.tallies[id][f"day:{day}"]:
                part = Part(dt.date.fromisoformat(day), new_part_name(), events, size=file.stat().st_size)
                found.append(Piece(part, holders=frozenset([id]), file=file))
        return found


def store(
    settings: Settings, upload: Upload, output: CleanOutput, ledger: Ledger, errands: Errands | None
) -> Intake:
    """File the good logs, even beside bad ones, since they may be overwritten before the next run."""
    refused = upload.refused | _judge(settings, upload, output, ledger)
    accepted = [each for each in upload.logs if each.name not in refused]
    with ledger.home.locked(Lock.EVENTS):
        ids = {each.delivery for each in accepted}
        filing = Filing(ledger, accepted, arrivals=[output.delivery(id) for id in upload.unread if id in ids])
        filing.add(output.pieces(), scratch=output.folder, timezone=settings.input.timezone, errands=errands)
        corrected = filing.correct(settings)
        filing.commit()
        _set_aside(settings, upload, refused, ledger)
    shutil.rmtree(output.folder)
    if refused:
        raise RefusedLogs(refused)

    deliveries = ledger.deliveries()
    given = {each.delivery: deliveries[each.delivery] for each in accepted if each.delivery in deliveries}
    rows: Counter[str] = Counter(dict.fromkeys(logs.COUNTERS, 0))
    for each in given.values():
        if each.state == "stored":
            rows.update(
                {key: n for key, n in each.tally.items() if key in rows or key.startswith("rejected_")}
            )
        else:
            log.info("%s is left out, because it was %s.", output.names[each.id], each.state)
    stored = sorted(id for id, each in given.items() if each.state == "stored")
    return Intake(
        deliveries=stored,
        rows=dict(rows),
        with_rejects=[id for id in stored if given[id].tally.get("rejected")],
        repeated=filing.repeated + sum(each.tally.get("repeated", 0) for each in filing.new.values()),
        corrected=corrected,
    )


def _judge(settings: Settings, upload: Upload, output: CleanOutput, ledger: Ledger) -> dict[str, str]:
    """Keep the rejected rows, and return the reason for each log that must be set aside."""
    tallies = {output.names[id]: tally for id, tally in output.tallies.items()}
    reasons = logs.judge(tallies, settings.input, clicks_before=ledger.has_clicks())
    for file in output.folder.glob("*.jsonl"):
        kept, name = rejected_file(settings.home, file.stem), output.names[file.stem]
        kept.parent.mkdir(exist_ok=True)
        file.replace(kept)
        if name in reasons:
            reasons[name] += f"\nThe rejected rows are in {kept}"
    # Copies of a bad log are bad too.
    return {
        each.name: reasons[first] for each in upload.logs if (first := output.names[each.delivery]) in reasons
    }


def _set_aside(settings: Settings, upload: Upload, reasons: dict[str, str], ledger: Ledger) -> None:
    """The ledger outlives `forget`, so it keeps a reason's first line without the cells that this quotes."""
    ledger.refuse(
        {
            each.name: (
                refused_version(settings, each.stamp),
                QUOTED.sub("...", reasons[each.name].partition("\n")[0]),
            )
            for each in upload.logs
            if each.name in reasons
        }
    )
