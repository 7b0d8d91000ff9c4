"""Which list a placement shows, and the rules of the shop, the placement and the request, put together."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from alsobought.catalogue.products import Condition
from alsobought.core.errors import Refusal
from alsobought.core.files import stamp
from alsobought.core.home import Home
from alsobought.generations.tables import PLACEMENTS, Table
from alsobought.settings import Settings
from alsobought.settings.placements import BOOST, CONDITION, Rules
from alsobought_mr.parsing.text import fold_word, normalise_id

log = logging.getLogger(__name__)

TRUST_SECONDS = 0.2
"""The settings file is looked at no more often than this."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """All that decides which items of a table are shown, and in which order."""

    table: Table
    conditions: tuple[Condition, ...]
    blocked: tuple[frozenset[str], ...]
    pinned: tuple[str, ...]
    boosts: tuple[tuple[Condition, float], ...]
    limits: tuple[tuple[str, int], ...]
    """A list has at most so many items with one value in each of these columns."""
    show_missing: bool

    @property
    def has_rules(self) -> bool:
        return bool(self.conditions or self.boosts or self.limits or self.blocked or self.pinned)

    def check(self, *, has_catalogue: bool) -> None:
        if not has_catalogue and (self.conditions or self.boosts or self.limits):
            raise Refusal("Categories, filters and boosts need a catalogue. Set catalogue.path.")


class Placements:
    """This follows the settings files, so a change of rules needs neither a run nor a restart."""

    def __init__(self, settings: Settings, on_change: Callable[[Settings], None] = lambda _: None) -> None:
        self._settings, self._policy, self._on_change = settings, _policies(settings), on_change
        self._files = settings.file, Home(settings.home).demo_settings
        self._stamps, self._trusted_until = list(map(stamp, self._files)), 0.0
        self.problem: str | None = None
        """Why the settings file as it now stands is not in use."""

    def policy(self, name: str, **rules: Any) -> Policy:
        """`rules` are those of one request, with the keys of `[rules]`."""
        if (now := time.monotonic()) > self._trusted_until:
            self._trusted_until = now + TRUST_SECONDS
            self._catch_up()
        return self._policy(name, **{key: _hashable(value) for key, value in rules.items() if value})

    def _catch_up(self) -> None:
        found = list(map(stamp, self._files))
        # An editor empties or removes a file while it saves it, and no blocked item may show meanwhile.
        is_gone = self._stamps[0] and not found[0]
        is_fresh = any(abs(time.time_ns() - each[0]) < TRUST_SECONDS * 1e9 for each in found if each)
        if found == self._stamps or is_gone or is_fresh:
            return
        self._stamps = found
        try:
            settings = self._settings.read_again()
            self._policy, self.problem = _policies(settings), None
            self._on_change(settings)
        except Refusal as refusal:
            self.problem = str(refusal)
            log.warning("%s The rules as last read stay in use.", refusal)


def _policies(settings: Settings) -> Callable[..., Policy]:
    shared = {"": settings.rules, **settings.placements}
    blocked = {name: frozenset(map(normalise_id, rules.block)) for name, rules in shared.items()}

    @lru_cache(1024)
    def policy(name: str, **requested: Any) -> Policy:
        placement = settings.placements.get(name)
        if not (table := PLACEMENTS.get((placement and placement.list) or name)):
            names = ", ".join({**PLACEMENTS, **settings.placements})
            raise Refusal(f"There is no placement {name[:100]!r}. Choose from {names}.")
        try:
            own = Rules(**requested)
        except ValidationError as error:
            first = error.errors()[0]
            raise Refusal(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}.") from None
        layers = [own, *filter(None, [placement]), settings.rules]
        lists = (frozenset(map(normalise_id, own.block)), blocked.get(name), blocked[""])
        limits = [("category", rules.max_per_category) for rules in layers if rules.max_per_category]
        return Policy(
            table=table,
            conditions=tuple(each for rules in layers for each in _conditions(rules)),
            blocked=tuple(filter(None, lists)),
            pinned=tuple(normalise_id(id) for rules in layers for id in rules.pin),
            boosts=tuple(_boost(text) for rules in layers for text in rules.boost),
            limits=(*limits, *((rules.one_per, 1) for rules in layers if rules.one_per)),
            show_missing=settings.catalogue.show_missing,
        )

    return policy


def _conditions(rules: Rules) -> Iterator[Condition]:
    """Several values for one column, as in brand=Acme and brand=Zenith, allow any of them."""
    allowed: dict[str, list[str]] = defaultdict(list)
    if categories := tuple(filter(None, rules.category)):
        yield Condition("category", "=", categories)
    for condition in map(_condition, rules.filter):
        if condition.operator == "=":
            allowed[fold_word(condition.column)] += condition.values
        else:
            yield condition
    yield from (Condition(column, "=", tuple(values)) for column, values in allowed.items())


def _condition(text: str) -> Condition:
    parts = CONDITION.fullmatch(text)
    assert parts
    return Condition(parts[1].strip(), parts[2], (parts[3].strip(),))


def _boost(text: str) -> tuple[Condition, float]:
    parts = BOOST.fullmatch(text)
    assert parts
    return _condition(parts[1]), float(parts[2])


def _hashable(value: Any) -> Sequence[str] | str | int:
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value)) if is_list else value
