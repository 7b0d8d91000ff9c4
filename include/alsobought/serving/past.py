"""What is known of the person who will see a list. The slots of a page read it once."""

from collections.abc import Sequence
from typing import NamedTuple

from alsobought.feedback.journal import AnyJournal
from alsobought.generations.tables import CUSTOMER, HISTORIES
from alsobought.serving.query import Query
from alsobought.stores.reading import Entries, Row, Snapshot


class Past(NamedTuple):
    row: Row | None = None
    """The user's stored lists, or else the visitor's."""
    histories: Sequence[Entries] = ()
    """The first one votes. What either hides stays hidden."""
    recent: Sequence[tuple[str, str]] = ()
    """The item and behaviour of each event since the last run."""


UNKNOWN = Past()


def past_of(query: Query, *, snapshot: Snapshot, journal: AnyJournal) -> Past:
    if not (people := query.people):
        return UNKNOWN
    rows = list(filter(None, snapshot.rows(CUSTOMER, people)))
    return Past(
        rows[0] if rows else None,
        [history for row in rows if (history := row.entries(HISTORIES))],
        journal.newest(user=query.user, visitor=query.visitor, since=snapshot.parameters.now),
    )
