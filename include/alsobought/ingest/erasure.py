"""Remove forgotten people from the stored events and the rejected rows. Hold the EVENTS lock."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import polars as pl

from alsobought.backends import records_in
from alsobought.core.files import replacing
from alsobought.ingest.deliveries import Part
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import read_rejected, rejected_files
from alsobought_mr.events import COUNTED, LISTS, UNDOING
from alsobought_mr.records import blocks, seqfile


def blocks_of(ledger: Ledger, part: Part) -> Iterator[bytes]:
    try:
        yield from (value for _, value in records_in(ledger.storage, [part.path]))
    except (EOFError, FileNotFoundError) as error:
        raise ledger.damaged(part.entry(ledger.storage).path) from error


def from_events(
    ledger: Ledger,
    forgotten: Forgotten,
    *,
    kinds: Collection[str] = (*COUNTED, UNDOING),
    each_block: Callable[[pl.Series], None] = lambda users: None,
) -> int:
    """Return how many rows went. `each_block` is shown the users who stay."""
    rewritten, removed = ledger.home.path / "forgetting.seq", 0
    for part in (part for part in ledger.kept_parts() if part.kind in kinds):
        rewritten.unlink(missing_ok=True)
        events, is_changed = 0, False
        for block in blocks_of(ledger, part):
            kept, _ = forgotten.from_events(block)
            each_block(users := blocks.frame(kept)["user"])
            events, is_changed = events + len(users), is_changed or kept is not block
            seqfile.append(rewritten, (part.label, kept))
        size = rewritten.stat().st_size
        if is_changed:
            ledger.storage.put(rewritten, part.path)
        if (events, size) != (part.events, part.size):
            ledger.note([replace(part, events=events, size=size)])
            removed += part.events - events
    rewritten.unlink(missing_ok=True)
    return removed


def from_rejected(forgotten: Forgotten) -> int:
    """Return how many rows went. A file keeps its time, by which it expires."""
    removed = 0
    for file in rejected_files(forgotten.home.path):
        rows, read_at = read_rejected(file), file.stat().st_mtime
        if len(others := forgotten.from_rejected(rows)) < len(rows):
            with replacing(file) as rewritten:
                rewritten.write(others.write_ndjson().encode())
            os.utime(file, (read_at, read_at))
            removed += len(rows) - len(others)
    return removed


def finish(ledger: Ledger) -> None:
    """Erase whoever is forgotten but still stored, as a visitor is who has just been seen with a forgotten customer."""
    if (forgotten := Forgotten(ledger.home.path)).unerased:
        from_events(ledger, forgotten, kinds=(*COUNTED, UNDOING, LISTS))
        from_rejected(forgotten)
        forgotten.mark_erased()
