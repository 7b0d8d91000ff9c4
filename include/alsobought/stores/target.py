"""A target is a store beyond the home that holds copies of generations, and follows the home's register."""

import datetime as dt
from collections.abc import Collection

from alsobought.backends import Counters
from alsobought.generations.generation import Generation
from alsobought.settings import Settings


class Target:
    """Every method must be safe to repeat. A target leaves out those that mean nothing for it."""

    switches_last = False
    """If this is set, a run switches it in a later step, so that its failure holds no other store back."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def stage(self, generation: Generation) -> Counters:
        """Write a generation aside, where no reader of the live one sees it."""
        return {}

    def verify(self, generation: Generation) -> None:
        """Raise a Problem unless the generation is ready to be switched to."""

    def switch(self, live: Generation, days: Collection[dt.date]) -> Counters:
        """Show readers this generation. The register may also have chosen other generations for these `days`."""
        return {}

    def live(self) -> str | None:
        """Return the id of the generation that readers see, if that is quick to tell."""
        return None

    def generations(self) -> set[str]:
        """Return the id of every generation that is held, whole or not."""
        return set()

    def remove(self, ids: Collection[str]) -> Counters:
        """Remove these generations, and any copy of events that the ledger no longer has."""
        return {}

    def forget(self, users: Collection[str]) -> set[str] | None:
        """Remove these people from every personal table of every generation. No target may leave this out.

        A target that has people whom the home's tables lack returns the generations in which it found any.
        """
        raise NotImplementedError
