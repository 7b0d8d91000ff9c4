"""The one backtest: fit a model on a split's past, and put a holdout's queries to it.

The ranker's training and the quality gate both measure through it.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from alsobought.evaluation.holdout import Holdout
from alsobought.evaluation.metrics import AT, Hits, padded
from alsobought.evaluation.split import Split
from alsobought.models import MODELS
from alsobought.models.fitting import Fit, Interactions, in_threads
from alsobought_mr.model import repeats
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.model.scorer import Hidden, Voters, best_items
from alsobought_mr.ranking.features import Candidates
from alsobought_mr.ranking.profiles import Profiles
from alsobought_mr.ranking.ranker import BUY_AGAIN, Trees, candidates
from alsobought_mr.ranking.sources import Sources
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END, Arrays
from alsobought_mr.records.tables import Lists


class Backtest:
    """Its lists are matrices with a row for each query. They hold positions in `item_id`, and END where short."""

    def __init__(self, split: Split, holdout: Holdout) -> None:
        """The `holdout` is one that `among` has drawn."""
        self.split, self.holdout, self.users = split, holdout, holdout.users
        self.item_id = split.past["item"].unique().sort()
        self.target_user = holdout.targets["user"].rle_id().to_numpy().astype(np.int64)
        self.target_item = self.item_id.search_sorted(holdout.targets["item"], side="left").to_numpy()
        self._asked: dict[Fit, tuple[Interactions, np.ndarray]] = {}

    def hits(self, lists: np.ndarray) -> Hits:
        return Hits(lists, self.target_user, self.target_item)

    def recommend(self, parameters: Parameters, length: int, trees: Trees | None = None) -> np.ndarray:
        """Return the lists that a night would publish, with these trees or without a ranker."""
        fit, asked, items = self._fit(parameters)
        parameters = replace(parameters, now=self.split.now)
        if not len(fit.counted):
            return np.full((self.users, length), END)
        if trees:
            batches = self.candidates(parameters, sources=trees.sources, features=trees.features)
            found = arrays.joined([trees.order(each, length=length) for each in batches])
        elif self.holdout.kind == BUY_AGAIN:
            rates = repeats.repeat_rates(fit.by_number(fit.count_purchases(parameters.now)))
            asked.count_purchases(parameters.now)
            purchases = asked.histories.purchases
            assert purchases is not None
            found = repeats.lists(sizes=asked.histories.size, items=items, purchases=purchases, rates=rates)
        else:
            voters = MODELS[parameters.algorithm].voters(fit, asked.histories, items, parameters)
            found = self._most_voted(voters, parameters, length)
        return _matrix(found, fit, length)

    def popular(self, parameters: Parameters, length: int) -> np.ndarray:
        """Return the most popular items, as the list of one voter whom every user has."""
        fit, asked, _ = self._fit(parameters)
        size = min(length + int(asked.histories.size.max()), len(self.item_id))
        ranking = Lists(
            start=np.zeros(1, np.int64),
            size=np.array([size], np.int32),
            number=np.arange(size, dtype=np.int32),
        )
        ones = np.ones(self.users, np.float32)
        voters = Voters(np.arange(self.users + 1), np.zeros(self.users, np.int32), ones, ranking)
        return _matrix(self._most_voted(voters, parameters, length), fit, length)

    def candidates(
        self, parameters: Parameters, *, sources: Sources, features: Collection[str]
    ) -> Iterator[Candidates]:
        fit, asked, items = self._fit(parameters)
        parameters = replace(parameters, now=self.split.now)
        return candidates(
            self.holdout.kind,
            Profiles.of(asked.histories, items=items, parameters=parameters),
            lists=fit.tables(parameters)[parameters.voting_table],
            items=fit.items(parameters, features=features),
            sources=sources,
            top_n=AT,
        )

    def _fit(self, parameters: Parameters) -> tuple[Fit, Interactions, np.ndarray]:
        """Return the fit, the queries' events under the same cap, and the number of each of their entries."""
        if (fit := self.split.fit(parameters)) not in self._asked:
            cap, share = parameters.max_items_per_user, parameters.sample_share
            asked = Interactions(self.holdout.known, cap=cap, share=share)
            self._asked[fit] = asked, fit.numbers(asked.histories.item_id)[asked.histories.item]
        return fit, *self._asked[fit]

    def _most_voted(self, voters: Voters, parameters: Parameters, length: int) -> Arrays:
        _, asked, items = self._fit(parameters)
        hidden, threads = Hidden.of(asked.histories, items=items, parameters=parameters), self.split.threads

        def score(thread: int) -> Arrays:
            users = slice(self.users * thread // threads, self.users * (thread + 1) // threads)
            return best_items(voters, hidden, users=users, length=length, items=len(self.item_id))

        return in_threads(score, threads)


def _matrix(lists: Arrays, fit: Fit, length: int) -> np.ndarray:
    return padded(fit.position[lists["number"]], sizes=lists["size"], length=length)
