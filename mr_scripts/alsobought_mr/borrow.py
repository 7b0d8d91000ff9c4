"""Stage: an item with little or no history borrows from its content neighbours, the items of like name and category.

The input has each item's words, and the side table `words` has each word's items, both weighed by TF-IDF.
Finding those neighbours and blending their lists are then both sums of votes, which the usual scorer adds up.
"""

from collections.abc import Iterator

import numpy as np

from alsobought_mr.kernels import ranking
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.streaming import Record, Task, labelled, main
from alsobought_mr.records.tables import Lists

CONTENT_NEIGHBOURS = 20
LEAST_LIKENESS = 0.15
MOST_LENT = 0.9
OWN_VOTE = 6
"""A content neighbour itself counts so many times as much as the best item on its list."""


def mapper(task: Task, records: Iterator[Record]) -> Iterator[Record]:
    parameters, users = Parameters.of(task.params), arrays.load(task.side / "items")["all_users"]
    words = Lists.open(task.side / "words")
    tables = {name: Lists.open(task.side / name) for name in parameters.item_tables}
    for block in labelled(b"words", records):
        row, size, word, weight = (block[name].to_numpy() for name in ("row", "size", "word", "weight"))
        everyone, themselves = slice(0, len(row)), Hidden(np.arange(len(row) + 1), row)
        by_words = Voters(arrays.offsets(size), word, weight, words)
        alike = best_items(by_words, themselves, users=everyone, length=CONTENT_NEIGHBOURS, items=len(users))

        close = alike["score"] >= LEAST_LIKENESS
        owner = np.repeat(np.arange(len(row)), alike["size"])[close]
        neighbour, likeness = alike["number"][close], alike["score"][close] ** 2
        # Together, they count as much as the item's own list would with `borrowing` users.
        # They count less if there are only a few faint ones, such as the only other item of a category.
        total = np.maximum(np.bincount(owner, likeness)[owner], 1)
        share = likeness / total * parameters.borrowing / (users[row[owner]] + 1)
        task.counters["items_with_namesakes"] += len(np.unique(owner))
        for name, lists in tables.items():
            # A like name is no purchase together. There only lists are lent, and never outweigh the item's own best.
            is_bought = name == "bought-together"
            lent = np.minimum(share, likeness / total * MOST_LENT) if is_bought else share
            voters = _voters(
                lists,
                row,
                owner=owner,
                neighbour=neighbour,
                share=lent,
                length=parameters.page_length,
                themselves=not is_bought,
            )
            blended = best_items(
                voters, themselves, users=everyone, length=parameters.page_length, items=len(users)
            )
            # Every list starts at 1, or a new item's would outvote those of all the other items in a cart.
            blended = _scaled(blended)
            if is_bought:
                blended = _scaled(_with_likeness(blended, words=by_words))
            yield name.encode(), task.pack({"row": row, **blended})


def _scaled(lists: Arrays) -> Arrays:
    best = np.repeat(arrays.offsets(lists["size"])[:-1], lists["size"])
    return lists | {"score": lists["score"] / lists["score"][best]}


def _with_likeness(lists: Arrays, *, words: Voters) -> Arrays:
    """Move up the entries that are like their list's item, since flavours of a product sell together. None is added."""
    table = words.lists
    likeness = ranking.vote_sums(
        *(arrays.offsets(lists["size"]), lists["number"]),
        # Words are numbered from the end, or the kernel would take one for the item of the same number, and skip that.
        *(words.bounds, words.number - len(table.size), words.weight, np.zeros(len(words.number), bool)),
        *(table.start[: len(table.size)], table.size, table.columns["number"], table.votes),
    )[ranking.WEIGHTED]
    score, owner = lists["score"] + likeness**2, np.repeat(np.arange(len(lists["size"])), lists["size"])
    order = np.lexsort((lists["number"], -score, owner))
    return lists | {"number": lists["number"][order], "score": score[order]}


def _voters(
    lists: Lists,
    row: np.ndarray,
    *,
    owner: np.ndarray,
    neighbour: np.ndarray,
    share: np.ndarray,
    length: int,
    themselves: bool,
) -> Voters:
    """An item's own list votes, and so do the lists of its content neighbours, and perhaps they `themselves`."""
    needed, place = np.unique(np.concatenate([row, neighbour]), return_inverse=True)
    size = np.minimum(lists.size[needed], length)
    entries, start = arrays.spans(lists.start[needed], size), arrays.offsets(size)
    score = lists.columns["score"][entries]
    table = Lists(  # The first half holds their lists, scaled to a best score of 1. The second holds themselves.
        start=np.concatenate([start[:-1], start[-1] + np.arange(len(needed))]),
        size=np.concatenate([size, np.full_like(size, themselves)]),
        number=np.concatenate([lists.columns["number"][entries], needed]),
        vote=np.concatenate(
            [score / score[np.repeat(start[:-1], size)], np.full(len(needed), OWN_VOTE, np.float32)]
        ),
    )
    whose = np.concatenate([np.arange(len(row)), owner, owner])
    voter = np.concatenate([place, place[len(row) :] + len(needed)]).astype(np.int32)
    weight = np.concatenate([np.ones(len(row)), share, share]).astype(np.float32)
    order = np.argsort(whose, kind="stable")
    return Voters(arrays.offsets(np.bincount(whose)), voter[order], weight[order], table)


if __name__ == "__main__":
    main(mapper)
