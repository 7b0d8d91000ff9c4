"""Fit models on a holdout's past, and ask them about its users."""

from dataclasses import replace

import numpy as np

from alsobought.evaluation.holdout import Holdout
from alsobought.evaluation.metrics import Hits
from alsobought.models import MODELS
from alsobought.models.training import TrainingSet, in_threads
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.model.weights import DAY
from alsobought_mr.records.arrays import END, Arrays
from alsobought_mr.records.tables import Lists


class Backtest:
    """Its lists are matrices with a row for each user. They hold positions in `item_id`, and END where short."""

    def __init__(self, holdout: Holdout, *, threads: int) -> None:
        self.holdout, self.threads = holdout, threads
        self.item_id = holdout.past["item"].unique().sort()
        self.now = int(holdout.past["time"].to_numpy().max())
        self.usual_age_days = float(np.median(holdout.cut - holdout.past["time"].to_numpy())) / DAY
        self.target_user = holdout.targets["user"].rle_id().to_numpy().astype(np.int64)
        self.target_item = self.item_id.search_sorted(holdout.targets["item"], side="left").to_numpy()
        self.users = int(self.target_user[-1]) + 1
        self.work = 0
        """The pairs counted and votes added so far. Unlike time, this is the same on every machine."""
        self._training_sets: dict[tuple[int, float], TrainingSet] = {}

    def training_set(self, parameters: Parameters) -> TrainingSet:
        key = parameters.max_items_per_user, parameters.sample_share
        if key not in self._training_sets:
            self._training_sets[key] = TrainingSet(
                past=self.holdout.past, asked=self.holdout.known, parameters=parameters, threads=self.threads
            )
        return self._training_sets[key]

    def hits(self, lists: np.ndarray) -> Hits:
        return Hits(lists, self.target_user, self.target_item)

    def recommend(self, parameters: Parameters, length: int) -> np.ndarray:
        data = self.training_set(parameters)
        if not len(data.past.items):
            return np.full((self.users, length), END)
        self.work += data.past.pairs
        voters = MODELS[parameters.algorithm].voters(data, replace(parameters, now=self.now))
        return self._best(voters, parameters, length)

    def popular(self, parameters: Parameters, length: int) -> np.ndarray:
        """Every user has one voter, whose list is the most popular items."""
        size = min(length + int(self.training_set(parameters).asked.size.max()), len(self.item_id))
        ranking = Lists(
            start=np.zeros(1, np.int64),
            size=np.array([size], np.int32),
            number=np.arange(size, dtype=np.int32),
            vote=np.ones(size, np.float32),
        )
        ones = np.ones(self.users, np.float32)
        voters = Voters(np.arange(self.users + 1), np.zeros(self.users, np.int32), ones, ranking)
        return self._best(voters, parameters, length)

    def _best(self, voters: Voters, parameters: Parameters, length: int) -> np.ndarray:
        data = self.training_set(parameters)
        hidden = Hidden.of(data.asked, items=data.asked_items, parameters=parameters)

        def score(thread: int) -> Arrays:
            users = slice(self.users * thread // self.threads, self.users * (thread + 1) // self.threads)
            return best_items(voters, hidden, users=users, length=length, items=len(self.item_id))

        found, matrix = in_threads(score, self.threads), np.full((self.users, length), END)
        matrix[np.arange(length) < found["size"][:, None]] = data.past.position[found["number"]]
        self.work += int(voters.lists.size[voters.number].sum())
        return matrix
