"""Sort the clean stage's records of one delivery into a local file for each day and kind."""

import datetime as dt
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from alsobought_mr.events import COUNTED, EVENTS, LISTS, PURCHASES, SIGN_INS, UNDOING, part_label
from alsobought_mr.logs.forgetting import Forgetting
from alsobought_mr.model.overlaps import fingerprints, new_part_name
from alsobought_mr.records import blocks, seqfile
from alsobought_mr.records.streaming import Record

BLOCK_ROWS = 200_000
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class DayFile:
    day: dt.date
    name: str
    events: int
    size: int
    kind: str = EVENTS

    @property
    def label(self) -> bytes:
        return part_label(self.kind, self.name)


@dataclass(frozen=True)
class Sample:
    """The ids of some rows of one day."""

    day: dt.date
    users: list[str]
    items: list[str]

    @classmethod
    def of(cls, day: dt.date, found: Iterable[bytes]) -> "Sample":
        rows = next(filter(len, map(blocks.frame, found)))
        rows = rows.gather_every(-(-len(rows) // SAMPLE_ROWS))
        return cls(day, rows["user"].to_list(), rows["item"].to_list())


@dataclass
class Cleaned:
    """What the clean stage made of one delivery."""

    tally: Counter[str] = field(default_factory=Counter)
    ends: dict[int, list[int]] = field(default_factory=dict)
    """The fingerprints of each chunk's first and last event, by the chunk's line."""
    files: list[DayFile] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    met: set[str] = field(default_factory=set)
    """The guests who were seen with a forgotten customer, and are not yet forgotten themselves."""


class Sorter:
    """It writes `PART.seq` and the rejected rows, `DELIVERY.jsonl`, in the folder."""

    def __init__(self, *, log: str, folder: Path, forgotten: Forgetting) -> None:
        self.log, self.folder, self.forgotten, self.cleaned = log, folder, forgotten, Cleaned()
        self._files: dict[str, DayFile] = {}
        """The files so far, by their key in the tally."""

    def add(self, record: Record) -> None:
        (key, value), cleaned = record, self.cleaned
        match key.decode().split("/"):
            case ["tally", _]:
                cleaned.tally.update(json.loads(value))
            case ["ends", _, line]:
                cleaned.ends[int(line)] = fingerprints(blocks.frame(value)).tolist()
            case ["rejected", id]:
                rows = self.forgotten.from_rejected(blocks.frame(value))
                with (self.folder / f"{id}.jsonl").open("ab") as rejected:
                    rows.select(pl.lit(self.log).alias("file"), pl.all()).write_ndjson(rejected)
            case [kind, _, day]:
                if kind == SIGN_INS:
                    cleaned.met |= self.forgotten.guests_in(value)
                value, gone = self.forgotten.from_events(value)
                cleaned.tally[f"{kind}:{day}"] -= gone
                if gone and kind not in (SIGN_INS, LISTS):
                    cleaned.tally.update(kept=-gone, ignored=gone)
                new = DayFile(dt.date.fromisoformat(day), new_part_name(), events=0, size=0, kind=kind)
                file = self._files.setdefault(f"{kind}:{day}", new)
                seqfile.append(self._path(file), (file.label, value))

    def close(self) -> None:
        """List and sample the files, once all records have been added."""
        cleaned = self.cleaned
        for key, file in sorted(self._files.items()):
            if not (events := cleaned.tally[key]):
                continue
            if file.kind in (PURCHASES, UNDOING):
                cleaned.tally["repeated"] += (merged := self._merge_repeated_lines(file))
                events -= merged
            cleaned.files.append(replace(file, events=events, size=self._path(file).stat().st_size))
        by_size = sorted(cleaned.files, key=lambda file: file.events)
        largest = {file.day: file for file in by_size if file.kind in COUNTED}
        cleaned.samples = [
            Sample.of(day, seqfile.values_in(self._path(largest[day]))) for day in sorted(largest)
        ]

    def _path(self, file: DayFile) -> Path:
        return self.folder / f"{file.name}.seq"

    def _merge_repeated_lines(self, file: DayFile) -> int:
        """Add up the quantities of rows that are otherwise alike, and return how many rows that saves."""
        rows = pl.concat(map(blocks.frame, seqfile.values_in(self._path(file))), how="diagonal")
        if "quantity" not in rows:
            return 0
        quantity, others = pl.col("quantity"), [name for name in rows.columns if name != "quantity"]
        merged = rows.group_by(others, maintain_order=True).agg(
            pl.when(quantity.count() > 0).then(quantity.sum())
        )
        if len(merged) < len(rows):
            self._path(file).unlink()
            for some in merged.select(rows.columns).iter_slices(BLOCK_ROWS):
                seqfile.append(self._path(file), (file.label, blocks.pack(some, "lz4")))
        return len(rows) - len(merged)
