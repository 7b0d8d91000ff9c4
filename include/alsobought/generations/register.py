"""Which generation is live, and what became of the others. It is one file, so it changes at once."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from alsobought.core.documents import Document

Fate = Literal["replaced", "rolled back", "passed over"]


def day_of(id: str) -> dt.date:
    return dt.date.fromisoformat(id[:8])


def planned_at(id: str) -> dt.datetime:
    """Return when a generation's run chose its events."""
    return dt.datetime.strptime(id[9:24], "%Y%m%dT%H%M%S").replace(tzinfo=dt.UTC)


class Retirement(BaseModel):
    fate: Fate
    since: dt.datetime


class Register(Document):
    live: str | None = None
    retired: dict[str, Retirement] = {}
    rolling_back: bool = False
    """Whether some target has yet to follow the last rollback."""

    def retire(self, id: str, fate: Fate) -> None:
        self.retired[id] = Retirement(fate=fate, since=dt.datetime.now(dt.UTC))

    def switch(self, id: str) -> None:
        if self.live and self.live != id:
            self.retire(self.live, "replaced" if id > self.live else "rolled back")
        self.retired.pop(id, None)
        self.live = id

    def previous(self) -> str | None:
        """Return the older generation that was live most lately and was not itself rolled back."""
        replaced = {id: each.since for id, each in self.retired.items() if each.fate == "replaced"}
        return max((id for id in replaced if id < (self.live or "")), key=replaced.__getitem__, default=None)

    def standing_for(self, day: dt.date) -> str | None:
        """Return the live generation on its own day, and on another day the newest that was not rolled back."""
        if self.live and day_of(self.live) == day:
            return self.live
        good = (id for id, retirement in self.retired.items() if retirement.fate != "rolled back")
        return max((id for id in good if day_of(id) == day), default=None)
