"""Stage of the user-based model: each user's best items, by the votes of similar users."""

from collections.abc import Iterator

import numpy as np

from alsobought_mr.model.histories import Histories
from alsobought_mr.model.scorer import Voters
from alsobought_mr.recommend import recommend
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary, Lists


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    dictionary = Dictionary(task.side / "users")
    neighbours, baskets = Lists.open(task.side / "user-neighbours"), Lists.open(task.side / "baskets")

    def voters_of(histories: Histories, items: np.ndarray) -> Voters:
        users = dictionary.numbers(histories.user_id.filter(histories.kept > 0))
        return Voters.similar_users(histories, users=users, neighbours=neighbours, baskets=baskets)

    return recommend(task, records, voters_of)


if __name__ == "__main__":
    main(mapper)
