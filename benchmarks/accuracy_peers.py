"""The libraries that accuracy.py compares with, and the settings among which each is tuned."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from scipy import linalg, sparse

Scorer = Callable[[np.ndarray], np.ndarray]
"""From some users' numbers to their scores for every item."""
Peer = Callable[[sparse.csr_matrix], Scorer]
BATCH = 1_000
NEGATIVES = 3
EASE_ITEMS = 4_000


class Matrix:
    """Who has what. With a cap, a library learns only from each user's newest items."""

    def __init__(self, events: pl.DataFrame, cap: int | None) -> None:
        self.users, self.items = events["user"].unique().sort(), events["item"].unique().sort()
        pairs = events.group_by("user", "item").agg(pl.max("time"))
        pairs = pairs.sort("time", "item", descending=[True, False])
        self.seen = self._of(pairs)
        self.learned = self._of(pairs.group_by("user").head(cap)) if cap else self.seen

    def _of(self, pairs: pl.DataFrame) -> sparse.csr_matrix:
        where = self.users.search_sorted(pairs["user"]), self.items.search_sorted(pairs["item"])
        return sparse.csr_matrix((np.ones(len(pairs), np.float32), where), (len(self.users), len(self.items)))

    def best(self, scorer: Scorer, users: pl.Series) -> pl.DataFrame:
        """Each user's ten best unseen items."""
        numbers, lists = self.users.search_sorted(users).to_numpy(), []
        for first in range(0, len(numbers), BATCH):
            costs = -scorer(some := numbers[first : first + BATCH])
            costs[self.seen[some].nonzero()] = np.inf
            ten = np.argpartition(costs, 10)[:, :10]
            lists.append(np.take_along_axis(ten, np.take_along_axis(costs, ten, 1).argsort(), 1).ravel())
        return pl.DataFrame(
            {
                "user": self.users.gather(np.repeat(numbers, 10)),
                "rank": np.tile(np.arange(1, 11), len(numbers)),
                "item": self.items.gather(np.concatenate(lists)),
            }
        )


def popular(matrix: sparse.csr_matrix) -> Scorer:
    return lambda users: np.tile(matrix.getnnz(axis=0).astype(np.float32), (len(users), 1))


def neighbourhood(name: str, matrix: sparse.csr_matrix, **settings: float) -> Scorer:
    from implicit import nearest_neighbours

    model = getattr(nearest_neighbours, name)(**settings)
    model.fit(matrix.astype(np.float64), show_progress=False)
    return lambda users: (matrix[users] @ model.similarity.astype(np.float32)).toarray()


def als(matrix: sparse.csr_matrix, **settings: float) -> Scorer:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(iterations=10, random_state=0, **settings)
        model.fit(matrix, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def ease(matrix: sparse.csr_matrix, *, penalty: float) -> Scorer:
    """Steck's model as published, on the most popular items. The penalty is in units of their mean number of users."""
    head = np.argsort(-matrix.getnnz(axis=0), kind="stable")[:EASE_ITEMS]
    gram = (matrix[:, head].T @ matrix[:, head]).toarray()
    gram[np.diag_indices(len(head))] += penalty * gram.diagonal().mean()
    inverse = linalg.inv(gram, overwrite_a=True, assume_a="pos")
    weights = np.zeros((len(head), matrix.shape[1]), np.float32)
    weights[:, head] = np.eye(len(head), dtype=np.float32) - inverse / inverse.diagonal()
    return lambda users: matrix[users][:, head] @ weights


def surprise_svd(matrix: sparse.csr_matrix, **settings: float) -> Scorer:
    """Surprise predicts ratings, so a purchase is rated 1 and some random items 0.

    Its neighbourhood models are left out: they hold several dense item-by-item matrices, and
    they score one pair at a time in Python.
    """
    import surprise

    (users, items), rng = matrix.nonzero(), np.random.default_rng(0)
    ratings = pl.DataFrame(
        {
            "user": np.tile(users, NEGATIVES + 1),
            "item": np.r_[items, rng.integers(matrix.shape[1], size=NEGATIVES * len(items))],
            "rating": np.repeat([1, *[0] * NEGATIVES], len(items)),
        }
    ).unique(["user", "item"], keep="first", maintain_order=True)
    shuffled = ratings.sample(fraction=1, shuffle=True, seed=0).to_pandas()
    train = surprise.Dataset.load_from_df(
        shuffled, surprise.Reader(rating_scale=(0, 1))
    ).build_full_trainset()
    model = surprise.SVD(n_factors=32, lr_all=0.03, random_state=0, **settings).fit(train)
    user_rows = np.array([train.to_inner_uid(user) for user in range(matrix.shape[0])])
    rated = [train.to_raw_iid(row) for row in train.all_items()]
    factors, biases = np.zeros((matrix.shape[1], model.n_factors)), np.zeros(matrix.shape[1])
    factors[rated], biases[rated] = model.qi, model.bi
    return lambda some: model.pu[user_rows[some]] @ factors.T + biases


PEERS: dict[str, list[Peer]] = {
    "implicit cosine": [partial(neighbourhood, "CosineRecommender", K=k) for k in (20, 100, 400)],
    "implicit BM25": [
        partial(neighbourhood, "BM25Recommender", K=k, K1=k1, B=b)
        for k in (50, 400)
        for k1, b in ((1.2, 0.25), (1.2, 0.75), (100, 0.5))
    ],
    "implicit ALS": [
        partial(als, factors=factors, alpha=alpha, regularization=penalty)
        for factors in (16, 128)
        for alpha, penalty in ((1, 10), (10, 10), (10, 100), (50, 100))
    ],
    "EASE": [partial(ease, penalty=penalty) for penalty in (2, 10, 50)],
    "Surprise SVD": [partial(surprise_svd, reg_all=penalty) for penalty in (0.005, 0.03)],
}
