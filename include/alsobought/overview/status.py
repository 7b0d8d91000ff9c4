"""What is live and why, and what an operator should know at once."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alsobought.generations import history
from alsobought.generations.archive import Archive
from alsobought.generations.register import Retirement, day_of
from alsobought.ingest import inventory
from alsobought.models.presets import CLASSIC
from alsobought.settings import Settings

MAIN_SETTINGS = ("preset", "algorithm", "similarity", "window_days", "top_n", "exclude", "ranker")


@dataclass(frozen=True, kw_only=True)
class Retired:
    id: str
    day: dt.date
    retirement: Retirement


class Status:
    def __init__(self, settings: Settings) -> None:
        archive = Archive(settings.home)
        self.settings, self.register = settings, archive.register()
        self.live = archive.find(self.register.live)
        self.nights = history.nights(archive.home) if self.live else []
        self.set_aside = {
            log: reason
            for log, reason in inventory.set_aside(settings).items()
            if not log.startswith("/") or Path(log).exists()
        }
        self.retired = [
            Retired(id=id, day=day_of(id), retirement=retirement)
            for id, retirement in sorted(self.register.retired.items(), reverse=True)
        ]

    @property
    def rolled_back_from(self) -> dt.date | None:
        """Return the newest day that a rollback undid. The history remembers it after its generation has expired."""
        passed_over = {each.id for each in self.retired if each.retirement.fate == "passed over"}
        built = {*self.register.retired, *(night.generation for night in self.nights)} - passed_over
        newest = max(built, default="")
        return day_of(newest) if self.live and newest > self.live.id else None

    @property
    def passed_over(self) -> list[dt.date]:
        """Return the days that were built after the live generation and did not replace it."""
        return sorted(
            {
                each.day
                for each in self.retired
                if each.retirement.fate == "passed over"
                and self.live
                and each.retirement.since > self.live.manifest.created
            }
        )

    @property
    def changed_settings(self) -> dict[str, Any]:
        """Return the `model` settings that now differ from those that the live generation was given."""
        given = self.live.manifest.quality.get("settings", {}) if self.live else {}
        now = self.settings.model.model_dump(mode="json")
        return {
            key: value
            for key, value in now.items()
            if given.get(key, value) != value
            and (value is not None or given[key] != getattr(CLASSIC, key, None))
        }

    @property
    def model_settings(self) -> dict[str, Any]:
        """Return the live model's main settings, and any other that was chosen for it or has changed since."""
        assert self.live
        model, given = vars(self.live.manifest.model), self.live.manifest.quality.get("settings", {})
        defaults = type(self.settings.model)().model_dump(mode="json")
        chosen = [key for key, default in defaults.items() if given.get(key, default) != default]
        return {key: model.get(key) for key in (*MAIN_SETTINGS, *chosen, *self.changed_settings)}
