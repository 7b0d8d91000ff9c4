"""Generations as folders in the home, with a register that names the live one."""

import datetime as dt
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import check_format, replace_text, sync
from alsobought.generations.generation import Generation
from alsobought.generations.register import FORMAT, Register, day_of
from alsobought.generations.texts import Spelled, Texts
from alsobought.stores import POPULAR_ITEMS, Customer, Entries, Unavailable
from alsobought_mr.records.tables import Lists


class EmbeddedStore:
    remote = False

    def __init__(self, home: Path) -> None:
        self.home, self.folder, self.pointer = home, home / "generations", home / "live.json"
        self._opened: dict[str | None, tuple[list[str], object, Tables]] = {}

    def register(self) -> Register:
        """Retired generations whose folders were deleted are left out, so nothing goes back to them."""
        if not self.pointer.exists():
            return Register()
        try:
            stored = json.loads(self.pointer.read_bytes())
            check_format(stored["format"], FORMAT, self.pointer)
            register = Register.model_validate(stored)
        except (ValueError, KeyError) as error:
            raise Problem(
                f"{self.pointer} is damaged. Remove it, then choose a generation with `alsobought rollback ID`."
            ) from error
        kept = self.ids()
        register.retired = {id: each for id, each in register.retired.items() if id in kept}
        return register

    def save(self, register: Register) -> None:
        """Hold the `generations` lock from reading the register to saving it."""
        replace_text(self.pointer, register.model_dump_json(indent=1))

    def ids(self) -> list[str]:
        """Of every generation that is kept, oldest first."""
        return sorted(manifest.parent.name for manifest in self.folder.glob("*/manifest.json"))

    def get(self, id: str) -> Generation:
        if id not in self.ids():
            raise Refusal(
                f"There is no generation {id!r} in {self.home}. `alsobought generations` lists them."
            )
        if not (generation := self._open(id)):
            raise Problem(
                f"The manifest of generation {id} is damaged. Choose another, or run its day again."
            )
        return generation

    def current(self) -> Generation | None:
        """The live generation. If it is lost there is none, so the next run has nothing to be judged by."""
        return self._open(self.register().live)

    def previous(self) -> Generation | None:
        """The one that `rollback` would go back to."""
        return self._open(self.register().previous())

    def _open(self, id: str | None) -> Generation | None:
        try:
            return Generation(self.folder / id) if id else None
        except (FileNotFoundError, KeyError, ValueError):
            return None

    def listing(self, kept_hours: float) -> list[dict[str, str | None]]:
        register, listed = self.register(), []
        for id in reversed(self.ids()):
            retired = register.retired.get(id)
            until = retired and retired.since + dt.timedelta(hours=min(kept_hours, 1e6))
            state = retired.fate if retired else "live" if id == register.live else "not published"
            listed.append(
                {
                    "generation": id,
                    "day": str(day_of(id)),
                    "state": state,
                    "kept_until": until.isoformat(timespec="seconds") if until else None,
                }
            )
        return listed

    def adopt(self, draft: Path, id: str) -> Generation:
        if draft.exists():
            self.folder.mkdir(exist_ok=True)
            draft.rename(self.folder / id)
            sync(self.folder)
        return self.get(id)

    def remove(self, id: str) -> None:
        (self.folder / id / "manifest.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder / id, ignore_errors=True)

    def snapshot(self, generation: str | None = None) -> "Tables":
        """Reopened when the register changes, or the manifest, which `forget` replaces."""
        if opened := self._opened.get(generation):
            watched, stamps, tables = opened
            if list(map(_stamp, watched)) == stamps:
                return tables
        self._opened = {None: live} if generation and (live := self._opened.get(None)) else {}
        while True:
            before = _stamp(str(self.pointer))
            id = self.get(generation).id if generation else self.register().live
            if not id:
                raise Unavailable(
                    f"There is no generation in {self.home}. Build one with `alsobought run LOGS`."
                )
            watched = [str(self.pointer), str(self.folder / id / "manifest.json")]
            stamps = [before, _stamp(watched[1])]
            try:
                tables = Tables(Generation(self.folder / id))
            except (Problem, OSError, KeyError, ValueError) as error:
                if list(map(_stamp, watched)) == stamps:
                    cause = (
                        str(error).rstrip(".")
                        if (self.folder / id).exists()
                        else f"{self.folder / id} is gone"
                    )
                    raise Unavailable(
                        f"Cannot read generation {id}: {cause}. "
                        "Go back with `alsobought rollback`, or build another with `alsobought run`."
                    ) from error
            else:
                self._opened[generation] = watched, stamps, tables
                return tables


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 (Every look-up comes here, and a Path is slower.)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


class Dictionary:
    def __init__(self, generation: Generation, table: str) -> None:
        names = generation.names(table)
        self.texts, self.columns = Texts.mapped(names.file), names.columns
        self.position = names.columns["position"].data

    def number(self, id: str) -> int | None:
        at = self.texts.find(id)
        return None if at is None else self.columns["number"].item(at)

    def entries(self, columns: dict[str, np.ndarray]) -> Entries:
        return Entries(Spelled(self.texts, self.position, columns["number"]), columns)


class Tables:
    """A snapshot. Every file is mapped at the start, so it can still be read after it has been removed."""

    def __init__(self, generation: Generation) -> None:
        self.id, self.model = generation.id, generation.manifest.model
        self.items, self.users = Dictionary(generation, "items"), Dictionary(generation, "customers")
        self.similar, self.recommended, self.histories = map(
            generation.lists, ("neighbours", "recommendations", "histories")
        )
        generation.verify()
        users = self.items.columns["users"][:POPULAR_ITEMS]
        users = users[users > 0]
        self.ranking = self.items.entries({"number": np.arange(len(users), dtype=np.int32), "users": users})

    def neighbours(self, items: Sequence[str]) -> list[Entries | None]:
        return [None if n is None else self._row(self.similar, n) for n in map(self.items.number, items)]

    def customers(self, users: Sequence[str]) -> list[Customer | None]:
        return [
            None if n is None else Customer(self._row(self.recommended, n), self._row(self.histories, n))
            for n in map(self.users.number, users)
        ]

    def popular(self) -> Entries:
        return self.ranking

    def _row(self, lists: Lists, number: int) -> Entries:
        start = lists.start.item(number)
        where = slice(start, start + lists.size.item(number))
        return self.items.entries({name: column[where] for name, column in lists.columns.items()})
