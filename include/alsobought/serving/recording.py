"""Put a request in its experiment's arm, and record the list that it gets."""

import secrets
import time
from typing import NamedTuple

from alsobought.feedback.experiments import arm_of
from alsobought.feedback.journal import Shown
from alsobought.serving.answers import Answer
from alsobought.serving.incoming import named
from alsobought.serving.policy import built_in
from alsobought.serving.query import Query
from alsobought.settings import Settings
from alsobought.settings.placements import NO_LIST
from alsobought_mr.events import ITEMS_SEPARATOR


class Assignment(NamedTuple):
    query: Query
    """The query to answer, which has the arm's placement."""
    experiment: str = ""
    arm: str = ""

    def shown(self, answer: Answer) -> Shown:
        """Give the answer its `request` and its `experiment`, and return the record of it."""
        query = self.query
        answer["request"] = secrets.token_hex(12)
        if self.experiment:
            answer["experiment"] = {"name": self.experiment, "arm": self.arm}
        return Shown(
            user=named(query.user),
            visitor=named(query.visitor),
            request=answer["request"],
            time=time.time_ns() // 1000,
            placement="" if self.arm == NO_LIST else query.placement or query.suitable[0],
            experiment=self.experiment,
            arm=self.arm,
            items=ITEMS_SEPARATOR.join([item["item_id"] for item in answer["items"]]),
        )


def assign(query: Query, settings: Settings) -> Assignment:
    """The arm follows from the visitor id, or else from the user's. A request with neither takes no part."""
    placement, person = query.placement or query.suitable[0], named(query.visitor) or named(query.user)
    name = next((name for name, each in settings.experiments.items() if each.placement == placement), None)
    if not name or not person:
        return Assignment(query)
    arm = arm_of(name, settings.experiments[name].arms, person)
    changes: dict[str, object] = {"is_blank": True} if arm == NO_LIST else {"placement": arm}
    if (
        arm != NO_LIST and built_in(settings, arm) not in query.suitable
    ):  # It may be best-sellers, for any question.
        own = [*filter(None, [query.item_id]), *(each.item_id for each in query.items or ())]
        changes |= {"item_id": None, "items": None, "question": None, "exclude": (*query.exclude, *own)}
    return Assignment(query.model_copy(update=changes), name, arm)
