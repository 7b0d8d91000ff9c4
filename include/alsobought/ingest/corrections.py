"""Whether a new delivery corrects an earlier one. In doubt it does not, because keeping an event is the smaller harm.

A log may lack earlier events for other reasons than a correction. It may be an export of the last
seven days, a copy that was cut short, or another log that happens to overlap.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from alsobought.ingest.ledger import Delivery, Part, volume, volume_by_day
from alsobought.ingest.separation import Piece


@dataclass(frozen=True)
class Comparison:
    old: Delivery
    new: Delivery
    old_parts: set[Part]
    new_parts: set[Part]

    @property
    def shared(self) -> set[Part]:
        return self.old_parts & self.new_parts

    @property
    def missing(self) -> set[Part]:
        return self.old_parts - self.new_parts

    @property
    def mostly_the_same(self) -> bool:
        return volume(self.shared) > volume(self.missing)

    def corrected(self, pieces: Mapping[Part, Piece]) -> set[Part]:
        """Return the missing parts that the new delivery drops on purpose. `pieces` covers its days."""
        if not self.mostly_the_same or self._starts_or_stops_midway(pieces):
            return set()
        if volume_by_day(self.old_parts) == volume_by_day(self.new_parts):
            return self.missing  # Rows were edited in place.

        # Otherwise it speaks only for the days that it mostly repeats, and for the period that it covers.
        shared, missing = volume_by_day(self.shared), volume_by_day(self.missing)
        earliest = min(pieces[part].earliest for part in self.shared)
        latest = max(pieces[part].latest for part in self.new_parts)
        candidates = {part for part in self.missing if shared[part.day] > missing[part.day]}
        partly_covered = {
            part.day
            for part in candidates
            if pieces[part].earliest < earliest or pieces[part].latest > latest
        }
        return {part for part in candidates if part.day not in partly_covered}

    def _starts_or_stops_midway(self, pieces: Mapping[Part, Piece]) -> bool:
        """The old delivery's first or last row is gone, and the new one has another old row in its place."""
        in_both = frozenset().union(*(pieces[part].ends for part in self.shared))
        ends = zip(self.old.ends, self.new.ends, strict=False)
        return any(old not in in_both and new in in_both for old, new in ends)
