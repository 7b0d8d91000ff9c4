"""The clean stage's output for all new deliveries. None of it is stored until its log has been judged."""

import shutil
from collections import Counter
from pathlib import Path

from alsobought.ingest.deliveries import Delivery, Holders, Part
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.separation import Piece
from alsobought.ingest.upload import Upload
from alsobought_mr.clean import COUNTERS
from alsobought_mr.logs.sorting import Sorter
from alsobought_mr.records.streaming import Record


class CleanOutput:
    def __init__(self, upload: Upload, *, folder: Path, forgotten: Forgotten) -> None:
        self.folder, self.forgotten = folder, forgotten
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.names = {each.delivery: each.name for each in reversed(upload.logs)}
        self._sorters = {
            id: Sorter(log=self.names[id], folder=folder, forgotten=forgotten) for id in upload.unread
        }
        self.readings = {id: sorter.cleaned for id, sorter in self._sorters.items()}
        self.staged: dict[str, str] = {}
        """For a delivery that a task has sorted, the folder in the storage that has its files."""

    def add(self, record: Record) -> None:
        # A log may have been refused after some of its chunks were uploaded.
        if sorter := self._sorters.get(record[0].decode().split("/")[1]):
            sorter.add(record)

    def close(self) -> None:
        for sorter in self._sorters.values():
            sorter.close()

    def pieces(self, id: str) -> list[Piece]:
        local = [
            Piece(Part(**vars(each)), Holders(frozenset([id])), file=self.folder / f"{each.name}.seq")
            for each in self.readings[id].files
        ]
        return [each.staged_in(self.staged[id]) for each in local] if id in self.staged else local

    def counters(self) -> dict[str, int]:
        """Add up what became of the rows that were read."""
        total: Counter[str] = Counter()
        for each in self.readings.values():
            total.update({name: count for name, count in each.tally.items() if name.startswith(COUNTERS)})
        return total

    def delivery(self, id: str) -> Delivery:
        chunks = [ends for _, ends in sorted(self.readings[id].ends.items())]
        # The ledger outlives `forget`, and keys with a colon may quote a cell.
        tally = {key: count for key, count in self.readings[id].tally.items() if ":" not in key}
        ends = (chunks[0][0], chunks[-1][-1]) if chunks else ()
        return Delivery(id=id, log=self.names[id], state="stored", tally=tally, ends=ends)
