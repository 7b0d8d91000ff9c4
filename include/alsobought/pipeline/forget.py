"""Remove people from everything that is stored, and keep them out of later runs."""

import logging
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from alsobought.core.errors import Problem
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.erasure import erase
from alsobought.ingest import erasure, persons
from alsobought.ingest.forgotten import Forgotten
from alsobought.pipeline.run import Run
from alsobought.publishing.targets import targets_for
from alsobought.settings import Settings
from alsobought.stores import gathered
from alsobought_mr.events import LISTS, SIGN_INS
from alsobought_mr.parsing.guests import PREFIXES, VISITOR

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 20 * 60


class Search:
    """Find out which of some users are stored."""

    def __init__(self, users: Iterable[str]) -> None:
        self.possible = pl.Series(list(users), dtype=pl.String).implode()
        self.found: set[str] = set()

    def look_among(self, users: pl.Series) -> None:
        self.found.update(users.filter(users.is_in(self.possible)))


def forget(settings: Settings, users: Sequence[str]) -> dict[str, int]:
    """Return how much was removed. Calling this again finishes a call that was interrupted."""
    archive, users, ledgers = Archive(settings.home), persons.stored_ids(users), persons.ledgers(settings)
    removed = Counter(events=0, rejected_rows=0, generations=0)
    lookalikes = {prefix + user for user in users for prefix in PREFIXES}  # `1001` may mean `order~1001`.
    settings = settings.model_copy(update={"backend": list(ledgers)[-1]})
    journal = gathered(settings)
    with archive.home.locked(Lock.FORGETTING):
        forgotten = Forgotten(settings.home)
        forgotten.add(users)
        _clear_runs(settings)
        with archive.home.locked(Lock.EVENTS):
            users += sorted({guest for each in ledgers.values() for guest in persons.guests_of(each, users)})
            users += sorted({guest for user, guest in journal.sign_ins() if user in users}) if journal else []
            as_guest: dict[str, str] = {}
            for ledger in ledgers.values():
                as_guest |= persons.guest_rows_of(ledger, users, timezone=settings.input.timezone)
            forgotten.add([*users, *as_guest])
            # Lists may be under the guest of an order, or a visitor's plain id. Others may have that id too.
            aliases = {*as_guest.values(), *(id.removeprefix(VISITOR) for id in users)}.difference(users)
            staying = Search(lookalikes | aliases)
            removed["rejected_rows"] = erasure.from_rejected(forgotten)
            for ledger in ledgers.values():
                ledger.delete(ledger.stray_parts())
                removed["events"] += erasure.from_events(ledger, forgotten, each_block=staying.look_among)
                erasure.from_events(ledger, forgotten, kinds=[LISTS])
            removed["events"] += journal.forget(users) if journal else 0
            forgotten.mark_erased()
        removed["generations"] = _from_generations(
            settings, forgotten, [*users, *sorted(aliases - staying.found)]
        )
        # These go last, since a repeated call finds the guests by them.
        with archive.home.locked(Lock.EVENTS):
            for ledger in ledgers.values():
                erasure.from_events(ledger, forgotten, kinds=[SIGN_INS])
    if kept := sorted(lookalikes & staying.found):
        log.warning(
            "These users have the same ids in the logs, but may be other people, so they were kept: %s. "
            "If you meant them, give them to `alsobought forget` as they are written here.",
            " ".join(map(shlex.quote, kept)),
        )
    return dict(removed)


def _clear_runs(settings: Settings) -> None:
    """Scratch files hold raw logs. New runs wait for us, and those under way may finish first."""
    for run in Run.all_in(settings):
        if run.is_under_way(patience=PATIENCE_SECONDS):
            log.info("Waiting for run %s to end", run.id)
        while run.is_under_way(patience=PATIENCE_SECONDS):
            time.sleep(1)
        run.discard()


def _from_generations(settings: Settings, forgotten: Forgotten, users: Sequence[str]) -> int:
    """Return how many were rewritten, in the home or in a store."""
    archive = Archive(settings.home)

    def is_gone(ids: pl.Series) -> pl.Series:
        return forgotten.among(ids) | ids.is_in(users).fill_null(False)

    with archive.home.locked(Lock.GENERATIONS):
        with archive.home.locked(Lock.TABLES):
            rewritten = {id for id in archive.ids() if erase(archive.get(id), is_gone)}
        for target in targets_for(settings).values():
            try:
                rewritten.update(target.forget(users) or ())
            except Problem as problem:
                raise Problem(
                    f"They are not yet forgotten everywhere: {problem} Then repeat this."
                ) from problem
    return len(rewritten)
