"""What every group of settings has in common."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

Value = TypeVar("Value")


def _listed(value: object) -> object:
    """Outside a file, a setting is one text. It stands for one value, unless it is a list as TOML writes it."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(tomllib.TOMLDecodeError, RecursionError):  # It may be a name such as `[Sale] Mugs`.
            return tomllib.loads(f"list = {value}")["list"]
    return value if isinstance(value, list | tuple) else [] if value == "" else [value]


Several = Annotated[tuple[Value, ...], BeforeValidator(_listed)]
MaybePath = Annotated[Path | None, BeforeValidator(lambda path: path or None)]


class Section(BaseModel):
    """Frozen, and strict about unknown keys. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )
