"""Add new deliveries to the stored events. Each event is stored once, and only a correction removes any."""

import datetime as dt
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from alsobought.ingest.corrections import Comparison
from alsobought.ingest.ledger import Delivery, Ledger, Log, Part, parts_by_delivery, volume
from alsobought.ingest.separation import Piece, separate

log = logging.getLogger(__name__)

WRITERS = 8
"""A small file's way into HDFS is mostly waiting."""


class Filing:
    """One change to the ledger, made under the `events` lock. Nothing counts until `commit`."""

    def __init__(self, ledger: Ledger, logs: Sequence[Log], arrivals: Sequence[Delivery]) -> None:
        self.ledger, self.logs, self.known_logs = ledger, logs, ledger.logs()
        self.known = ledger.deliveries()
        # Another run may have filed the same content meanwhile.
        self.new = {
            each.id: each
            for each in arrivals
            if each.id not in self.known or self.known[each.id].state == "replaced"
        }
        # A log that is read with other input settings replaces its earlier reading.
        contents = {each.content for each in self.new.values()}
        self.reread = {id for id, each in self.known.items() if each.content in contents}
        self.before = ledger.holders()
        self.holders = {part: ids - self.reread for part, ids in self.before.items()}
        self.days = ledger.unseparated_days()
        self.pieces: dict[Part, Piece] = {}
        self.replaced: list[Delivery] = []
        self.repeated = 0

    def add(self, files: Sequence[Piece], scratch: Path) -> None:
        """Separate the new files from each other and from the stored parts of their days."""
        files = [piece for piece in files if piece.holders <= self.new.keys()]
        self.days |= {piece.part.day for piece in files}
        stored = [part for part, ids in self.holders.items() if ids and part.day in self.days]
        self.ledger.verify(stored)
        by_day: dict[dt.date, list[Piece]] = defaultdict(list)
        for piece in [*(Piece(part, frozenset(self.holders[part])) for part in stored), *files]:
            by_day[piece.part.day].append(piece)
        ends = [end for each in (self.known | self.new).values() for end in each.ends]
        for pieces in by_day.values():
            for piece in separate(pieces, storage=self.ledger.storage, scratch=scratch, ends=ends):
                self.pieces[piece.part] = piece
        self.repeated = volume([*stored, *(piece.part for piece in files)]) - volume(self.pieces)
        self.holders |= {part: set() for part in stored}
        self.holders |= {part: set(piece.holders) for part, piece in self.pieces.items()}

    def correct(self, exists: Callable[[str], bool]) -> int:
        """Let each new delivery replace what it corrects. Return how many events that removes."""
        parts_of = parts_by_delivery(self.holders)
        stored = volume(part for part, ids in self.holders.items() if ids)
        overwritten = defaultdict(set)
        for each in self.logs:
            if earlier := self.known_logs.get(each.name):
                overwritten[each.delivery].add(earlier.delivery)
        names = defaultdict(list)
        for each in (self.known_logs | {each.name: each for each in self.logs}).values():
            names[each.delivery].append(each.name)

        for new in self.new.values():
            overlapping = {id for part in parts_of[new.id] for id in self.holders[part]}
            for id in sorted((overlapping | overwritten[new.id]) - self.new.keys() - self.reread):
                pair = Comparison(self.known[id], new, old_parts=parts_of[id], new_parts=parts_of[new.id])
                # A log that still lies where it was has not been replaced by anything.
                if pair.mostly_the_same and (id in overwritten[new.id] or not any(map(exists, names[id]))):
                    self._replace(pair)
                if pair.mostly_the_same or id in overwritten[new.id]:
                    self._tell_what_stays(pair)
        return stored - volume(part for part, ids in self.holders.items() if ids)

    def _replace(self, pair: Comparison) -> None:
        corrected = pair.corrected(self.pieces)
        if whole := corrected == pair.missing:
            self.replaced.append(replace(pair.old, state="replaced"))
        for part in pair.old_parts if whole else corrected:
            self.holders[part].discard(pair.old.id)
        if corrected:
            log.info(
                "%s corrects %s: %s events are gone.", pair.new.log, pair.old.log, f"{volume(corrected):,}"
            )

    def _tell_what_stays(self, pair: Comparison) -> None:
        staying = {
            part for part in pair.missing if self.holders[part] and not self.holders[part] & self.new.keys()
        }
        if staying:
            in_doubt = {part.day for part in staying} & {part.day for part in pair.shared}
            log.log(
                logging.WARNING if in_doubt else logging.INFO,
                "%s lacks %s events of an earlier delivery, and they stay. If they were wrong, remove them with "
                "`alsobought logs --withdraw %s`.",
                pair.new.log,
                f"{volume(staying):,}",
                pair.old.content,
            )

    def commit(self) -> None:
        local = {piece.file: part for part, piece in self.pieces.items() if piece.file and self.holders[part]}
        self.ledger.note(local.values())
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self.ledger.storage.put, local, (part.path for part in local.values())))
        self.ledger.commit(
            logs=self.logs,
            deliveries=[*self.new.values(), *self.replaced],
            erased=self.reread,
            holders={part: ids for part, ids in self.holders.items() if ids != self.before.get(part, set())},
            separated=self.days,
        )
