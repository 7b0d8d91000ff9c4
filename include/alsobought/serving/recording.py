"""Put a request in its experiment's arm, and record the list that it gets."""

import secrets
import time
from typing import NamedTuple

from alsobought.feedback.experiments import arm_of
from alsobought.feedback.journal import Shown
from alsobought.serving.answers import Answer
from alsobought.serving.incoming import named
from alsobought.serving.query import Query
from alsobought.settings import Settings
from alsobought.settings.placements import NO_LIST
from alsobought_mr.events import ITEMS_SEPARATOR


class Assignment(NamedTuple):
    query: Query
    """The query to answer, which has the arm and its placement."""
    experiment: str = ""

    def shown(self, answer: Answer) -> Shown:
        """Give the answer its `request` and its `experiment`, and return the record of it."""
        query = self.query
        answer["request"] = secrets.token_hex(12)
        if self.experiment:
            answer["experiment"] = {"name": self.experiment, "arm": query.arm}
        return Shown(
            user=named(query.user),
            visitor=named(query.visitor),
            request=answer["request"],
            time=time.time_ns() // 1000,
            placement="" if query.arm == NO_LIST else query.placement or query.suitable[0],
            experiment=self.experiment,
            arm=query.arm,
            items=ITEMS_SEPARATOR.join([item["item_id"] for item in answer["items"]]),
        )


def assign(query: Query, settings: Settings) -> Assignment:
    """The arm follows from the visitor id, or else from the user's. A request with neither takes no part."""
    placement, person = query.placement or query.suitable[0], named(query.visitor) or named(query.user)
    name = next((name for name, each in settings.experiments.items() if each.placement == placement), None)
    if not name or not person:
        return Assignment(query)
    arm = arm_of(name, settings.experiments[name].arms, person)
    changes = {"arm": arm, "placement": placement if arm == NO_LIST else arm}
    return Assignment(query.model_copy(update=changes), name)
