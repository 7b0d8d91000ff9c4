"""Write a generation's ranker: its trees as JSON, and a few bytes about each item."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alsobought.core.documents import Document
from alsobought_mr.model import traits
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary


class Taught(Document):
    """What the driver has learned from the sample. The rest of a ranker is counted on the whole window."""

    trees: dict[str, Any]
    tasted: list[str]
    factors: list[list[int]]


def write(folder: Path, taught: Taught, items: Dictionary) -> None:
    tasted = items.numbers(pl.Series(taught.tasted, dtype=pl.String))
    rows = traits.traits(items.columns, tasted=tasted, factors=np.array(taught.factors, np.int8))
    best = traits.best_sellers(items.columns)
    document = {
        "trees": taught.trees,
        "best_sellers": dict(zip(items.text(best), best.tolist(), strict=True)),
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "ranker.json").write_text(json.dumps(document))
    arrays.append(folder, {"traits": rows})
