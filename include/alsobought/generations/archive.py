"""The generations that a home keeps. Its register decides which is live, and every other store follows."""

import datetime as dt
import shutil
from pathlib import Path

from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import sync
from alsobought.core.home import Home
from alsobought.generations.generation import Generation
from alsobought.generations.register import Register, day_of


class Archive:
    def __init__(self, home: Path) -> None:
        self.home = Home(home)

    def register(self) -> Register:
        """Retired generations whose folders were deleted are left out, so nothing goes back to them."""
        try:
            register = Register.read_or_new(self.home.register)
        except ValueError as error:
            raise Problem(
                f"{self.home.register} is damaged. Remove it, then choose a generation with `alsobought rollback ID`."
            ) from error
        kept = self.ids()
        register.retired = {id: each for id, each in register.retired.items() if id in kept}
        return register

    def save(self, register: Register) -> None:
        """Hold the GENERATIONS lock from reading the register to saving it."""
        register.write(self.home.register)

    def ids(self) -> list[str]:
        """Return the id of every generation that is kept, oldest first."""
        return sorted(manifest.parent.name for manifest in self.home.generations.glob("*/manifest.json"))

    def find(self, id: str | None) -> Generation | None:
        try:
            return Generation(self.home.generations / id) if id else None
        except (FileNotFoundError, ValueError):
            return None

    def get(self, id: str) -> Generation:
        if id not in self.ids():
            raise Refusal(
                f"There is no generation {id!r} in {self.home.path}. `alsobought generations` lists them."
            )
        if not (generation := self.find(id)):
            raise Problem(
                f"The manifest of generation {id} is damaged. Choose another, or run its day again."
            )
        return generation

    def live(self) -> Generation | None:
        """If the live generation is lost there is none, so the next run has nothing to be judged by."""
        return self.find(self.register().live)

    def listing(self, kept_hours: float) -> list[dict[str, str | None]]:
        register, listed = self.register(), []
        for id in reversed(self.ids()):
            retired = register.retired.get(id)
            until = retired and retired.since + dt.timedelta(hours=min(kept_hours, 1e6))
            state = retired.fate if retired else "live" if id == register.live else "not published"
            kept_until = until.isoformat(timespec="seconds") if until else None
            listed.append(
                {"generation": id, "day": str(day_of(id)), "state": state, "kept_until": kept_until}
            )
        return listed

    def adopt(self, draft: Path, id: str) -> Generation:
        if draft.exists():
            self.home.generations.mkdir(exist_ok=True)
            draft.rename(self.home.generations / id)
            sync(self.home.generations)
        return self.get(id)

    def remove(self, id: str) -> None:
        (self.home.generations / id / "manifest.json").unlink(missing_ok=True)
        shutil.rmtree(self.home.generations / id, ignore_errors=True)
