"""Make a generation live, or go back to an earlier one.

The home's register decides, and the targets follow it. Following is safe to repeat, so whichever
attempt comes next completes a switch that was cut short.
"""

import logging
from pathlib import Path

from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.generations.register import Register, day_of
from alsobought.publishing.targets import targets_for
from alsobought.settings import Settings
from alsobought.stores.target import Target

log = logging.getLogger(__name__)


def publish(settings: Settings, draft: Path, id: str, *, replaces: str | None) -> bool:
    """Move a sealed draft into the archive, and tell whether it went live."""
    archive = Archive(settings.home)
    targets = [target for target in targets_for(settings).values() if not target.switches_last]
    with archive.home.locked(Lock.GENERATIONS):
        generation, register, live = archive.adopt(draft, id), archive.register(), archive.live()
        # A target may show a generation that this home does not know, as when a lost home is being rebuilt.
        foreign = max({target.live() or "" for target in targets} - set(archive.ids()), default="")
        newest = max(live.id if live and live.id != replaces else "", foreign)
        # A retry must not undo a rollback. Running the day again makes a new generation, which does go live.
        retired = register.retired.get(id)
        if goes_live := id >= newest and not retired:
            _verify(generation, targets)
            register.switch(id)
            live = generation
        else:
            why = f"it was {retired.fate}" if retired else "an older generation never replaces a newer one"
            outcome = f"{newest} stays live" if newest else "None is live"
            log.warning("Generation %s does not go live, as %s. %s.", id, why, outcome)
            if not retired and id != register.live:
                register.retire(id, "passed over")
        archive.save(register)
        if live and live.id > foreign:
            _follow(archive, register, targets, changed=generation)
    return goes_live


def rollback(settings: Settings, id: str | None = None) -> Generation:
    """Go back to the generation that was live before, or to any that is kept."""
    archive = Archive(settings.home)
    if not archive.ids():
        raise Refusal(f"There is no generation in {settings.home}. Give the home in which the runs are made.")
    with archive.home.locked(Lock.GENERATIONS):
        register = archive.register()
        id = id or (register.live if register.rolling_back and archive.live() else register.previous())
        if not id:
            raise Refusal(
                "There is no earlier generation to go back to. "
                f"One is kept for retention.generation_hours={settings.retention.generation_hours:g}."
            )
        generation = archive.get(id)
        if generation.manifest.backend == "hadoop":
            settings = settings.model_copy(update={"backend": "hadoop"})
        targets = list(targets_for(settings).values())
        _verify(generation, targets)
        register.switch(id)
        register.rolling_back = True
        archive.save(register)
        try:
            _follow(archive, register, targets, changed=generation)
        except Problem as problem:
            raise Problem(f"The rollback to {id} is not finished: {problem} Then repeat it.") from problem
    return generation


def _verify(generation: Generation, targets: list[Target]) -> None:
    generation.verify()
    for target in targets:
        target.verify(generation)


def _follow(archive: Archive, register: Register, targets: list[Target], *, changed: Generation) -> None:
    """Switch each target to the register's live generation."""
    live = archive.get(str(register.live))
    undone = {day_of(id) for id, each in register.retired.items() if each.fate == "rolled back"}
    for target in targets:
        if target.live() != live.id:
            target.switch(live, days={changed.day, *undone})
    if register.rolling_back:
        register.rolling_back = False
        archive.save(register)
