"""Add new deliveries to the stored events, in which each event is stored once."""

import datetime as dt
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from alsobought.backends.jobs import Jobs
from alsobought.ingest.deliveries import Delivery, Holders, Log, Part, volume
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.separation import Piece, by_day, separate_days

log = logging.getLogger(__name__)

WRITERS = 8
"""A small file's way into HDFS is mostly waiting."""


class Filing:
    """One change to the ledger, made under the EVENTS lock. Nothing counts until `commit`."""

    def __init__(self, ledger: Ledger, logs: Sequence[Log], arrivals: Sequence[Delivery]) -> None:
        self.ledger, self.logs, self.known_logs = ledger, logs, ledger.logs()
        self.known = ledger.deliveries()
        # Another process may have withdrawn the same content meanwhile.
        self.new = {each.id: each for each in arrivals if self.known.get(each.id, each).state != "withdrawn"}
        self.deliveries = self.known | self.new
        # A log that is read again replaces its earlier reading.
        contents = {each.content for each in self.new.values()}
        self.reread = {id for id, each in self.known.items() if each.content in contents}
        self.before = ledger.holdings()
        self.holdings = {part: holders.without(self.reread) for part, holders in self.before.items()}
        self.days = ledger.unseparated_days()
        self.pieces: dict[Part, Piece] = {}
        """The parts of the days that were separated."""
        self.repeated = 0
        self._number_arrivals()

    def overwritten(self, given: Log) -> str | None:
        """Return the other delivery that was under this name when it was last seen."""
        earlier = self.known_logs.get(given.name, given).delivery
        return earlier if earlier != given.delivery else None

    def _number_arrivals(self) -> None:
        """A delivery also arrives anew when it is written back over another."""
        last = max((each.arrival for each in self.known.values()), default=0)
        for number, given in enumerate(self.logs, last + 1):
            if given.delivery in self.new or (self.overwritten(given) and given.delivery in self.known):
                self.deliveries[given.delivery] = replace(self.deliveries[given.delivery], arrival=number)

    def add(self, files: Sequence[Piece], *, scratch: Path, timezone: str, jobs: Jobs | None = None) -> None:
        """Separate the new files from each other and from the stored parts of their days."""
        files = [piece for piece in files if piece.holders.current <= self.new.keys()]
        storage, self.timezone = self.ledger.storage, timezone if files else None
        if files and self.ledger.timezone() not in (None, timezone):
            log.info("The stored events are filed again by their days in %s.", timezone)
            old = [Piece(part, holders) for part, holders in self.holdings.items() if holders]
            files[:0] = [
                each for piece in old for each in by_day(piece, timezone, storage=storage, scratch=scratch)
            ]
            self.holdings = dict.fromkeys(self.holdings, Holders())
        self.days |= {piece.part.day for piece in files}
        stored = [part for part, holders in self.holdings.items() if holders and part.day in self.days]
        self.ledger.verify(stored)
        days: dict[dt.date, list[Piece]] = defaultdict(list)
        for piece in [*(Piece(part, self.holdings[part]) for part in stored), *files]:
            days[piece.part.day].append(piece)
        ends = [end for each in self.deliveries.values() for end in each.ends]
        separated = separate_days(days.values(), storage=storage, jobs=jobs, scratch=scratch, ends=ends)
        self.pieces |= {each.part: each for each in separated}
        self.repeated = volume([*stored, *(piece.part for piece in files)]) - volume(self.pieces)
        self.holdings |= dict.fromkeys(stored, Holders())
        self.holdings |= {part: piece.holders for part, piece in self.pieces.items()}

    def replace(self, id: str, parts: Collection[Part]) -> int:
        """Take some parts from a delivery, so that they can be restored. Return how many events no longer count."""
        self.deliveries[id] = replace(self.deliveries[id], state="replaced", replaced_at=time.time())
        gone = volume(part for part in parts if self.holdings[part].current == {id})
        self.holdings |= {part: self.holdings[part].replacing(id) for part in parts}
        return gone

    def commit(self) -> None:
        new = [each for each in self.pieces.values() if each.file or each.staged]
        self.ledger.note(piece.part for piece in new)
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self._store, new))
        erased = self.reread - self.new.keys()
        self.ledger.commit(
            logs=[each for each in self.logs if each.delivery not in erased],
            deliveries=[each for id, each in self.deliveries.items() if each != self.known.get(id)],
            erased=erased,
            holdings={part: each for part, each in self.holdings.items() if each != self.before.get(part)},
            separated=self.days,
            timezone=self.timezone,
        )

    def _store(self, piece: Piece) -> None:
        if piece.file:
            self.ledger.storage.put(piece.file, piece.part.path)
        else:
            self.ledger.storage.move(piece.path, piece.part.path)
