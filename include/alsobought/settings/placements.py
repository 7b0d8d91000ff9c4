"""A placement is a spot on the shop's site: one kind of list, with the shop's rules."""

import datetime as dt
import re
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from alsobought.generations.tables import PLACEMENTS
from alsobought.settings.section import Section, Several
from alsobought_mr.parsing.text import fold_word

CONDITION = re.compile(r"(?s)([^<>=!]+)(<=|>=|!=|=|<|>)(.*)")
BOOST = re.compile(r"(?s)(.+)\*\s*(\d{1,6}(?:\.\d+)?)\s*")
NUMBER, DATE, TODAY = r"-?\d+(\.\d+)?", r"\d{4}-\d\d-\d\d", "today"
MOST_VALUES, MAX_LETTERS = 1_000, 1_024

Text = Annotated[str, StringConstraints(max_length=MAX_LETTERS)]


def _is_condition(text: str) -> str:
    if not (parts := CONDITION.fullmatch(text)):
        raise ValueError("a condition is a column, one of = != < <= > >= and a value, as in brand=Acme")
    operator, value = parts[2], parts[3].strip()
    if re.match(r"=|[<>]\s*(-?[\d.-]+|today)$", parts[3].rstrip()):
        raise ValueError(f"{operator}{value[0]} is none of = != < <= > >=")
    if re.fullmatch(DATE, value):
        dt.date.fromisoformat(value)
    elif operator not in ("=", "!=") and not re.fullmatch(f"{NUMBER}|(?i:{TODAY})", value):
        raise ValueError(
            f"{operator} needs a number or a date, as in price<=19.99, launch<=today or ends>2025-03-25"
        )
    return text


def _is_boost(text: str) -> str:
    if not (parts := BOOST.fullmatch(text)):
        raise ValueError("a boost is a condition, * and a factor, as in brand=Acme*1.5")
    _is_condition(parts[1])
    return text


ConditionText = Annotated[Text, AfterValidator(_is_condition)]
BoostText = Annotated[Text, AfterValidator(_is_boost)]


class Rules(Section):
    category: Several[Text] = Field((), max_length=MOST_VALUES)
    """Only items of one of these categories. Any level of a path such as `Kitchen > Mugs` matches."""
    filter: Several[ConditionText] = Field((), max_length=50)
    """Conditions on the catalogue's columns, such as `brand=Acme` or `price<=20`."""
    block: Several[Text] = Field((), max_length=100_000)
    """Items that are never shown, such as postage."""
    pin: Several[Text] = Field((), max_length=MOST_VALUES)
    """Items that come first, if the other rules allow them."""
    boost: Several[BoostText] = Field((), max_length=50)
    """Conditions with a factor for the score of the items that meet them, such as `brand=Acme*1.5`."""
    max_per_category: int = Field(0, ge=0)
    """At most this many items of one category; 0 is any number."""
    one_per: Text = ""
    """A catalogue column, such as `series`. A list has one item for each value, and none with its page's own."""

    @property
    def columns(self) -> set[str]:
        """Return the columns of the catalogue that these rules read."""
        named = {re.split("[<>=!]", text)[0] for text in (*self.filter, *self.boost)} | {self.one_per}
        return set(
            map(fold_word, named | {"category" * bool(any(self.category) or self.max_per_category)})
        ) - {""}


class Placement(Rules):
    list: str = ""
    """The built-in placement whose list it shows. A placement with a built-in name needs none."""

    @field_validator("list")
    @classmethod
    def _is_built_in(cls, name: str) -> str:
        if name not in PLACEMENTS:
            raise ValueError(f"choose from {', '.join(PLACEMENTS)}")
        return name


NO_LIST = "none"


class Experiment(Section):
    placement: str
    """The requests for this placement take part."""
    arms: Several[str] = Field(min_length=2, max_length=10)
    """The placements to compare, or `none` for no list. The first is the control."""
