"""A placement is a spot on the shop's site: one kind of list, with the shop's rules."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from alsobought.generations.tables import PLACEMENTS
from alsobought.settings.section import Section, Several

CONDITION = re.compile(r"(?s)([^<>=!]+)(<=|>=|!=|=|<|>)(.*)")
BOOST = re.compile(r"(?s)(.+)\*\s*(\d{1,6}(?:\.\d+)?)\s*")
MOST_VALUES = 1_000

Text = Annotated[str, StringConstraints(max_length=1_024)]


def _is_condition(text: str) -> str:
    if not (parts := CONDITION.fullmatch(text)):
        raise ValueError("a condition is a column, one of = != < <= > >= and a value, as in brand=Acme")
    if parts[2] not in ("=", "!=") and not re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", parts[3]):
        raise ValueError(f"{parts[2]} needs a number, as in price<=19.99")
    return text


def _is_boost(text: str) -> str:
    if not (parts := BOOST.fullmatch(text)):
        raise ValueError("a boost is a condition, * and a factor, as in brand=Acme*1.5")
    _is_condition(parts[1])
    return text


class Rules(Section):
    category: Several[Text] = Field((), max_length=MOST_VALUES)
    """Only items of one of these categories. Any level of a path such as `Kitchen > Mugs` matches."""
    filter: Several[Annotated[Text, AfterValidator(_is_condition)]] = Field((), max_length=50)
    """Conditions on the catalogue's columns, such as `brand=Acme` or `price<=20`."""
    block: Several[Text] = Field((), max_length=100_000)
    """Items that are never shown, such as postage."""
    pin: Several[Text] = Field((), max_length=MOST_VALUES)
    """Items that come first, if the other rules allow them."""
    boost: Several[Annotated[Text, AfterValidator(_is_boost)]] = Field((), max_length=50)
    """Conditions with a factor for the score of the items that meet them, such as `brand=Acme*1.5`."""
    max_per_category: int = Field(0, ge=0)
    """At most this many items of one category; 0 is any number."""
    one_per: Text = ""
    """A catalogue column that names the product of each variant, such as `handle`. A list has one variant of each."""


class Placement(Rules):
    list: str = ""
    """The built-in placement whose list it shows. A placement with a built-in name needs none."""

    @field_validator("list")
    @classmethod
    def _is_built_in(cls, name: str) -> str:
        if name not in PLACEMENTS:
            raise ValueError(f"choose from {', '.join(PLACEMENTS)}")
        return name
