"""Ask each placement its own question about held-out events, and ask the best-sellers the same."""

from pathlib import Path

import numpy as np
import polars as pl

from alsobought.evaluation.holdout import lots
from alsobought.evaluation.metrics import AT, Hits
from alsobought_mr.events import BUY
from alsobought_mr.model import groups
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import END
from alsobought_mr.records.tables import Dictionary, Lists

RISERS = 100


def figures(tables: Path, *, past: pl.DataFrame, future: pl.DataFrame) -> dict[str, dict[str, int | float]]:
    """`tables` were built from the `past`. A placement that has no question is left out."""
    items, popular = _numbers(tables / "items"), arrays.load(tables / "popularity")["number"]
    future = future.join(items.rename({"id": "item", "number": "target"}), on="item")
    found = {}

    def ask(
        placement: str, lists: np.ndarray, targets: pl.DataFrame, unwanted: np.ndarray | None = None
    ) -> None:
        """`targets` has a `question`, which is a row of the `lists`, and its `target` items."""
        if len(lists):
            baseline = _best_sellers(
                popular, unwanted=np.full(len(lists), END) if unwanted is None else unwanted
            )
            question, target = targets["question"].to_numpy().astype(np.int64), targets["target"].to_numpy()
            ndcg, beside = (
                round(float(Hits(each, question, target).ndcg().mean()), 6) for each in (lists, baseline)
            )
            found[placement] = {"questions": len(lists), "ndcg": ndcg, "popular": beside}

    # Given one item of a visit or an order, drawn by lot, name the others.
    for placement, table in {"similar": "neighbours", **{name: name for name in groups.BEHAVIOUR_OF}}.items():
        behaviour = groups.BEHAVIOUR_OF.get(placement)
        events = future if behaviour is None else future.filter(pl.col("behaviour") == behaviour)
        if (tables / table).exists() and len(events):
            events = events if behaviour == BUY else events.drop("order", strict=False)
            members = groups.numbered(events.with_columns(lot=lots(events["user"] + events["item"])))
            members = (
                members.unique(["group", "item"]).filter(pl.len().over("group") > 1).sort("group", "lot")
            )
            members = members.with_columns(
                question=pl.col("group").rle_id(), given=pl.col("group").is_first_distinct()
            )
            given = members.filter("given")["target"].to_numpy()
            ask(
                placement,
                _top(Lists.open(tables / table), given),
                members.filter(~pl.col("given")),
                unwanted=given,
            )

    # Name the items that a customer buys again.
    if (tables / "buy-again").exists():
        again = future.filter(pl.col("behaviour") == BUY).unique(["user", "item"])
        again = again.join(past.filter(pl.col("behaviour") == BUY), on=["user", "item"], how="semi").sort(
            "user"
        )
        again = again.join(
            _numbers(tables / "customers"), left_on="user", right_on="id", maintain_order="left"
        )
        lists = _top(Lists.open(tables / "buy-again"), again["number"].unique(maintain_order=True).to_numpy())
        ask("buy-again", lists, again.with_columns(question=pl.col("user").rle_id()))

    # Name the items whose share of the users has grown most.
    if (tables / "trending").exists() and len(future):
        before = arrays.load(tables / "items")["all_users"]
        after = np.bincount(future.unique(["user", "item"])["target"].to_numpy(), minlength=len(before))
        gain = after / after.sum() - before / before.sum()
        risers = np.argsort(-gain, kind="stable")[: min(RISERS, np.count_nonzero(gain > 0))]
        trending = np.r_[arrays.load(tables / "trending")["number"][:AT], np.full(AT, END)][None, :AT]
        ask(
            "trending",
            trending[: len(risers)],
            pl.DataFrame({"question": np.zeros_like(risers), "target": risers}),
        )
    return found


def _numbers(folder: Path) -> pl.DataFrame:
    dictionary = Dictionary(folder)
    return pl.DataFrame({"id": dictionary.ids, "number": dictionary.columns["number"]})


def _top(lists: Lists, numbers: np.ndarray) -> np.ndarray:
    size, matrix = np.minimum(lists.size[numbers], AT), np.full((len(numbers), AT), END)
    matrix[np.arange(AT) < size[:, None]] = lists.columns["number"][arrays.spans(lists.start[numbers], size)]
    return matrix


def _best_sellers(popular: np.ndarray, *, unwanted: np.ndarray) -> np.ndarray:
    """Return the top ten without each question's own item."""
    top = np.r_[popular[: AT + 1], np.full(AT + 1, END)][: AT + 1]
    return top[np.arange(AT) + (np.cumsum(top[:AT] == unwanted[:, None], axis=1) > 0)]
