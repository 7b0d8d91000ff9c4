"""A query is all that a caller asks for one list. The API, the commands, Python and the page all declare it here."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from alsobought.core.errors import Refusal
from alsobought.settings.placements import NO_LIST, BoostText, ConditionText, Text
from alsobought_mr.events import NAMES, WORDS
from alsobought_mr.parsing.guests import VISITOR
from alsobought_mr.parsing.text import fold_word, normalise_id

MAX_N, MAX_OFFSET, MAX_IDS, MAX_SLOTS = 1_000, 10_000, 1_000, 50
USUAL_N = 10
Model = TypeVar("Model", bound=BaseModel)
Question = Literal["item", "user", "visit", "shop"]
PLACEMENTS_FOR: dict[Question, tuple[str, ...]] = {
    "item": ("similar", "bought-together", "also-viewed"),
    "user": ("for-you", "buy-again"),
    "visit": ("for-you", "buy-again", "bought-together"),
    "shop": ("popular", "trending"),
}
"""The built-in placements that can answer each question. The first is its default."""
ANYWHERE = PLACEMENTS_FOR["user"] + PLACEMENTS_FOR["shop"]
"""These need no item, so an experiment may put them in place of any list."""
BEHAVIOURS = {word: name for word, name in (WORDS | {"pv": "click"}).items() if name != "cancel"}


def _as_text(id: object) -> object:
    """The text of a list or of None would pass for an unknown id, and get best-sellers without a word."""
    if not isinstance(id, str) and (id is None or isinstance(id, Iterable | bool)):
        raise ValueError(f"an id is one text or number, not {type(id).__name__}. Give one id at a time")
    return str(id)


def _as_list(given: Any) -> list[Any]:
    """One value by itself counts as a list of one, and not as its letters."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    return list(given) if is_list else [] if given == "" else [given]


def _as_behaviour(word: str) -> str:
    if fold_word(word) not in BEHAVIOURS:
        raise ValueError(
            f"a behaviour is one of {', '.join(sorted({*BEHAVIOURS.values()}, key=NAMES.index))}"
        )
    return BEHAVIOURS[fold_word(word)]


Id = Annotated[
    Text, AfterValidator(normalise_id), BeforeValidator(_as_text, json_schema_input_type=str | int)
]
Behaviour = Annotated[Text, AfterValidator(_as_behaviour)]
Listed = BeforeValidator(_as_list)


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        return validated(cls, given)


def validated(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal(explained(error)) from None


def explained(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    where = ".".join(str(part)[:100] for part in first["loc"]) or "body"
    return f"{where}: {first['msg'].removeprefix('Value error, ')}."


class Person(Value):
    user: Id | None = None
    """The customer who will see the list. It leaves out what they own or dislike."""
    visitor: Id | None = None
    """The id of the browser that will show the list."""

    @property
    def people(self) -> list[str]:
        """Return their ids as stored. A visitor's never leads to a customer, since browsers are shared."""
        people = [] if self.user is None else [self.user]
        return people if self.visitor is None else [*people, VISITOR + self.visitor]


class Options(Person):
    """Every look-up takes these. docs/placements.md explains the rules."""

    n: int | None = Field(None, ge=1, le=MAX_N)
    """How many items: ten, or all candidates, by default."""
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    """Skip this many items."""
    placement: Text = ""
    """A built-in placement, or one that the settings name."""
    exclude: Annotated[tuple[Id, ...], Field(max_length=MAX_IDS), Listed] = ()
    """Items to leave out."""
    category: Annotated[tuple[Text, ...], Field(max_length=MAX_IDS), Listed] = ()
    """Only items of one of these categories in the catalogue."""
    filter: Annotated[tuple[ConditionText, ...], Field(max_length=50), Listed] = ()
    """Conditions on the catalogue's columns, such as `brand=Acme` or `price<=20`."""
    pin: Annotated[tuple[Id, ...], Field(max_length=MAX_IDS), Listed] = ()
    """Items that come first."""
    boost: Annotated[tuple[BoostText, ...], Field(max_length=50), Listed] = ()
    """Conditions with a factor for the score, such as `brand=Acme*1.5`."""
    max_per_category: int = Field(0, ge=0)
    """At most this many items of one category."""
    one_per: Text = ""
    """A catalogue column. The list has one item for each of its values."""
    fields: Annotated[tuple[Text, ...], Field(max_length=50), Listed] = ()
    """Columns of the catalogue to give with each item, such as `price`."""
    explain: bool = False
    """Say in `because` which of the person's items caused each recommendation."""


REPEATABLE = tuple(name for name, field in Options.model_fields.items() if field.default == ())


class Event(Value):
    item_id: Id
    behaviour: Behaviour = "buy"


def _as_event(item: object) -> object:
    return item if isinstance(item, Mapping | Event) else {"item_id": item}


class Query(Options):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": ["A", {"item_id": "B", "behaviour": "click"}]}]}
    )

    item_id: Id | None = None
    """The item whose page will show the list."""
    items: (
        Annotated[
            tuple[
                Annotated[Event, BeforeValidator(_as_event, json_schema_input_type=str | int | Event)], ...
            ],
            Field(max_length=MAX_IDS),
            Listed,
        ]
        | None
    ) = None
    """What has happened since the last run, oldest first. A plain id counts as bought."""
    candidates: Annotated[tuple[Id, ...], Field(max_length=MAX_IDS), Listed] | None = None
    """Order exactly these ids."""
    question: SkipJsonSchema[Question | None] = None
    """What a route or a method asks about. Without it, that follows from the other fields."""
    arm: SkipJsonSchema[str] = Field("", max_length=0)
    """The arm of an experiment that answers, which no caller may choose."""

    @property
    def count(self) -> int:
        if self.candidates is not None:
            return self.n or MAX_N
        return 0 if self.arm == NO_LIST else self.n or USUAL_N

    @property
    def suitable(self) -> tuple[str, ...]:
        """Return the built-in placements that can answer, with the default first."""
        if self.item_id is not None:
            own = PLACEMENTS_FOR["item"]
        elif self.items is not None or self.candidates is not None:
            own = PLACEMENTS_FOR["visit"]
        else:
            own = PLACEMENTS_FOR[self.question] if self.question in ("user", "shop") else ANYWHERE
        return tuple(dict.fromkeys(own + ANYWHERE)) if self.arm and self.candidates is None else own


def _without_nulls(given: Any) -> Any:
    is_object = isinstance(given, Mapping)
    return {name: value for name, value in given.items() if value is not None} if is_object else given


class Page(Person):
    slots: tuple[Query, ...] = Field(min_length=1, max_length=MAX_SLOTS)
    """The lists of one page, in the order in which they may choose their items."""
    distinct: bool = True
    """Whether an item, or another variant of it, stays out of the later slots."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_not_given(cls, page: Any) -> Any:
        if isinstance(page := _without_nulls(page), dict) and isinstance(page.get("slots"), list | tuple):
            page["slots"] = list(map(_without_nulls, page["slots"]))
        return page

    @property
    def queries(self) -> list[Query]:
        person = self.model_dump(include={"user", "visitor"}, exclude_none=True)
        return [slot.model_copy(update=person) for slot in self.slots]
