"""Item-based collaborative filtering: a user is shown the neighbours of their own items."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from alsobought.generations.tables import RANKER
from alsobought.models import collectors, content, sizing
from alsobought.models.presets import CLASSIC, resolve
from alsobought.models.stage import Model, Stage
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters

if TYPE_CHECKING:
    from alsobought.models.fitting import Fit
    from alsobought_mr.model.scorer import Voters

HISTORIES = Stage(
    name="histories",
    summary="Finds each user's distinct, ordered, capped items.",
    group="user-histories",
    script="histories",
    shards=sizing.by_events,
    must_count=("interactions", "every event was undone, or model.sample_share left none"),
)
POPULARITY = Stage(
    name="popularity",
    summary="Counts each item's users and numbers the items.",
    group="co-occurrence",
    script="popularity",
    source=HISTORIES,
    shards=sizing.by_shares,
    collector=collectors.ItemsCollector,
    light=True,
)
SIMILARITY = Stage(
    name="similarity",
    summary="Counts co-occurrences and keeps each item's best neighbours, in histories, orders and visits.",
    group="co-occurrence",
    script="similarity",
    source=HISTORIES,
    after=(POPULARITY,),
    side=lambda parameters: ["items"],
    options=lambda work: {"dictionary": "items"},
    shards=sizing.by_pairs,
    beyond_shard=partial(sizing.beyond_pairs, dictionary="items"),
    collector=partial(collectors.ListsCollector, dictionary="items"),
    must_count=("neighbours", "no two items share a user (pairs=0). Give more logs, or check input.user"),
)
BORROW = Stage(
    name="borrow",
    summary="Lets new and rare items borrow from items of like name and category.",
    group="co-occurrence",
    script="borrow",
    prepare=content.words,
    after=(SIMILARITY,),
    side=lambda parameters: ["items", "words", *parameters.item_tables],
    applies=lambda settings: bool(settings.catalogue.path and resolve(settings.model, CLASSIC).borrowing),
    collector=content.BlendCollector,
    light=True,
)
RECOMMEND = Stage(
    name="recommend",
    summary="Adds up the neighbours of each user's items.",
    group="recommendations",
    script="recommend",
    source=HISTORIES,
    after=(SIMILARITY,),
    side=lambda parameters: ["items", parameters.voting_table, *[RANKER] * parameters.ranker],
    collector=collectors.CustomersCollector,
)


def voters(fit: "Fit", asked: Histories, items: np.ndarray, parameters: Parameters) -> "Voters":
    from alsobought_mr.model.scorer import Voters

    neighbours = fit.neighbours(parameters, rows=np.unique(items[asked.counted]))[parameters.voting_table]
    return Voters.own_items(asked, items=items, neighbours=neighbours, parameters=parameters)


ITEM_BASED = Model(
    stages=(HISTORIES, POPULARITY, SIMILARITY, BORROW, RECOMMEND),
    voters=voters,
    has_weights=True,
    serves_newcomers=True,
)
