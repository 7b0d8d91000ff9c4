"""A policy is a placement's table, with the rules of the shop, the placement and the request put together."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from alsobought.catalogue.conditions import Condition
from alsobought.core.errors import Refusal
from alsobought.generations.tables import PLACEMENTS, Table
from alsobought.settings import Settings
from alsobought.settings.placements import BOOST, CONDITION, TODAY, Rules
from alsobought_mr.parsing.text import fold_word, normalise_id


class Requested(NamedTuple):
    """The rules of one request."""

    category: tuple[str, ...] = ()
    filter: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    boost: tuple[str, ...] = ()
    max_per_category: int = 0
    one_per: str = ""


class Limit(NamedTuple):
    """A list has at most so many items with one value in a column."""

    column: str
    most: int
    is_variants: bool
    """Whether items with one value are versions of one thing, so that a page shows none with its own."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Each rule that can remove an item is under its name, as the settings spell it."""

    name: str
    """The built-in placement whose list it shows."""
    conditions: dict[str, Condition]
    blocked: dict[str, tuple[str, ...]]
    limits: dict[str, Limit]
    pinned: tuple[str, ...]
    boosts: tuple[tuple[Condition, float], ...]
    show_missing: bool

    @cached_property
    def table(self) -> Table:
        return PLACEMENTS[self.name]

    @property
    def needs_catalogue(self) -> bool:
        return bool(self.conditions or self.boosts or self.limits)

    @property
    def has_rules(self) -> bool:
        return bool(self.needs_catalogue or self.blocked or self.pinned)


def built_in(settings: Settings, placement: str) -> str:
    """Return the built-in placement whose list a placement shows."""
    own = settings.placements.get(placement)
    if (name := (own and own.list) or placement) not in PLACEMENTS:
        names = ", ".join({**PLACEMENTS, **settings.placements})
        raise Refusal(f"There is no placement {placement[:100]!r}. Choose from {names}.")
    return name


def policy_of(settings: Settings, placement: str, requested: Requested, *, today: dt.date) -> Policy:
    own = (
        {f"placements.{placement}": settings.placements[placement]}
        if placement in settings.placements
        else {}
    )
    saved = {**own, "rules": settings.rules}
    layers: dict[str, Rules | Requested] = {"request": requested, **saved}
    return Policy(
        name=built_in(settings, placement),
        conditions={
            f"{layer}.{key}: {each}": each
            for layer, rules in layers.items()
            for key, each in _conditions(rules, today)
        },
        blocked={f"{layer}.block": rules.block for layer, rules in saved.items() if rules.block},
        limits={
            f"{layer}.{name}": limit for layer, rules in layers.items() for name, limit in _limits(rules)
        },
        pinned=tuple(normalise_id(id) for rules in layers.values() for id in rules.pin),
        boosts=tuple(_boost(text, today) for rules in layers.values() for text in rules.boost),
        show_missing=settings.catalogue.show_missing,
    )


def _conditions(rules: Rules | Requested, today: dt.date) -> Iterator[tuple[str, Condition]]:
    """Several values for one column, as in brand=Acme and brand=Zenith, allow any of them."""
    allowed: dict[str, list[str]] = defaultdict(list)
    if categories := tuple(filter(None, rules.category)):
        yield "category", Condition("category", "=", categories)
    for condition in (_condition(text, today) for text in rules.filter):
        if condition.operator == "=":
            allowed[fold_word(condition.column)] += condition.values
        else:
            yield "filter", condition
    yield from (("filter", Condition(column, "=", tuple(values))) for column, values in allowed.items())


def _limits(rules: Rules | Requested) -> Iterator[tuple[str, Limit]]:
    if rules.one_per:
        yield f"one_per = {rules.one_per}", Limit(rules.one_per, 1, is_variants=True)
    if most := rules.max_per_category:
        yield f"max_per_category = {most}", Limit("category", most, is_variants=False)


def _condition(text: str, today: dt.date) -> Condition:
    parts = CONDITION.fullmatch(text)
    assert parts
    column, operator, value = (part.strip() for part in parts.groups())
    if value.lower() != TODAY:
        return Condition(column, operator, (value,))
    # With `=`, a cell may also hold the word itself.
    return Condition(column, operator, (str(today), value) if operator in ("=", "!=") else (str(today),))


def _boost(text: str, today: dt.date) -> tuple[Condition, float]:
    parts = BOOST.fullmatch(text)
    assert parts
    return _condition(parts[1], today), float(parts[2])
