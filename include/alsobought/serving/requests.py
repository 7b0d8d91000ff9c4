"""What a request may ask."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StringConstraints

from alsobought.serving.answers import MAX_IDS, MAX_N

MAX_LETTERS = 1_024
Text = Annotated[str, StringConstraints(max_length=MAX_LETTERS)]
Ids = Annotated[list[Text | StrictInt], Field(max_length=MAX_IDS)]


class Options(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    n: int = Field(10, ge=1, le=MAX_N)
    """How many items."""
    exclude: list[Text] = Field(default_factory=list, max_length=MAX_IDS)
    """Items to leave out."""
    category: Text = ""
    """Only items of this category in the catalogue."""


class PersonalOptions(Options):
    explain: bool = False
    """Say in `because` which of the customer's items caused each recommendation."""


class Cart(PersonalOptions):
    """The options may be given here or in the query. Those here win, but both lists of `exclude` count."""

    model_config = ConfigDict(extra="forbid")

    items: Ids
    """Oldest first."""
    exclude: Ids | None = None  # type: ignore[assignment]
    category: Text | None = None  # type: ignore[assignment]
