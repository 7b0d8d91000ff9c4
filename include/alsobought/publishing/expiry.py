"""Remove the generations that have outlived their retention."""

import time
from collections.abc import Callable

from alsobought.backends import Counters
from alsobought.backends.jobs import Jobs
from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.publishing.targets import targets_for
from alsobought.settings import Settings


def expire(settings: Settings, *, unpublished: Callable[[], set[str]], jobs: Jobs | None = None) -> Counters:
    """Drop expired generations from the register, and then remove from every store what it does not name.

    `unpublished` returns the generations that runs are still working on.
    """
    archive, targets = Archive(settings.home), list(targets_for(settings, jobs).values())
    with archive.home.locked(Lock.GENERATIONS):
        register = archive.register()
        # These are listed before the runs are, so that a load which begins meanwhile is not removed.
        held = {target: target.generations() for target in targets}
        in_use = {register.live, *(target.live() for target in targets), *unpublished()}
        for id in set(archive.ids()) - in_use - register.retired.keys():
            register.retire(id, "passed over")  # Its run died, or the register was lost.
        cutoff = time.time() - settings.retention.generation_hours * 3600
        register.retired = {
            id: each
            for id, each in register.retired.items()
            if each.since.timestamp() > cutoff or id in in_use
        }
        archive.save(register)
        kept = in_use | register.retired.keys()
        at_home = {folder.name for folder in archive.home.generations.iterdir() if folder.is_dir()} - kept
        for id in at_home:
            archive.remove(id)

    # Deleting rows takes long, and a rollback must not wait for it. Hive lets go of files before they are removed.
    counters: Counters = {"generations_removed": len(at_home.union(*held.values()) - kept)}
    for target in reversed(targets):
        counters |= target.remove(held[target] - kept)
    return counters
