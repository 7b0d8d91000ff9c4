"""What a request may ask."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StringConstraints

from alsobought.serving.answers import MAX_IDS, MAX_N, MAX_OFFSET

MAX_LETTERS = 1_024
Text = Annotated[str, StringConstraints(max_length=MAX_LETTERS)]
Id = Text | StrictInt
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Texts = Annotated[list[Text], Field(default_factory=list, max_length=MAX_IDS)]
REPEATABLE = ("exclude", "category", "filter", "pin", "boost")


class Options(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")

    n: int = Field(10, ge=1, le=MAX_N)
    """How many items."""
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    """Skip this many items."""
    placement: Text = ""
    """A built-in placement, or one that the settings name."""
    exclude: Texts
    """Items to leave out."""
    category: Texts
    """Only items of one of these categories in the catalogue."""
    filter: Texts
    """Conditions on the catalogue's columns, such as `brand=Acme` or `price<=20`."""
    pin: Texts
    """Items that come first."""
    boost: Texts
    """Conditions with a factor for the score, such as `brand=Acme*1.5`."""
    max_per_category: int = Field(0, ge=0)
    """At most this many items of one category."""
    one_per: Text = ""
    """A catalogue column. The list has one item for each of its values."""


class PersonalOptions(Options):
    explain: bool = False
    """Say in `because` which of the customer's items caused each recommendation."""


class Event(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: Id
    behaviour: Text = "buy"


class Cart(PersonalOptions):
    """The options may be given here or in the query. Those here win, but both lists of `exclude` count."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": ["A", {"item_id": "B", "behaviour": "click"}]}]}
    )

    items: Annotated[list[Id | Event], Field(max_length=MAX_IDS)] | None = None
    """What has happened since the last run, oldest first. A plain id counts as bought."""
    user: Id | None = None
    """This user's stored history comes before `items`."""
    candidates: Ids | None = None
    """Order exactly these ids."""
    exclude: Ids | None = None  # type: ignore[assignment]
    pin: Ids | None = None  # type: ignore[assignment]
    category: Text | Annotated[list[Text], Field(max_length=MAX_IDS)] | None = None  # type: ignore[assignment]
