"""User-based collaborative filtering: a user is shown the items of similar users.

Similar users are found by the item-based model's own scripts, with users and items swapped and without weights.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from alsobought.models import collectors, sizing
from alsobought.models.item_based import BORROW, HISTORIES, POPULARITY, RECOMMEND, SIMILARITY
from alsobought.models.stage import Model, Stage
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists

if TYPE_CHECKING:
    from alsobought.models.fitting import Fit
    from alsobought_mr.model.scorer import Voters

GROUP = "user-based"

AUDIENCES = Stage(
    name="audiences",
    summary="Finds each item's newest users.",
    group=GROUP,
    script="audiences",
    source=HISTORIES,
    weighted=False,
    shards=sizing.by_events,
)
ACTIVITY = replace(
    POPULARITY,
    name="activity",
    summary="Counts each user's items and numbers the users.",
    group=GROUP,
    source=AUDIENCES,
    collector=collectors.UsersCollector,
)
USER_SIMILARITY = replace(
    SIMILARITY,
    name="user-similarity",
    summary="Keeps each user's most similar users.",
    group=GROUP,
    source=AUDIENCES,
    after=(ACTIVITY,),
    side=lambda parameters: ["users"],
    weighted=False,
    options=lambda work: {"dictionary": "users"},
    beyond_shard=partial(sizing.beyond_pairs, dictionary="users"),
    collector=partial(collectors.ListsCollector, dictionary="users", name="user-{}"),
    keeps_output=True,
    must_count=("neighbours", "no two users share an item (pairs=0). Give more logs, or check input.item"),
)
BASKETS = Stage(
    name="baskets",
    summary="Adds up the items of each user's neighbours, for one part of the items at a time.",
    group=GROUP,
    script="baskets",
    source=HISTORIES,
    joined=USER_SIMILARITY,
    after=(POPULARITY,),
    side=lambda parameters: ["items", "users"],
    options=lambda work: {"parts": sizing.basket_parts(work)},
    shards=sizing.by_neighbours,
    beyond_shard=sizing.beyond_neighbours,
)
USER_RECOMMEND = replace(
    RECOMMEND,
    name="user-recommend",
    summary="Keeps each user's best items.",
    group=GROUP,
    script="user_recommend",
    joined=BASKETS,
    after=(),
    side=lambda parameters: ["items"],
    shards=sizing.by_events,
)


def voters(fit: "Fit", asked: Histories, items: np.ndarray, parameters: Parameters) -> "Voters":
    from alsobought.models.fitting import Fit
    from alsobought_mr.model.scorer import Voters

    histories = fit.histories
    users = Fit(histories.swapped(), cap=parameters.max_users_per_item, threads=fit.threads)
    rows = users.numbers(asked.user_id.filter(asked.kept > 0))
    by_id = histories.user_id.arg_sort().to_numpy()
    by_number = by_id[histories.kept[by_id] > 0][users.position]
    is_common = fit.users[fit.position][fit.counted] >= parameters.min_voter_users
    bounds = arrays.offsets(is_common)[arrays.offsets(histories.kept)]
    baskets = Lists(
        start=bounds[by_number],
        size=np.diff(bounds).astype(np.int32)[by_number],
        number=fit.counted[is_common],
    )
    neighbours = users.neighbours(parameters.unweighted(), rows=rows)["neighbours"]
    found = Voters.similar_users(rows, neighbours=neighbours, baskets=baskets)
    # A user who kept no item has no neighbours.
    return replace(found, bounds=found.bounds[arrays.offsets(asked.kept > 0)])


USER_BASED = Model(
    stages=(
        HISTORIES,
        POPULARITY,
        SIMILARITY,
        BORROW,
        AUDIENCES,
        ACTIVITY,
        USER_SIMILARITY,
        BASKETS,
        USER_RECOMMEND,
    ),
    voters=voters,
    has_weights=False,
    serves_newcomers=False,
)
