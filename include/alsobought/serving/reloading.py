"""Follow the settings and the catalogue, which may change at any time. Only a pair that fits together is used."""

import hashlib
import logging
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from alsobought.catalogue.preparing import KNOWN_IDS, POLL_SECONDS, PreparedCatalogue
from alsobought.catalogue.products import Catalogue
from alsobought.core import days
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replacing, stamp
from alsobought.core.home import Home
from alsobought.generations.tables import POPULARITY, VARIANTS
from alsobought.serving.index import ItemIndex
from alsobought.serving.policy import Requested, policy_of
from alsobought.serving.rules import Rules
from alsobought.settings import Settings, defaults
from alsobought.stores.reading import Snapshot

log = logging.getLogger(__name__)

SAVING_SECONDS = 0.2
"""An editor empties or removes a file while it saves it, and no blocked item may show meanwhile."""
STAYS = {
    "rules": "The rules as last read stay in use.",
    "catalogue": "The catalogue as last read stays in use.",
}
CACHED_LETTERS = 500
"""Longer rules of a request are not remembered."""


class Config:
    """The settings and the catalogue that serve together on one day. A change of any makes a new one."""

    def __init__(self, settings: Settings, catalogue: Catalogue | None) -> None:
        self.settings, self.catalogue, self.today = settings, catalogue, days.today(settings.input.timezone)
        self._generations: dict[str, tuple[Callable[[str, Requested], Rules], ...]] = {}

    def misfit(self) -> str | None:
        """Say which rule cannot be applied to the catalogue, if any."""
        for column in sorted(
            {
                each
                for rules in (self.settings.rules, *self.settings.placements.values())
                for each in rules.columns
            }
        ):
            if not self.catalogue:
                return "Categories, filters and boosts need a catalogue. Set catalogue.path."
            try:
                self.catalogue.column(column)
            except Refusal as refusal:
                return str(refusal)
        return None

    def rules(self, snapshot: Snapshot, placement: str, requested: Requested = Requested()) -> Rules:  # noqa: B008
        if not (known := self._generations.get(snapshot.id)):
            index, settings, today = ItemIndex(snapshot, self.catalogue), self.settings, self.today

            # This must not refer to the config, which could then be freed only by the collector of cycles.
            def make(placement: str, requested: Requested) -> Rules:
                return Rules(policy_of(settings, placement, requested, today=today), index)

            known = make, lru_cache(256)(make)
            self._generations = {**dict(list(self._generations.items())[-1:]), snapshot.id: known}
        afresh, remembered = known
        return (afresh if any(requested) and len(str(requested)) > CACHED_LETTERS else remembered)(
            placement, requested
        )


def known_ids(snapshot: Snapshot) -> list[str]:
    """Return ids by which the catalogue's column of ids can be told."""
    ids = snapshot.ranking(VARIANTS if snapshot.parameters.pools_variants else POPULARITY).ids
    return [ids[at] for at in range(min(len(ids), KNOWN_IDS))]


def _copy_of(settings: Settings) -> Path:
    """Return where the home keeps the last good settings file, for processes that start later.

    The catalogue that went with it lies beside it, with the ending `.arrow`.
    """
    name = hashlib.sha256(os.fsencode(settings.file)).hexdigest()[:16]
    return Home(settings.home).catalogue / f"{name}.toml"


def newest_readable(settings: Settings) -> tuple[Settings, str | None]:
    """Return the settings as their file has them now or else as it last did, and why the file cannot be read."""
    try:
        return settings.read_again(), None
    except Refusal as refusal:
        return _last_good(settings), str(refusal)


def _last_good(settings: Settings) -> Settings:
    with suppress(Refusal):
        return settings.read_again(copy=_copy_of(settings))
    return settings


class Reloader:
    """A thread reads each change whether or not anyone asks, so no look-up waits for a large file.

    This fails only if there is no catalogue to start with. With `reread`, the settings may already be out of date.
    """

    def __init__(
        self, settings: Settings, known_ids: Callable[[], Sequence[str]], *, reread: bool = False
    ) -> None:
        self.known_ids = known_ids
        self.problems: dict[str, str] = {}
        """Why the `rules` or the `catalogue`, as their files now stand, are not in use."""
        self._wanted, self._unreadable = newest_readable(settings) if reread else (settings, None)
        self._settings_stamps = self._stamps_of_settings()
        self._stamps: object = None
        self._config: Config | None = None
        self._catch_up()
        self._start_thread()

    def current(self) -> Config:
        if not self._thread.is_alive():  # A forked process inherits no threads.
            self._catch_up()
            self._start_thread()
        assert self._config
        return self._config

    @property
    def warnings(self) -> list[str]:
        return [f"{problem} {STAYS[what]}" for what, problem in self.problems.items()]

    def _start_thread(self) -> None:
        """The thread holds only a weak reference, so it ends when this object is dropped."""
        reference = weakref.ref(self)

        def watch() -> None:
            time.sleep(POLL_SECONDS)
            while watched := reference():
                watched._catch_up()
                del watched
                time.sleep(POLL_SECONDS)

        self._thread = threading.Thread(target=watch, name="reloader", daemon=True)
        self._thread.start()

    def _stamps_of_settings(self) -> list:
        return [stamp(self._wanted.file), *map(stamp, defaults.files(self._wanted.home))]

    def _stamps_now(self) -> object:
        """The prepared catalogue is watched too, because a run may find a better column of ids."""
        used = [self._wanted, *([self._config.settings] if self._config else [])]
        catalogues = [PreparedCatalogue(each) for each in used if each.catalogue.path]
        files = {file: stamp(file) for each in catalogues for file in (each.source, each.file)}
        return self._settings_stamps, files, days.today(self._wanted.input.timezone)

    def _catch_up(self) -> None:
        found = self._stamps_of_settings()
        is_gone = self._settings_stamps[0] and not found[0]
        is_fresh = any(abs(time.time_ns() - each[0]) < SAVING_SECONDS * 1e9 for each in found if each)
        if found != self._settings_stamps and not is_gone and not is_fresh:
            self._settings_stamps = found
            self._wanted, self._unreadable = newest_readable(self._wanted)
        if (stamps := self._stamps_now()) != self._stamps:
            self._stamps = stamps
            self._reload()

    def _reload(self) -> None:
        problems = {"rules": self._unreadable} if self._unreadable else {}
        config = self._with_catalogue(self._wanted, problems)
        if misfit := config.misfit():
            # With no good pair at all, only the lists that use a wrong rule fail.
            blamed, config = next(
                (each for each in self._earlier(config) if not each[1].misfit()), ("rules", config)
            )
            problems[blamed] = misfit
        if not misfit and not self._unreadable:
            self._keep_copy(config)
        told, self._config, self.problems = self.warnings, config, problems
        for warning in self.warnings:
            if warning not in told:
                log.warning(warning)

    def _with_catalogue(self, settings: Settings, problems: dict[str, str]) -> Config:
        if not settings.catalogue.path:
            return Config(settings, None)
        prepared = PreparedCatalogue(settings)
        try:
            return Config(settings, prepared.refresh(self.known_ids()))
        except Exception as error:
            last_good = prepared.last_good() or (self._config and self._config.catalogue)
            if not last_good and not self._config:
                raise
            if not isinstance(error, Refusal) or isinstance(error.__context__, OSError):
                self._stamps = None  # Bad content is not read again, but a file that could not be fetched is.
            problems["catalogue"] = (
                str(error) if isinstance(error, Problem) else f"Cannot read {prepared.source}: {error!r}."
            )
            return Config(settings, last_good or None)

    def _earlier(self, misfitting: Config) -> Iterator[tuple[str, Config]]:
        """Yield pairs in which the last good rules or catalogue stand in, each with the file that is then to blame."""
        settings = self._config.settings if self._config else _last_good(self._wanted)
        if settings.catalogue == self._wanted.catalogue:
            yield "rules", Config(settings, misfitting.catalogue)
        with suppress(OSError):
            catalogue = (
                self._config.catalogue
                if self._config
                else Catalogue(_copy_of(settings).with_suffix(".arrow"))
            )
            if settings.catalogue == self._wanted.catalogue:
                yield "catalogue", Config(self._wanted, catalogue)
            if self._wanted.catalogue.path:
                yield "rules", Config(settings, catalogue)

    def _keep_copy(self, good: Config) -> None:
        with suppress(OSError):  # There may be no settings file, or the home may be read-only.
            content, copy = good.settings.file.read_bytes(), _copy_of(good.settings)
            if good.settings.file_stamp != stamp(good.settings.file):
                return
            if not copy.exists() or copy.read_bytes() != content:
                with replacing(copy) as file:
                    os.fchmod(file.fileno(), 0o600)
                    file.write(content)
            if good.catalogue and stamp(good.catalogue.file) != stamp(link := copy.with_suffix(".arrow")):
                link.unlink(missing_ok=True)
                link.hardlink_to(good.catalogue.file)
