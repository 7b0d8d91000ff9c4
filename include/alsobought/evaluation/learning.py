"""Learn the ranker from the newest tenth of a sample, and keep it for the questions on which it really gains."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from alsobought.evaluation import holdout, questions
from alsobought.evaluation.metrics import AT, Estimate, Hits
from alsobought.evaluation.search import DEPTH
from alsobought.models import boosting, tastes
from alsobought.models.rankers import Taught
from alsobought.models.training import Matrix
from alsobought_mr.events import BUY
from alsobought_mr.model import groups, repeats, traits
from alsobought_mr.model.histories import Histories, encoded
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.ranker import BUY_AGAIN, Questions, Ranker, Trees
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays

FEWEST_EVENTS, FEWEST_QUESTIONS = 50_000, 200
"""With less than this there is too little to learn from, and nothing is tried."""
MOST_CANDIDATES = 500_000
"""Trees are grown on at most so many from each period, which bounds the time and the memory."""
MOST_PERIODS = 4
"""A shop that asks few questions also learns from older periods, up to so many."""
ERRORS = 1.65
"""A gain of so many standard errors comes by chance once in twenty times."""
OTHER_WORTH = 0.25
"""A click, a favourite or a cart is worth this share of a purchase."""


class Learned(BaseModel):
    """NDCG@10 with and without the trees, on `questions` that came after those they were grown on."""

    questions: int
    ranked: float
    unranked: float
    trees: dict[str, Any] | None
    """There are none unless the gain is beyond chance."""

    def figures(self) -> dict[str, Any]:
        return self.model_dump(exclude={"trees"}) | {"used": bool(self.trees)}


class Past:
    """The lists and the traits that a night would have built from some events. They know of nothing later."""

    def __init__(self, events: pl.DataFrame, parameters: Parameters, *, threads: int) -> None:
        self.events, self.parameters = events, replace(parameters, now=int(events["time"].to_numpy().max()))
        histories = self.histories(events)
        self.item_id, self.matrix = (
            histories.item_id,
            Matrix(histories, wanted=np.arange(len(histories.item_id))),
        )
        self.lists = self.matrix.neighbours(self.parameters, threads=threads)
        totals = traits.tallies(histories, self.parameters) | {"all_users": np.bincount(histories.item)}
        totals = {name: column[self.matrix.position] for name, column in totals.items()}
        ids, factors = tastes.factors(histories, parameters)
        rows = traits.traits(totals, tasted=self.numbers(ids), factors=factors)
        self.ranker = Ranker(trees={}, traits=rows, best_sellers=traits.best_sellers(totals))

    def histories(self, events: pl.DataFrame) -> Histories:
        return Histories.of(
            events, cap=self.parameters.max_items_per_user, share=self.parameters.sample_share
        )

    def numbers(self, ids: pl.Series) -> np.ndarray:
        return self.matrix.number[self.item_id.search_sorted(ids, side="left").to_numpy()]

    def candidates(self, kind: str, known: pl.DataFrame) -> Iterator[Arrays]:
        asked = self.histories(known)
        posed = Questions.of(asked, items=self.numbers(asked.item_id)[asked.item], parameters=self.parameters)
        return self.ranker.candidates(kind, posed, self.lists, top_n=AT)

    def top_tens(self, kind: str, known: pl.DataFrame, trees: Trees) -> np.ndarray:
        """Return ranked lists as a backtest does, with positions in `item_id`."""
        lists = _matrix(
            arrays.joined([trees.order(each, length=AT) for each in self.candidates(kind, known)]), AT
        )
        return np.where(lists == END, END, self.matrix.position[lists])

    def unranked(self, kind: str, known: pl.DataFrame) -> Arrays:
        """Return the lists that these users would get without a ranker."""
        if kind == BUY_AGAIN:
            _, totals = self._purchases(self.events)
            asked, _ = self._purchases(known)
            assert asked.purchases is not None
            items, rates = (
                self.numbers(asked.item_id)[asked.item],
                repeats.repeat_rates(totals)[self.matrix.position],
            )
            return repeats.lists(sizes=asked.size, items=items, purchases=asked.purchases, rates=rates)
        asked = self.histories(known)
        items = self.numbers(asked.item_id)[asked.item]
        voters = Voters.own_items(asked, items=items, neighbours=self.lists, parameters=self.parameters)
        hidden = Hidden.of(asked, items=items, parameters=self.parameters)
        return best_items(
            voters, hidden, users=slice(0, len(asked.size)), length=DEPTH, items=len(self.item_id)
        )

    def _purchases(self, events: pl.DataFrame) -> tuple[Histories, Arrays]:
        histories = self.histories(events)
        orders, user = groups.groups_of(encoded(events)[0].filter(pl.col("behaviour") == BUY), histories)
        return histories, repeats.count(histories, orders, order_user=user, now=self.parameters.now)


def _matrix(lists: Arrays, length: int) -> np.ndarray:
    """Return a row for each list, which holds END where the list is short."""
    size, matrix = np.minimum(lists["size"], length), np.full((len(lists["size"]), length), END)
    starts = arrays.offsets(lists["size"])[:-1]
    matrix[np.arange(length) < size[:, None]] = lists["number"][arrays.spans(starts, size)]
    return matrix


def learn(events: pl.DataFrame, parameters: Parameters, *, threads: int) -> dict[str, Learned]:
    """Return what came of each kind of question that the events ask often enough.

    Trees are grown on older periods and judged on the newest, so that they get no credit for knowing what
    happened to sell in it. Those that pass are grown again, on the newest period as well.
    """
    if len(events) < FEWEST_EVENTS or not (newest := next(periods := _periods(events), None)):
        return {}
    practice: dict[str, list[boosting.Practice]] = {}
    wanting = questions.kinds(parameters)
    for earlier, later in islice(periods, MOST_PERIODS):
        past = Past(earlier, parameters, threads=threads)
        for kind in wanting.copy():
            if some := Lesson(kind, past, later).practice():
                practice.setdefault(kind, []).append(some)
            if not some or sum(len(each.worth) for each in practice[kind]) > MOST_CANDIDATES / 2:
                wanting.remove(kind)
        del past
        if not wanting:
            break
    if not practice:
        return {}
    past = Past(newest[0], parameters, threads=threads)
    found = {kind: Lesson(kind, past, newest[1]).judge(older) for kind, older in practice.items()}
    return {kind: learned for kind, learned in found.items() if learned}


def _periods(events: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Split off the newest tenth of the events, then the newest tenth of the rest, and so on."""
    while (cut := holdout.cut_of(events)) is not None:
        events, later = events.filter(pl.col("time") < cut), events.filter(pl.col("time") >= cut)
        yield events, later


def taught(learned: dict[str, Learned], events: pl.DataFrame, parameters: Parameters) -> Taught | None:
    """Join the week's trees, if any passed, with factors of taste from today's sample."""
    if not (trees := {kind: each.trees for kind, each in learned.items() if each.trees}):
        return None
    ids, factors = tastes.factors(Histories.of(events, cap=0), parameters)
    return Taught(trees=trees, tasted=ids.to_list(), factors=factors.tolist())


class Lesson:
    """The questions of one kind in one period, their candidates, and which of those were chosen."""

    def __init__(self, kind: str, past: Past, later: pl.DataFrame) -> None:
        examples = questions.of_kind(kind, past=past.events, future=later, parameters=past.parameters)
        self.kind, self.past, self.known, self.targets = kind, past, examples.known, examples.targets
        self.asked = self.targets.unique("user", maintain_order=True)
        self.question = self.targets["user"].rle_id().to_numpy().astype(np.int64)
        self.target = past.numbers(self.targets["item"])
        self.batches = list(past.candidates(kind, self.known)) if len(self.asked) >= FEWEST_QUESTIONS else []

    def practice(self) -> boosting.Practice | None:
        """A question teaches only if a candidate was chosen, and if its user is not one whom `evaluate` asks."""
        if not self.batches:
            return None
        size, number = (np.concatenate([each[name] for each in self.batches]) for name in ("size", "number"))
        owner, items = np.repeat(np.arange(len(size)), size), len(self.past.item_id)
        offered, wanted = pl.Series(owner * items + number), pl.Series(self.question * items + self.target)
        was_bought, was_chosen = (
            offered.is_in(each.implode()).to_numpy()
            for each in (wanted.filter(self.targets["behaviour"] == BUY), wanted)
        )
        teaches = np.bincount(owner, was_chosen, len(size)) > 0
        teaches &= ~self.asked.select(holdout.RESERVED).to_series().to_numpy()
        if np.count_nonzero(teaches) < FEWEST_QUESTIONS:
            return None
        teaches &= np.cumsum(size * teaches) <= MOST_CANDIDATES
        rows = teaches[owner]
        by_batch = np.split(rows, np.cumsum([len(each["number"]) for each in self.batches[:-1]]))
        features = [
            each["features"].T[np.flatnonzero(some)]
            for each, some in zip(self.batches, by_batch, strict=True)
        ]
        worth = np.maximum(was_bought[rows], OTHER_WORTH * was_chosen[rows])
        return boosting.Practice(np.concatenate(features), size[teaches], worth)

    def judge(self, older: list[boosting.Practice]) -> Learned | None:
        if not (own := self.practice()):
            return None
        trees = Trees.of(boosting.grow(older))
        ranked = self._hits(arrays.joined([trees.order(each, length=DEPTH) for each in self.batches]))
        unranked, self.batches = self._hits(self.past.unranked(self.kind, self.known)), []
        gains = sum(ranked.ndcg(at) - unranked.ndcg(at) for at in (AT, DEPTH))
        # One person may be behind many questions, which then do not count as separate evidence.
        _, person = np.unique(self.asked["lot"].to_numpy(), return_inverse=True)
        gain = Estimate.of(np.bincount(person, gains))
        ours, theirs = (round(each.ndcg().mean(), 6) for each in (ranked, unranked))
        passes = ours > theirs and gain.value > ERRORS * gain.error
        return Learned(
            questions=len(person),
            ranked=ours,
            unranked=theirs,
            trees=boosting.grow([own, *older]) if passes else None,
        )

    def _hits(self, lists: Arrays) -> Hits:
        return Hits(_matrix(lists, DEPTH), self.question, self.target)
