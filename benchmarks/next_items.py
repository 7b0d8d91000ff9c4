"""The next click of a visit, the next basket and the next purchase, repeats included, as Markdown tables.

    python benchmarks/next_items.py DATA [--only NAME ...]

DATA is searched for three kinds of data set:

- a folder with train.txt.gz (a session a line, oldest first) and test.tsv.gz (a visit, then its next item);
- *.json.gz, which maps each customer to their baskets in order, of which the last is the test set;
- *.csv.gz with the columns user, item, event and time, whose newest tenth holds the purchases to predict.

Two peers list a user's own items, the most frequent or the newest first, and then the best-sellers. Two are
implicit's item neighbours and ALS, with one setting for all data, which may also list a user's own items.
The split and the scoring share no code with the product.
"""

import argparse
import gzip
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import DAY, scrambled, split_at
from scipy import sparse

from alsobought import Recommender
from alsobought.pipeline.steps import run_all
from alsobought.settings import load

END = 1_704_024_000
LENGTH = 20
MODELS = {"classic": ["model.preset=classic"], "auto, no ranker": ["model.ranker=false"], "auto": []}


@dataclass
class Task:
    train: pl.DataFrame
    wanted: pl.DataFrame
    """Each `user` has the `item`s that they went on to choose."""
    exclude: str = "none"
    visits: pl.DataFrame | None = None
    """These events are sent with the request. Without them, the users are asked for by id."""


def purchases_of(rows: list[tuple[str, str, int]]) -> pl.DataFrame:
    events = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    return scrambled(events).with_columns(event=pl.lit("buy"))


def sessions(folder: Path) -> Task:
    """The files have no times, so the training sessions are spread evenly over 30 days."""
    train, test = (
        [line.split() for line in gzip.decompress((folder / name).read_bytes()).decode().splitlines()]
        for name in ("train.txt.gz", "test.tsv.gz")
    )
    starts = np.linspace(END - 30 * DAY, END, len(train), endpoint=False, dtype=int).tolist() + [END] * len(
        test
    )
    events = purchases_of(
        [
            (f"session {number}", item, start + place)
            for number, (start, items) in enumerate(zip(starts, train + test, strict=True))
            for place, item in enumerate(items)
        ]
    )
    trained = sum(map(len, train))
    asked, is_last = events[trained:], pl.col("user").is_last_distinct()
    return Task(events[:trained], asked.filter(is_last), visits=asked.filter(~is_last))


def baskets(file: Path) -> Task:
    """The file has no times, so each customer's baskets go a week apart and end together."""
    rows = [
        (f"user {user}", str(item), END - 7 * DAY * (age - 1))
        for user, history in json.loads(gzip.decompress(file.read_bytes())).items()
        for age, basket in enumerate(reversed(history))
        for item in basket
    ]
    return Task(*split_at(purchases_of(rows), END + 1))


def behaviours(file: Path) -> Task:
    events = scrambled(pl.read_csv(file, schema_overrides={"user": pl.String, "item": pl.String}))
    train, test = split_at(events, events["time"].sort()[len(events) * 9 // 10])
    return Task(train, test.filter(event="buy").join(train, on="user", how="semi"), exclude="bought")


def data_sets(folder: Path) -> Iterator[tuple[str, Callable[[], Task]]]:
    for file in sorted(folder.rglob("train.txt.gz")):
        yield file.parent.name, partial(sessions, file.parent)
    for pattern, task in (("*.json.gz", baskets), ("*.csv.gz", behaviours)):
        for file in sorted(folder.rglob(pattern)):
            yield file.name.partition(".")[0], partial(task, file)


def by_user(events: pl.DataFrame) -> dict[str, list[str]]:
    return dict(events.group_by("user").agg("item").iter_rows())


def own_items(task: Task, *, first: list[str]) -> dict[str, list[str]]:
    known = task.train if task.visits is None else task.visits
    own = known.group_by("user", "item").agg(
        pl.len(), pl.max("time"), bought=(pl.col("event") == "buy").any()
    )
    own = own.filter(~pl.col("bought") | (task.exclude == "none")).sort(*first, "item", descending=True)
    popular = (
        task.train["item"].value_counts().sort("count", "item", descending=True)["item"][:LENGTH].to_list()
    )
    lists = by_user(own)
    return {user: list(dict.fromkeys(lists.get(user, []) + popular)) for user in by_user(task.wanted)}


def with_implicit(task: Task, *, factors: bool) -> dict[str, list[str]]:
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender
    from threadpoolctl import threadpool_limits

    items, asked = task.train["item"].unique().sort(), task.wanted["user"].unique().sort()

    def matrix(events: pl.DataFrame, users: pl.Series) -> sparse.csr_matrix:
        """Count each user's events with each item."""
        events = events.filter(pl.col("user").is_in(users.implode()), pl.col("item").is_in(items.implode()))
        where = users.search_sorted(events["user"]), items.search_sorted(events["item"])
        return sparse.csr_matrix((np.ones(len(events)), where), (len(users), len(items)))

    known = task.train if task.visits is None else task.visits
    hidden = matrix(known.filter(pl.col("event") == "buy", task.exclude == "bought"), asked)
    with threadpool_limits(1, "blas"):
        model = (
            AlternatingLeastSquares(factors=128, alpha=10, regularization=10, iterations=10, random_state=0)
            if factors
            else CosineRecommender(K=100)
        )
        model.fit(matrix(task.train, task.train["user"].unique().sort()), show_progress=False)
        best, _ = model.recommend(
            np.arange(len(asked)),
            matrix(known, asked),
            N=LENGTH + hidden.getnnz(axis=1).max(),
            filter_already_liked_items=False,
            recalculate_user=factors,
        )
    return {
        user: items.gather(found[(found >= 0) & ~np.isin(found, bought.indices)]).to_list()
        for user, found, bought in zip(asked, best, hidden, strict=True)
    }


def ours(task: Task, settings: list[str]) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        log, home = Path(folder, "log.csv"), Path(folder, "home")
        task.train.select("user", "item", "event", "time").write_csv(log, include_header=False)
        run_all(
            load(home, overrides=["model.window_days=0", f"model.exclude={task.exclude}", *settings]),
            [str(log)],
        )
        shop = Recommender(home)
        if task.visits is None:
            answers = {user: shop.recommend(user, LENGTH) for user in by_user(task.wanted)}
        else:
            answers = {user: shop.cart(items, LENGTH) for user, items in by_user(task.visits).items()}
        return {user: [item["item_id"] for item in answer["items"]] for user, answer in answers.items()}


def scores(lists: dict[str, list[str]], task: Task) -> list[float]:
    """Return the hit rate and the mean reciprocal rank at 20, and recall and NDCG at 10."""
    gains, rows = 1 / np.log2(np.arange(10) + 2), []
    for user, items in by_user(task.wanted.unique(["user", "item"])).items():
        places = [place for place, item in enumerate(lists[user][:LENGTH]) if item in items]
        top = [place for place in places if place < len(gains)]
        reciprocal = 1 / (places[0] + 1) if places else 0
        rows.append(
            (bool(places), reciprocal, len(top) / len(items), gains[top].sum() / gains[: len(items)].sum())
        )
    return np.mean(rows, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the data sets to use")
    parser.add_argument(
        "--models", nargs="*", choices=MODELS, default=list(MODELS), help="the models to build"
    )
    args = parser.parse_args()
    methods = {
        "own items, newest first": partial(own_items, first=["time", "len"]),
        "own items, most frequent first": partial(own_items, first=["len", "time"]),
        "implicit cosine": partial(with_implicit, factors=False),
        "implicit ALS": partial(with_implicit, factors=True),
        **{name: partial(ours, settings=MODELS[name]) for name in args.models},
    }
    print(f"| Data | Model | HR@20 | MRR@20 | Recall@10 | NDCG@10 |\n|{'---|' * 6}")
    for name, make in data_sets(args.data):
        if not args.only or name in args.only:
            task = make()
            for method, recommend in methods.items():
                figures = (f"{figure:.3f}" for figure in scores(recommend(task), task))
                print(f"| {' | '.join([name, method, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
