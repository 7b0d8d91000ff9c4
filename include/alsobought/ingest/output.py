"""Sort the clean stage's records into local files. None of them is stored until its log has been judged."""

import datetime as dt
import json
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from alsobought.backends.local.disk import Disk
from alsobought.ingest import logs
from alsobought.ingest.deliveries import Delivery, Holders, Part
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.separation import Piece
from alsobought.ingest.swapped import Sample, sample_of
from alsobought.ingest.upload import Upload
from alsobought_mr.events import COUNTED, LISTS, PURCHASES, SIGN_INS, UNDOING
from alsobought_mr.model.overlaps import fingerprints, new_part_name
from alsobought_mr.records import blocks, seqfile
from alsobought_mr.records.streaming import Record

BLOCK_ROWS = 200_000


@dataclass
class Reading:
    """What the clean stage made of one delivery."""

    tally: Counter[str] = field(default_factory=Counter)
    ends: dict[int, list[int]] = field(default_factory=dict)
    """The fingerprints of each chunk's first and last event, by the chunk's line."""
    pieces: list[Piece] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    met: set[str] = field(default_factory=set)
    """The guests who were seen with a forgotten customer, and are not yet forgotten themselves."""


class CleanOutput:
    def __init__(self, upload: Upload, *, folder: Path, forgotten: Forgotten) -> None:
        self.folder, self.forgotten = folder, forgotten
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.names = {each.delivery: each.name for each in reversed(upload.logs)}
        self.readings = {id: Reading() for id in upload.unread}
        self._parts: dict[str, dict[str, Part]] = defaultdict(dict)
        """Each delivery's files so far, by their key in its tally."""

    def add(self, record: Record) -> None:
        key, value = record
        kind, id, *rest = key.decode().split("/")
        if not (reading := self.readings.get(id)):  # The log was refused after some chunks had been uploaded.
            return
        match [kind, *rest]:
            case ["tally"]:
                reading.tally.update(json.loads(value))
            case ["ends", line]:
                reading.ends[int(line)] = fingerprints(blocks.frame(value)).tolist()
            case ["rejected"]:
                rows = self.forgotten.from_rejected(blocks.frame(value))
                with self.rejected_file(id).open("ab") as file:
                    rows.select(pl.lit(self.names[id]).alias("file"), pl.all()).write_ndjson(file)
            case [kind, day]:
                if kind == SIGN_INS:
                    reading.met |= self.forgotten.guests_in(value)
                value, gone = self.forgotten.from_events(value)
                reading.tally[f"{kind}:{day}"] -= gone
                if gone and kind not in (SIGN_INS, LISTS):
                    reading.tally.update(kept=-gone, ignored=gone)
                new = Part(dt.date.fromisoformat(day), new_part_name(), events=0, size=0, kind=kind)
                part = self._parts[id].setdefault(f"{kind}:{day}", new)
                seqfile.append(self.folder / f"{part.name}.seq", (part.label, value))

    def close(self) -> None:
        """Make pieces of the files, once all records have been added."""
        for id, parts in self._parts.items():
            reading = self.readings[id]
            for key, part in sorted(parts.items()):
                if not (events := reading.tally[key]):
                    continue
                piece = Piece(part, Holders(frozenset([id])), file=(file := self.folder / f"{part.name}.seq"))
                if part.kind in (PURCHASES, UNDOING):
                    reading.tally["repeated"] += (merged := _merge_repeated_lines(piece, file))
                    events -= merged
                reading.pieces.append(
                    replace(piece, part=replace(part, events=events, size=file.stat().st_size))
                )
            largest = {
                each.part.day: each
                for each in sorted(reading.pieces, key=lambda each: each.part.events)
                if each.part.kind in COUNTED
            }
            reading.samples = [sample_of(largest[day], Disk(self.folder)) for day in sorted(largest)]

    def counters(self) -> dict[str, int]:
        """Add up what became of the rows that were read."""
        total: Counter[str] = Counter()
        for each in self.readings.values():
            total.update(
                {name: count for name, count in each.tally.items() if name.startswith(logs.COUNTERS)}
            )
        return total

    def rejected_file(self, id: str) -> Path:
        return self.folder / f"{id}.jsonl"

    def delivery(self, id: str) -> Delivery:
        chunks = [ends for _, ends in sorted(self.readings[id].ends.items())]
        # The ledger outlives `forget`, and keys with a colon may quote a cell.
        tally = {key: count for key, count in self.readings[id].tally.items() if ":" not in key}
        ends = (chunks[0][0], chunks[-1][-1]) if chunks else ()
        return Delivery(id=id, log=self.names[id], state="stored", tally=tally, ends=ends)


def _merge_repeated_lines(piece: Piece, file: Path) -> int:
    """Add up the quantities of rows that are otherwise alike, and return how many rows that saves."""
    rows = pl.concat(map(blocks.frame, piece.blocks(Disk(file.parent))), how="diagonal")
    if "quantity" not in rows:
        return 0
    quantity, others = pl.col("quantity"), [name for name in rows.columns if name != "quantity"]
    merged = rows.group_by(others, maintain_order=True).agg(
        pl.when(quantity.count() > 0).then(quantity.sum())
    )
    if len(merged) < len(rows):
        file.unlink()
        for some in merged.select(rows.columns).iter_slices(BLOCK_ROWS):
            seqfile.append(file, (piece.part.label, blocks.pack(some, "lz4")))
    return len(rows) - len(merged)
