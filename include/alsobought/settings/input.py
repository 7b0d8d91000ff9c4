"""Settings for reading logs."""

import io
import re
import zoneinfo
from typing import Literal

from pydantic import Field, field_validator

from alsobought.settings.section import Section
from alsobought_mr.events import LOGGED
from alsobought_mr.parsing.input import Input as PlainInput

Meaning = Literal[*LOGGED, "ignore"]  # type: ignore[valid-type]


class Input(Section):
    user: str | None = None
    """The user's column, as a name or a 1-based position, or `none` if all are guests. Default: by name, else 1."""
    item: str | None = None
    """The item's column. Default: by header name, else 2."""
    behaviour: str | None = None
    """The behaviour's column, or `none` if every row is a purchase. Default: by header name, else 3."""
    time: str | None = None
    """The time's column, or `none` if the log has no times. Default: by header name, else 4."""
    visitor: str | None = None
    """The column of ids for rows that have no user, or `none` to leave such rows out. Default: by header name."""
    order: str | None = None
    """The column of order ids, or `none`. Default: by header name."""
    quantity: str | None = None
    """The column of quantities. A negative quantity, price or amount marks a return, unless this is `none`.
    Default: by header name."""
    price: str | None = None
    """The column of unit prices, in the shop's one currency, or `none`. Default: by header name."""
    status: str | None = None
    """The column of orders' statuses, or `none`. A cancelled, failed or refunded order is undone. Default: by header
    name."""
    item_separator: str | None = Field(None, min_length=1)
    """What separates the items of a cell that lists several, such as `,`; `none` if a cell is always one item."""
    behaviours: dict[str, Meaning] = Field(default_factory=dict)
    """What the log's own words and codes mean, as in `input.behaviours.4=buy`. Common words are built in."""
    time_format: str | None = None
    """A strptime pattern such as `%d/%m/%Y %H:%M`, for times that are ambiguous or not recognised."""
    timezone: str = "UTC"
    """The time zone in which days begin, and of times that have no offset."""
    encoding: str = "utf-8"
    """Encoding of text logs, such as `cp1252`, `gb18030` or `utf-16`."""
    max_rejected_share: float = Field(0.05, ge=0, le=1)
    """A log with more than this share of rejected rows is set aside, and the run that read it fails."""

    def for_readers(self) -> PlainInput:
        return PlainInput(**self.model_dump(exclude={"max_rejected_share"}))

    @field_validator("user", "item", "behaviour", "time", "visitor", "order", "quantity", "price", "status")
    @classmethod
    def _counts_from_one(cls, column: str | None) -> str | None:
        if column and column.strip().isdecimal() and not 1 <= int(column) <= 2000:
            raise ValueError("a position is from 1 to 2000")
        return column

    @field_validator("time_format")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        if pattern and not re.search("%[YyFDs]", pattern):
            raise ValueError("give a strptime pattern with a year, such as %d/%m/%Y %H:%M")
        return pattern

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            return name if name == "UTC" else zoneinfo.ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; give a name such as Europe/Berlin") from None

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; give a name such as cp1252") from None
        return name
