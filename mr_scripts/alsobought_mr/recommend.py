"""Stage: each user's best items. It needs no shuffle, since the lists that vote are a memory-mapped side table.

Each user's history goes out with their list, so that the API can score it again: to say which item
caused a recommendation, to go on past the stored ones, or to add what the user has done since.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from alsobought_mr.model import repeats, variants
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, as_shares, best_items, entry_weights
from alsobought_mr.model.weights import days_ago
from alsobought_mr.ranking.profiles import Profiles
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, Ranker
from alsobought_mr.records import arrays
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary, Lists

BLOCK_ENTRIES = 1_000_000
Customers = Mapping[str, pl.Series | np.ndarray]
"""A block of customers has their `user_id`, and the columns of their tables as `TABLE.COLUMN`."""


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters, dictionary = Parameters.of(task.params), Dictionary(task.side / "items")
    neighbours, top_n = Lists.open(task.side / parameters.voting_table), parameters.top_n
    ranker = Ranker.open(task.side / "ranker") if parameters.ranker else None
    counts_repeats = "buy-again" in parameters.placements and not (ranker and BUY_AGAIN in ranker.trees)
    rates = repeats.repeat_rates(dictionary.columns) if counts_repeats else None
    for histories in Histories.read(records):
        items = dictionary.numbers(histories.item_id)[histories.item]
        for _, block in customer_blocks(
            histories, dictionary, items=items, parameters=parameters, rates=rates
        ):
            history = _table(block, "histories")
            bounds, number = arrays.offsets(history["size"]), history["number"]
            if ranker:
                profiles = Profiles.of_stored(history, size=history["size"])
            if ranker and BUY_AGAIN in ranker.trees:
                again = ranker.rank(BUY_AGAIN, profiles, neighbours, top_n=top_n, length=repeats.MOST_ITEMS)
                block |= {f"buy-again.{name}": again[name] for name in ("size", "number", "score")}
            if ranker and USERS in ranker.trees:
                best = ranker.rank(USERS, profiles, neighbours, top_n=top_n, length=top_n)
            else:
                voters, users = (
                    Voters(bounds, number, history["weight"], neighbours),
                    slice(0, len(bounds) - 1),
                )
                hidden = Hidden.marked(history["hidden"], bounds=bounds, number=number)
                best = best_items(voters, hidden, users=users, length=top_n, items=len(dictionary))
                if parameters.scores_shares:
                    best = as_shares(best, voters, users=users)
            yield with_recommendations(task, block, best)


def user_batches(histories: Histories, parameters: Parameters) -> Iterator[slice]:
    """Cut the users into batches whose histories and lists fill about one block."""
    return arrays.batches(histories.size + parameters.top_n, BLOCK_ENTRIES)


def customer_blocks(
    histories: Histories,
    dictionary: Dictionary,
    *,
    items: np.ndarray,
    parameters: Parameters,
    rates: np.ndarray | None,
) -> Iterator[tuple[slice, dict[str, pl.Series | np.ndarray]]]:
    """Yield each batch of users with their histories and, if there are repeat `rates`, their `buy-again` lists."""
    history = {"number": items, "weight": np.zeros(len(items), np.float32)}
    history["weight"][histories.counted] = entry_weights(histories, parameters)
    history["hidden"] = parameters.hides(histories.behaviour)
    history["behaviour"] = histories.behaviour
    history["starts_visit"] = np.diff(histories.time, prepend=0) != 0
    history["starts_visit"][histories.bounds[:-1]] = True
    if parameters.ranker:
        history |= {"days_ago": days_ago(histories.time, parameters.now), "events": histories.events}
    if histories.variant is not None:
        history["variant"] = items.copy()
        history["variant"][histories.variant.is_not_null()] = dictionary.numbers(
            histories.variant.drop_nulls()
        )
    for users in user_batches(histories, parameters):
        entries = slice(histories.bounds[users.start], histories.bounds[users.stop])
        columns = {
            "histories.size": histories.size[users],
            **{f"histories.{name}": column[entries] for name, column in history.items()},
        }
        if rates is not None and histories.purchases is not None:
            again = repeats.lists(
                sizes=histories.size[users],
                items=items[entries],
                purchases=histories.purchases[entries],
                rates=rates,
            )
            columns |= {f"buy-again.{name}": column for name, column in again.items()}
        yield users, {"user_id": histories.user_id[users], **columns}


def _table(customers: Customers, table: str) -> arrays.Arrays:
    return {
        name.removeprefix(f"{table}."): np.asarray(column)
        for name, column in customers.items()
        if name.startswith(f"{table}.")
    }


def with_recommendations(task: Task, customers: Customers, best: arrays.Arrays) -> Record:
    task.counters["users"] += len(best["size"])
    task.counters["lists"] += int(np.count_nonzero(best["size"]))
    task.counters["recommendations"] += len(best["number"])
    lists = {f"recommendations.{name}": column for name, column in best.items()}
    if "histories.variant" in customers:  # Buying again names the variant that was bought.
        again, history = _table(customers, "buy-again"), _table(customers, "histories")
        lists["buy-again.number"] = variants.in_place_of_products(again, history=history)
    kept = {name: column for name, column in customers.items() if name != "histories.variant"}
    return b"customers", task.pack({**kept, **lists})


if __name__ == "__main__":
    main(mapper)
