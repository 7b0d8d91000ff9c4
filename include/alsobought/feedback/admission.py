"""Keep forgotten people out of a journal."""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from alsobought.core.files import stamp
from alsobought.core.home import Home
from alsobought.feedback.journal import Event, Shown
from alsobought.ingest.forgotten import Forgotten
from alsobought_mr.parsing.guests import VISITOR

Row = TypeVar("Row", Event, Shown)


class Admission:
    """This keeps forgotten people out, and notes the visitors that are seen with one."""

    def __init__(self, home: Home) -> None:
        self.home, self._stamp = home, stamp(home.forgotten)
        self._forgotten = Forgotten(self.home.path)

    def __call__(self, rows: Sequence[Row]) -> Sequence[Row]:
        if (now := stamp(self.home.forgotten)) != self._stamp:
            self._forgotten, self._stamp = Forgotten(self.home.path), now
        if not len(self._forgotten.hashes) or not rows:
            return rows
        ids = pl.Series([id for row in rows for id in (row.user, VISITOR + row.visitor)])
        flags = list(zip(rows, self._forgotten.among(ids).to_numpy().reshape(-1, 2).tolist(), strict=True))
        if met := {
            VISITOR + row.visitor for row, (user, visitor) in flags if user and row.visitor and not visitor
        }:
            self._forgotten.add(met)
            return self(rows)  # Those visitors may have other rows among these.
        return [
            row._replace(visitor="") if visitor else row
            for row, (user, visitor) in flags
            if not user and (row.user or not visitor)
        ]
