"""Stage: each user's best items. It needs no shuffle, since the lists that vote are a memory-mapped side table.

Each user's history goes out with their list, so that the API can say which item caused a
recommendation and can keep the user's own items out of the popular ones that fill a short list.
"""

from collections.abc import Iterator

import numpy as np

from alsobought_mr.histories import Histories
from alsobought_mr.kernels import products as kernels
from alsobought_mr.model import weights as scoring
from alsobought_mr.records import arrays
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Lists, Names

BLOCK_ENTRIES = 1_000_000
WEAKEST_HIDDEN = {"seen": 0, "bought": 3, "none": 4}
"""For each `model.exclude`, the weakest behaviour that keeps an item off its user's list."""


def weights_of(histories: Histories, model: scoring.Model) -> np.ndarray:
    """How much each counted entry's neighbours count for its user."""
    if scoring.is_plain(model):
        return np.ones(len(histories.counted), np.float32)
    return scoring.voter_weights(model, histories.ago, histories.behaviour[histories.counted], histories.kept)


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    items, top_n = Names(task.side / "items"), task.params["top_n"]
    by_users = task.params["algorithm"] == "user"
    if by_users:
        users, similar_users = Names(task.side / "users"), Lists(task.side / "user-neighbours")
    lists = Lists(task.side / ("baskets" if by_users else "neighbours"))
    votes = lists.columns["vote" if "vote" in lists.columns else "score"]
    total = np.zeros(len(items), np.float32)

    for histories in Histories.read(records):
        item = items.numbers(histories.item_id)[histories.item]
        weight = np.zeros(len(item), np.float32)
        weight[histories.counted] = weights_of(histories, task.params)
        hidden = histories.behaviour >= WEAKEST_HIDDEN[task.params["exclude"]]
        hidden_bounds, hidden_items = arrays.offsets(hidden)[histories.bounds], item[hidden]
        if by_users:
            active = histories.kept > 0
            numbers = users.numbers(histories.user_id.filter(active))
            voters_of = np.zeros(len(active), np.int32)
            voters_of[active] = similar_users.size[numbers]
            similar = similar_users.rows(numbers)
            voters, weights = similar["number"], similar["score"]
        else:
            voters_of, voters, weights = histories.kept, item[histories.counted], weight[histories.counted]
        voter_bounds = arrays.offsets(voters_of)

        for some in arrays.batches(histories.size + top_n, BLOCK_ENTRIES):
            edges = slice(some.start, some.stop + 1)
            size, number, score = kernels.recommendations(
                *(voter_bounds[edges], voters, weights),
                *(lists.start, lists.size, lists.columns["number"], votes),
                *(hidden_bounds[edges], hidden_items, top_n, total),
            )
            task.counters["users"] += len(size)
            task.counters["lists"] += int(np.count_nonzero(size))
            task.counters["recommendations"] += len(number)
            entries = slice(histories.bounds[some.start], histories.bounds[some.stop])
            block = {
                "user_id": histories.user_id[some],
                "recommendations.size": size,
                "recommendations.number": number,
                "recommendations.score": score,
                "histories.size": histories.size[some],
                "histories.number": item[entries],
                "histories.weight": weight[entries],
                "histories.hidden": hidden[entries],
            }
            yield b"recommendations", task.pack(block)


if __name__ == "__main__":
    main(mapper)
