"""Put together what a ranker knows of the items, and write a generation's ranker."""

import json
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from alsobought.catalogue.products import Catalogue
from alsobought.core.documents import Document
from alsobought.models import embeddings, linear
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.ranking import FORMAT
from alsobought_mr.ranking.items import Items, best_sellers, described
from alsobought_mr.ranking.linear import EMPTY, lists_of
from alsobought_mr.records import arrays
from alsobought_mr.records.arrays import Arrays
from alsobought_mr.records.tables import Dictionary


class ItemModels(BaseModel):
    """What the driver learns of the popular items from the sample. All else is counted on the whole window."""

    embedded: list[str] = []
    embeddings: list[list[int]] = []
    linear: dict[str, Any] = EMPTY

    @classmethod
    def fit(cls, histories: Histories, parameters: Parameters, *, features: Collection[str]) -> Self:
        """Fit only the models that these features read."""
        models = cls()
        if "embedding_match" in features:
            ids, vectors = embeddings.fit(histories, parameters)
            models.embedded, models.embeddings = ids.to_list(), vectors.tolist()
        if "linear" in features:
            models.linear = linear.fit(histories, parameters)
        return models

    def items(
        self, totals: Arrays, *, numbers: Callable[[pl.Series], np.ndarray], categories: np.ndarray
    ) -> Items:
        """Describe the items, whose `totals` and `categories` are by number."""
        embedded, head = (
            numbers(pl.Series(ids, dtype=pl.String)) for ids in (self.embedded, self.linear["ids"])
        )
        rows = described(totals, categories=categories)
        rows["embedding"][embedded] = np.reshape(self.embeddings, (-1, embeddings.DIMENSIONS))
        lists = lists_of(self.linear, numbers=head, items=len(rows))
        return Items(rows=rows, best_sellers=best_sellers(totals), linear=lists)


class Trained(Document):
    trees: dict[str, Any]
    models: ItemModels


def category_codes(ids: pl.Series, catalogue: Catalogue | None) -> np.ndarray:
    """Return a row with a code for each item's category, and one for the category above that. None is 0."""
    if not catalogue:
        return np.zeros((2, len(ids)), np.uint16)
    path = pl.col("category").replace("", None)
    levels = {"category": path, "parent": path.str.replace(r"\s*[>/][^>/]*$", "")}
    coded = catalogue.frame().select("id", **{name: each.rank("dense") for name, each in levels.items()})
    variants = catalogue.parents().drop_nulls().rename({"parent": "product"})
    pooled = coded.join(variants, on="id", maintain_order="left").select(
        pl.col("product").alias("id"), *levels
    )
    coded = pl.concat([coded, pooled]).unique("id", keep="first")
    found = ids.to_frame("id").join(coded, on="id", how="left", maintain_order="left")
    return found.select(*levels).fill_null(0).to_numpy().T.astype(np.uint16)


def write(folder: Path, trained: Trained, *, dictionary: Dictionary, catalogue: Catalogue | None) -> None:
    categories = category_codes(dictionary.text(np.arange(len(dictionary))), catalogue)
    items = trained.models.items(dictionary.columns, numbers=dictionary.numbers, categories=categories)
    head = dictionary.numbers(pl.Series(trained.models.linear["ids"], dtype=pl.String))
    document = {
        "format": FORMAT,
        "trees": trained.trees,
        "row": items.rows.dtype.descr,
        "best_sellers": dict(
            zip(dictionary.text(items.best_sellers), items.best_sellers.tolist(), strict=True)
        ),
        "linear": trained.models.linear | {"numbers": head.tolist()},
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "ranker.json").write_text(json.dumps(document))
    arrays.append(folder, {"traits": items.rows.view(np.uint8)})
