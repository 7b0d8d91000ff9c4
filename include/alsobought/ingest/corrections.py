"""Whether a new delivery corrects an earlier one. In doubt it does not, because keeping an event is the smaller harm.

A log may lack earlier events for other reasons than a correction. It may be an export of the last
seven days, a copy that was cut short, or another log that happens to overlap.
"""

import datetime as dt
import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from alsobought.backends import Storage
from alsobought.ingest.ledger import Delivery, Part, volume
from alsobought.ingest.separation import Piece
from alsobought_mr.model.histories import EVENT_COLUMNS
from alsobought_mr.records import blocks

FEW_DELETIONS, DELETED_SHARE = 3, 0.1
"""A correction may delete this many of a day's rows, or this share of them, without putting others in their place."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    old: Delivery
    new: Delivery
    shared: set[Part]
    missing: set[Part]
    added: set[Part]
    pieces: Mapping[Part, Piece]
    """This covers the days of the new delivery."""
    storage: Storage

    @property
    def mostly_the_same(self) -> bool:
        return volume(self.shared) > volume(self.missing)

    def corrected(self) -> set[Part]:
        """Return the missing parts whose events the new delivery drops on purpose."""
        days = {part.day for part in self.missing & self.pieces.keys()}
        edited_or_deleted = {day for day in days if self._were_edited(day) or self._were_deleted(day)}
        return {part for part in self.missing if part.day in edited_or_deleted}

    def doubtful(self) -> set[Part]:
        """Return the missing parts that lie within the new delivery's period, and so cannot have just rolled off."""
        if not (own := [self.pieces[part] for part in self.shared | self.added]):
            return set()
        if self.mostly_the_same and (
            not self.added or volume(self.added) == volume(self.missing) <= FEW_DELETIONS
        ):
            return self.missing
        earliest, latest = min(piece.earliest for piece in own), max(piece.latest for piece in own)
        seen = (self.pieces[part] for part in self.missing & self.pieces.keys())
        return {piece.part for piece in seen if piece.latest > earliest and piece.earliest <= latest}

    def _were_edited(self, day: dt.date) -> bool:
        """Each missing event has a new one in its place, which differs in only one of its fields."""
        missing, added = _on(day, self.missing), _on(day, self.added)
        # If an end has made way for another old row, the log is a window that has moved on, or was cut.
        ends = zip(self.old.ends, self.new.ends, strict=False)
        if volume(added) < volume(missing) or any(
            old not in self._ends and new in self._ends for old, new in ends
        ):
            return False
        unmatched, new = self._events(missing), self._events(added)
        for fields in itertools.combinations(EVENT_COLUMNS, len(EVENT_COLUMNS) - 1):
            unmatched = unmatched.join(new, on=fields, how="anti")
        return unmatched.is_empty()

    def _were_deleted(self, day: dt.date) -> bool:
        """A few rows are gone from the middle of the log, both by their place in it and by their times."""
        missing, shared = _on(day, self.missing), volume(_on(day, self.shared))
        if not shared or volume(missing) > max(FEW_DELETIONS, DELETED_SHARE * (shared + volume(missing))):
            return False
        earliest = min(self.pieces[part].earliest for part in self.shared)
        latest = max(self.pieces[part].latest for part in self.shared)
        within = all(
            earliest <= self.pieces[part].earliest and self.pieces[part].latest <= latest for part in missing
        )
        # The new delivery may have grown at an end, but must not begin or end with another old row.
        same_ends = bool(self.old.ends) and self._ends.issuperset(self.old.ends)
        return within and same_ends and self._ends.intersection(self.new.ends) <= set(self.old.ends)

    @cached_property
    def _ends(self) -> frozenset[int]:
        """Return the fingerprints of the shared events that begin or end any delivery."""
        return frozenset().union(*(self.pieces[part].ends for part in self.shared))

    def _events(self, parts: Collection[Part]) -> pl.DataFrame:
        found = (block for part in parts for block in self.pieces[part].blocks(self.storage))
        return pl.concat(blocks.frame(block).select(EVENT_COLUMNS) for block in found)


def _on(day: dt.date, parts: set[Part]) -> list[Part]:
    return [part for part in parts if part.day == day]
