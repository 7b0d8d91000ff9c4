"""Say what a run has understood of its new logs."""

import logging
from collections import Counter

import polars as pl

from alsobought.backends import Storage
from alsobought.ingest.judgement import outcomes
from alsobought.ingest.separation import Piece
from alsobought_mr.events import COUNTED
from alsobought_mr.parsing.guests import GUEST
from alsobought_mr.records import blocks

log = logging.getLogger(__name__)

MOST_EVENTS = 1_000_000
"""Counting the different ids among more events than this would slow a run."""


def tell(tally: Counter[str], pieces: list[Piece], storage: Storage) -> None:
    pieces = [piece for piece in pieces if piece.part.kind in COUNTED]
    if not tally["read"]:
        return
    lines = [
        f"Of the {tally['read']:,} new rows:",
        *(f"{count:>11,}  {text}" for count, text in outcomes(tally)),
    ]
    if days := [piece.part.day for piece in pieces]:
        lines.append(f"They hold {_counts(pieces, storage)}, from {min(days)} to {max(days)}.")
    log.info("\n".join(lines))


def _counts(pieces: list[Piece], storage: Storage) -> str:
    counts = {"event": sum(piece.part.events for piece in pieces)}
    if counts["event"] <= MOST_EVENTS and all(piece.file for piece in pieces):
        events = pl.concat(
            (blocks.frame(block) for each in pieces for block in each.blocks(storage)), how="diagonal"
        )
        are_guests = events["user"].unique().str.contains(GUEST)
        counts |= {
            "order": events["order"].drop_nulls().n_unique() if "order" in events else 0,
            "customer": int((~are_guests).sum()),
            "guest": int(are_guests.sum()),
            "item": events["item"].n_unique(),
        }
    return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count)
