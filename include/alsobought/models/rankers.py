"""Write a generation's ranker: a document with its trees, and a few bytes about each item."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alsobought.core.documents import Document
from alsobought_mr.ranking import FORMAT
from alsobought_mr.ranking.items import Items
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary


class Trained(Document):
    """What the driver has learned from the sample. The rest of a ranker is counted on the whole window."""

    trees: dict[str, Any]
    embedded: list[str]
    embeddings: list[list[int]]


def write(folder: Path, trained: Trained, dictionary: Dictionary) -> None:
    embedded = dictionary.numbers(pl.Series(trained.embedded, dtype=pl.String))
    items = Items.of(dictionary.columns, embedded=embedded, embeddings=np.array(trained.embeddings, np.int8))
    document = {
        "format": FORMAT,
        "trees": trained.trees,
        "best_sellers": dict(
            zip(dictionary.text(items.best_sellers), items.best_sellers.tolist(), strict=True)
        ),
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "ranker.json").write_text(json.dumps(document))
    arrays.append(folder, {"traits": items.rows.view(np.uint8)})
