"""Build a model from a holdout's past and recommend for its users, with the stages' own code."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from alsobought.evaluation.holdout import Holdout
from alsobought_mr import similarity
from alsobought_mr.histories import Histories
from alsobought_mr.kernels import products as kernels
from alsobought_mr.model.weights import DAY, NEUTRAL, Model
from alsobought_mr.recommend import WEAKEST_HIDDEN, weights_of
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays


class Corpus:
    """Histories with their items numbered as the popularity stage does, and the rows that `wanted` needs."""

    def __init__(self, histories: Histories, wanted: np.ndarray) -> None:
        self.histories = histories
        self.position = np.argsort(-histories.popularity(NEUTRAL)["users"], kind="stable")
        self.number = np.argsort(self.position).astype(np.int32)
        self.items = self.number[histories.item[histories.counted]]
        self.bounds, self.places = kernels.postings(self._marked(self.items), 0, 1, len(self.number))
        self.rows = np.unique(self.number[wanted])
        pairs = np.bincount(self.items, np.repeat(histories.kept, histories.kept), len(self.number))
        self.pairs = int(pairs[self.rows].sum())

    def _marked(self, column: np.ndarray) -> np.ndarray:
        return np.insert(column, arrays.offsets(self.histories.kept), END)

    def lists(self, model: Model, threads: int) -> Arrays:
        """Neighbour lists, with `start` and `size` by number."""
        popularity = {name: each[self.position] for name, each in self.histories.popularity(model).items()}
        items = int(np.count_nonzero(popularity["users"]))
        entries = similarity.entries(self.histories, self.number, model, items)
        entries = {name: self._marked(column) for name, column in entries.items()}

        def build(thread: int) -> Arrays:
            rows = self.rows[thread::threads]
            sizes = self.bounds[rows + 1] - self.bounds[rows]
            builder = similarity.Rows(entries, popularity, model, len(self.histories.kept))
            return builder.lists(
                rows, arrays.offsets(sizes), self.places[arrays.spans(self.bounds[rows], sizes)]
            )

        lists = _together(build, threads)
        start, size = np.zeros(len(self.number), np.int64), np.zeros(len(self.number), np.int32)
        start[lists["row"]], size[lists["row"]] = arrays.offsets(lists["size"])[:-1], lists["size"]
        return {"vote": lists["score"], **lists, "start": start, "size": size}


@dataclass
class Question:
    """The holdout under one cap: the past, and its users' histories with items as the past numbers them."""

    past: Corpus
    asking: Histories
    item: np.ndarray


class Lab:
    """Lists are matrices with a row for each user. They hold positions in `item_id`, and END where short."""

    def __init__(self, holdout: Holdout, threads: int) -> None:
        self.holdout, self.threads = holdout, threads
        self.item_id = holdout.past["item"].unique().sort()
        self.now = int(holdout.past["time"].to_numpy().max())
        self.work = 0
        """Pairs counted and votes added so far: a measure of effort that is the same on every machine."""
        self._questions: dict[tuple[int, float], Question] = {}
        self.target_user = holdout.targets["user"].rle_id().to_numpy().astype(np.int64)
        self.target_item = self.item_id.search_sorted(holdout.targets["item"], side="left").to_numpy()
        self.users = int(self.target_user[-1]) + 1

    @property
    def usual_age(self) -> float:
        """In days. It sets the scale of the half-lives that are worth trying."""
        return float(np.median(self.holdout.cut - self.holdout.past["time"].to_numpy())) / DAY

    def question(self, model: Model) -> Question:
        key = model["max_items_per_user"], model["sample_share"]
        if key not in self._questions:
            asking = Histories.of(self.holdout.known, *key)
            position = self.item_id.search_sorted(asking.item_id, side="left").to_numpy()[asking.item]
            past = Corpus(Histories.of(self.holdout.past, *key), position[asking.counted])
            self._questions[key] = Question(past, asking, past.number[position])
        return self._questions[key]

    def recommend(self, model: Model, length: int) -> np.ndarray:
        model, question = {**model, "now": self.now}, self.question(model)
        if not len(question.past.items):
            return np.full((self.users, length), END)
        if model["algorithm"] == "user":
            return self._vote(model, length, *self._similar_users(model))
        lists, asking = question.past.lists(model, self.threads), question.asking
        self.work += question.past.pairs
        return self._vote(
            model, length, asking.kept, question.item[asking.counted], weights_of(asking, model), lists
        )

    def popular(self, model: Model, length: int) -> np.ndarray:
        """Everyone has one voter, whose list is the most popular items."""
        question = self.question(model)
        size = min(length + int(question.asking.size.max()), len(self.item_id))
        ranking: Arrays = {
            "start": np.zeros(1, np.int64),
            "size": np.array([size], np.int32),
            "number": np.arange(size, dtype=np.int32),
            "vote": np.ones(size, np.float32),
        }
        ones = np.ones(self.users, np.int32)
        return self._vote(model, length, ones, ones - 1, ones.astype(np.float32), ranking)

    def _similar_users(self, model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray, Arrays]:
        """The voters of the user-based model, and their baskets."""
        question = self.question(model)
        histories, active = question.past.histories, question.asking.kept > 0
        audiences = Histories.of(histories.swapped(), model["max_users_per_item"])
        asking = audiences.item_id.search_sorted(
            question.asking.user_id.filter(active), side="left"
        ).to_numpy()
        users = Corpus(audiences, asking)
        similar, rows = users.lists({**model, **NEUTRAL}, self.threads), users.number[asking]
        counts = np.zeros(self.users, np.int32)
        counts[active] = similar["size"][rows]
        entries = arrays.spans(similar["start"][rows], similar["size"][rows])
        by_text = histories.user_id.arg_sort().to_numpy()
        owners = by_text[histories.kept[by_text] > 0][users.position]
        baskets = {
            "start": arrays.offsets(histories.kept)[owners],
            "size": histories.kept[owners],
            "number": question.past.items,
            "vote": np.ones(len(question.past.items), np.float32),
        }
        return counts, similar["number"][entries], similar["score"][entries], baskets

    def _vote(
        self,
        model: Model,
        length: int,
        counts: np.ndarray,
        voters: np.ndarray,
        weights: np.ndarray,
        lists: Arrays,
    ) -> np.ndarray:
        question, bounds = self.question(model), arrays.offsets(counts)
        hidden = question.asking.behaviour >= WEAKEST_HIDDEN[model["exclude"]]
        hidden_bounds, hidden_items = arrays.offsets(hidden)[question.asking.bounds], question.item[hidden]

        def add_up(thread: int) -> Arrays:
            edges = slice(self.users * thread // self.threads, self.users * (thread + 1) // self.threads + 1)
            size, number, _ = kernels.recommendations(
                *(bounds[edges], voters, weights),
                *(lists["start"], lists["size"], lists["number"], lists["vote"]),
                *(hidden_bounds[edges], hidden_items, length, np.zeros(len(self.item_id), np.float32)),
            )
            return {"size": size, "number": number}

        found, matrix = _together(add_up, self.threads), np.full((self.users, length), END)
        matrix[np.arange(length) < found["size"][:, None]] = question.past.position[found["number"]]
        self.work += int(lists["size"][voters].sum())
        return matrix


def _together(work: Callable[[int], dict[str, Any]], threads: int) -> Arrays:
    with ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(work, range(threads)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
