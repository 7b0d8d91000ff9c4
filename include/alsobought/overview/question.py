"""What a visitor of the page asks to see. It all stands in the page's address, so a preview can be shared."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import BaseModel, Field, StringConstraints

from alsobought.serving import query
from alsobought.serving.query import MAX_N, Query
from alsobought.settings.placements import Rules, Text

MOST_EVENTS = 50

Event = Annotated[str, StringConstraints(pattern=r"^(click|fav|cart|buy):", max_length=1_024)]
RULES = tuple(sorted(Rules.model_fields, key=lambda name: name != "filter"))
Rule = Annotated[str, StringConstraints(pattern=f"^({'|'.join(RULES)}):", max_length=1_024)]


class Question(BaseModel):
    kind: query.Question = "item"
    q: Text = ""
    """A user's id, or an item's id or words of its name. In a visit, this item is added to the others."""
    placement: Text = ""
    n: int = Field(0, ge=0, le=MAX_N)
    """The length of the list. With 0 it is that of the model's lists, and at least the API's usual ten."""
    visit: list[Event] = Field([], max_length=MOST_EVENTS)
    """The events of a made-up visit, oldest first, each as `behaviour:id`."""
    behaviour: Literal["click", "fav", "cart", "buy"] = "cart"
    """What the visitor does with the item `q`."""
    user: Text = ""
    """The user whose stored history comes before the visit."""
    rules: list[Rule] = Field([], max_length=MOST_EVENTS)
    """Rules to try, each as `name:value`."""
    rule: Annotated[str, StringConstraints(pattern=f"^({'|'.join(RULES)})$")] = RULES[0]
    value: Text = ""
    """With this value, `rule` is added to the others."""
    why: Text = ""
    """The id or name of an item whose place or absence is to be explained."""

    @property
    def events(self) -> list[dict[str, str]]:
        """Return the visit as the API takes it."""
        return [dict(zip(("behaviour", "item_id"), event.split(":", 1), strict=True)) for event in self.visit]

    def as_query(self, *, n: int) -> Query:
        """Return the query that the API's route for this question makes."""
        asked: dict[str, Any] = {
            "item": {"item_id": self.q},
            "user": {"user": self.q},
            "visit": {"items": self.events},
        }
        own = {"user": self.user or None} | asked.get(self.kind, {})
        return Query.of(question=self.kind, placement=self.placement, n=n, explain=True, **own)

    def but(self, **changes: Any) -> "Question":
        return self.model_copy(update=changes)

    def about(self, item: str) -> "Question":
        """Return the question once its words are known to mean this item."""
        if self.kind == "visit":
            return self.but(q="", visit=[*self.visit, f"{self.behaviour}:{item}"][-MOST_EVENTS:])
        return self.but(q=item)

    def fields(self, without: str) -> list[tuple[str, str]]:
        return parse_qsl(urlsplit(self.link(**{without: Question.model_fields[without].default})).query)

    def link(self, **changes: Any) -> str:
        """It leads to the preview, which lies below the results."""
        return f"?{urlencode(self.but(**changes).model_dump(exclude_defaults=True), doseq=True)}#lookup"
