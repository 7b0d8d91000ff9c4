"""Add new deliveries to the stored events. Each event is stored once, and only a correction removes any."""

import datetime as dt
import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from alsobought.backends.errands import Errands
from alsobought.ingest.corrections import Comparison
from alsobought.ingest.finding import find
from alsobought.ingest.ledger import Delivery, Ledger, Log, Part, parts_by_delivery, volume
from alsobought.ingest.separation import Piece, by_day, separate_days
from alsobought.ingest.upload import stamp_of
from alsobought.settings import Settings

log = logging.getLogger(__name__)

WRITERS = 8
"""A small file's way into HDFS is mostly waiting."""


class Filing:
    """One change to the ledger, made under the EVENTS lock. Nothing counts until `commit`."""

    def __init__(self, ledger: Ledger, logs: Sequence[Log], arrivals: Sequence[Delivery]) -> None:
        self.ledger, self.logs, self.known_logs = ledger, logs, ledger.logs()
        self.known = ledger.deliveries()
        # Another run may have filed the same content meanwhile.
        self.new = {
            each.id: each
            for each in arrivals
            if each.id not in self.known or self.known[each.id].state == "corrected"
        }
        # A log that is read with other input settings replaces its earlier reading.
        contents = {each.content for each in self.new.values()}
        self.reread = {id for id, each in self.known.items() if each.content in contents}
        self.before = ledger.holders()
        self.holders = {part: ids - self.reread for part, ids in self.before.items()}
        self.days = ledger.unseparated_days()
        self.pieces: dict[Part, Piece] = {}
        self.corrected: list[Delivery] = []
        self.doubted: set[Part] = set()
        self.repeated = 0

    def add(
        self, files: Sequence[Piece], *, scratch: Path, timezone: str, errands: Errands | None = None
    ) -> None:
        """Separate the new files from each other and from the stored parts of their days."""
        files, storage = [piece for piece in files if piece.holders <= self.new.keys()], self.ledger.storage
        self.timezone = timezone if files else None
        if files and self.ledger.timezone() not in (None, timezone):
            log.info("The stored events are filed again by their days in %s.", timezone)
            old = [Piece(part, frozenset(ids)) for part, ids in self.holders.items() if ids]
            files[:0] = [
                each for piece in old for each in by_day(piece, timezone, storage=storage, scratch=scratch)
            ]
            self.holders = {part: set() for part in self.holders}
        self.days |= {piece.part.day for piece in files}
        stored = [part for part, ids in self.holders.items() if ids and part.day in self.days]
        self.ledger.verify(stored)
        days: dict[dt.date, list[Piece]] = defaultdict(list)
        for piece in [*(Piece(part, frozenset(self.holders[part])) for part in stored), *files]:
            days[piece.part.day].append(piece)
        ends = [end for each in (self.known | self.new).values() for end in each.ends]
        separated = separate_days(days.values(), storage=storage, scratch=scratch, ends=ends, errands=errands)
        self.pieces |= {each.part: each for each in separated}
        self.repeated = volume([*stored, *(piece.part for piece in files)]) - volume(self.pieces)
        self.holders |= {part: set() for part in stored}
        self.holders |= {part: set(piece.holders) for part, piece in self.pieces.items()}

    def correct(self, settings: Settings) -> int:
        """Let each new delivery remove the events that it corrects. Return how many those are."""
        parts_of, removed = parts_by_delivery(self.holders), 0
        names, overwritten = defaultdict(list), defaultdict(set)
        for each in (self.known_logs | {each.name: each for each in self.logs}).values():
            names[each.delivery].append(each)
            if earlier := self.known_logs.get(each.name):
                overwritten[each.delivery].add(earlier.delivery)

        def stamps_now(id: str) -> set[str]:
            return {
                stamp_of(settings, found.entry) for each in names[id] for found in find(settings, each.name)
            }

        for new in self.new.values():
            own = parts_of[new.id]
            earlier_ids = overwritten[new.id].union(*(self.holders[part] for part in own)) & self.known.keys()
            for id in sorted(
                earlier_ids - self.new.keys() - self.reread, key=list(self.known).index, reverse=True
            ):
                old = {part for part in parts_of[id] if self.holders[part]}
                pair = Comparison(
                    old=self.known[id],
                    new=new,
                    shared=old & own,
                    missing={part for part in old if not self.holders[part] & self.new.keys()},
                    added=own - old,
                    pieces=self.pieces,
                    storage=self.ledger.storage,
                )
                if not pair.missing or not (pair.mostly_the_same or id in overwritten[new.id]):
                    continue
                # A log that still lies where it was has not been replaced, and one that has changed again is stale.
                replaces = id in overwritten[new.id] or not stamps_now(id)
                is_current = stamps_now(new.id) <= {each.stamp for each in names[new.id]}
                corrected = pair.corrected() if pair.mostly_the_same and replaces and is_current else set()
                removed += self._remove(corrected, pair)
                self._tell_what_stays(pair, corrected, is_last=id in overwritten[new.id])
        return removed

    def _remove(self, parts: set[Part], pair: Comparison) -> int:
        """A wrong event goes from every delivery that has it, since exports may overlap."""
        if parts:
            self.holders |= {part: set() for part in parts}
            self.corrected.append(replace(pair.old, state="corrected"))
            log.info(
                "%s corrects delivery %s. Events removed: %d.", pair.new.log, pair.old.content, volume(parts)
            )
        return volume(parts)

    def _tell_what_stays(self, pair: Comparison, corrected: set[Part], *, is_last: bool) -> None:
        if doubtful := pair.doubtful() - corrected - self.doubted:
            self.doubted |= doubtful
            log.warning(
                "%s lacks events that an earlier delivery has for the same period: %d. It may not be a correction, so "
                "they stay. `alsobought logs --withdraw %s` would remove all that only that delivery has.",
                pair.new.log,
                volume(doubtful),
                pair.old.content,
            )
        elif is_last and (staying := volume(pair.missing - corrected)):
            log.info("%s was overwritten. Its earlier events stay: %d.", pair.new.log, staying)

    def commit(self) -> None:
        new = [
            each for part, each in self.pieces.items() if (each.file or each.staged) and self.holders[part]
        ]
        self.ledger.note(piece.part for piece in new)
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self._store, new))
        self.ledger.commit(
            logs=self.logs,
            deliveries=[*self.new.values(), *self.corrected],
            erased=self.reread,
            holders={part: ids for part, ids in self.holders.items() if ids != self.before.get(part, set())},
            separated=self.days,
            timezone=self.timezone,
        )

    def _store(self, piece: Piece) -> None:
        if piece.file:
            self.ledger.storage.put(piece.file, piece.part.path)
        else:
            self.ledger.storage.move(piece.path, piece.part.path)
