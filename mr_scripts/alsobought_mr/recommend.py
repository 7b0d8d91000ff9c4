"""Stage: each user's best items. It needs no shuffle, since the lists that vote are a memory-mapped side table.

Each user's history goes out with their list, so that the API can score it again: to say which item
caused a recommendation, to go on past the stored ones, or to add what the user has done since.
"""

from collections.abc import Callable, Iterator

import numpy as np

from alsobought_mr.model import repeats
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.ranker import BUY_AGAIN, USERS, Questions, Ranker
from alsobought_mr.model.scorer import Hidden, Voters, best_items, entry_weights
from alsobought_mr.records import arrays
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary, Lists

BLOCK_ENTRIES = 1_000_000


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters = Parameters.of(task.params)
    neighbours = Lists.open(task.side / parameters.voting_table)

    def voters_of(histories: Histories, items: np.ndarray) -> Voters:
        return Voters.own_items(histories, items=items, neighbours=neighbours, parameters=parameters)

    return recommend(task, records, voters_of)


def recommend(
    task: Task, records: Iterator[Record], voters_of: Callable[[Histories, np.ndarray], Voters]
) -> Iterator[Record]:
    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / "items")
    rates = repeats.repeat_rates(dictionary.columns) if "buy-again" in parameters.placements else None
    top_n, ranker = parameters.top_n, Ranker.open(task.side / "ranker") if parameters.ranker else None
    for histories in Histories.read(records):
        items = dictionary.numbers(histories.item_id)[histories.item]
        voters, hidden = voters_of(histories, items), Hidden.of(histories, items=items, parameters=parameters)
        history = {"number": items, "weight": np.zeros(len(items), np.float32)}
        history["weight"][histories.counted] = entry_weights(histories, parameters)
        history["hidden"] = parameters.hides(histories.behaviour)
        history["behaviour"] = histories.behaviour
        history["starts_visit"] = np.diff(histories.time, prepend=0) != 0
        history["starts_visit"][histories.bounds[:-1]] = True
        if ranker:
            questions = Questions.of(histories, items=items, parameters=parameters)
            history |= {"days_ago": questions.days_ago, "events": questions.events}

        for users in arrays.batches(histories.size + top_n, BLOCK_ENTRIES):
            if ranker and USERS in ranker.trees:
                best = ranker.rank(USERS, questions.only(users), voters.lists, top_n=top_n, length=top_n)
            else:
                best = best_items(voters, hidden, users=users, length=top_n, items=len(dictionary))
            task.counters["users"] += len(best["size"])
            task.counters["lists"] += int(np.count_nonzero(best["size"]))
            task.counters["recommendations"] += len(best["number"])
            entries = slice(histories.bounds[users.start], histories.bounds[users.stop])
            block = {
                "user_id": histories.user_id[users],
                **{f"recommendations.{name}": column for name, column in best.items()},
                "histories.size": histories.size[users],
                **{f"histories.{name}": column[entries] for name, column in history.items()},
            }
            if ranker and BUY_AGAIN in ranker.trees:
                again = ranker.rank(
                    BUY_AGAIN, questions.only(users), voters.lists, top_n=top_n, length=repeats.MOST_ITEMS
                )
                block |= {f"buy-again.{name}": again[name] for name in ("size", "number", "score")}
            elif rates is not None and histories.purchases is not None:
                again = repeats.lists(
                    sizes=histories.size[users],
                    items=items[entries],
                    purchases=histories.purchases[entries],
                    rates=rates,
                )
                block |= {f"buy-again.{name}": column for name, column in again.items()}
            yield b"customers", task.pack(block)


if __name__ == "__main__":
    main(mapper)
