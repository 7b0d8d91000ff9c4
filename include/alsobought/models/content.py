"""The driver's part of the `borrow` stage: it weighs the catalogue's words, and gathers the blended lists."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought.models.collectors import Build, ListsCollector
from alsobought_mr.records import arrays, blocks
from alsobought_mr.records.streaming import Record
from alsobought_mr.records.tables import Dictionary, Lists, ListsWriter

BLOCK_ITEMS = 20_000
ITEMS_PER_WORD = 500
"""A common word leads only to its most popular items."""
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+"
"""Chinese and Japanese have no spaces, so each of their characters is a word."""
BLENDED = "{}.blended"
"""The blended tables wait under these names, so that a retry still finds the counted ones."""


def words(build: Build) -> Iterator[Record]:
    """Write the side table of each word's items, and yield the words of every item."""
    items, products = Dictionary(build.tables / "items"), build.products()
    name, category = (pl.col(column).str.to_lowercase() for column in ("name", "category"))
    levels = category.str.extract_all(r"[^>/,;|]+").list.eval(">" + pl.element().str.strip_chars())
    found = (
        products.select(
            item=pl.Series(items.numbers(products["id"])),
            word=pl.concat_list(name.str.extract_all(WORD), levels),
        )
        .explode("word")
        .drop_nulls()
        .select("item", word=pl.col("word").rank("dense").cast(pl.Int32) - 1)
        .unique()
        .sort("item", "word")
    )
    item, word = found["item"].to_numpy(), found["word"].to_numpy()
    frequency, size = np.bincount(word), np.bincount(item, minlength=len(items))
    weight = np.log((len(products) + 1) / frequency)[word]
    weight = (weight / np.sqrt(np.bincount(item, weight**2))[item]).astype(np.float32)

    kept = np.minimum(frequency, ITEMS_PER_WORD)
    by_word = np.argsort(word, kind="stable")[arrays.spans(arrays.offsets(frequency)[:-1], kept)]
    writer = ListsWriter(build.tables / "words")
    writer.add(np.arange(len(kept)), kept, {"number": item[by_word], "vote": weight[by_word]})
    writer.close(len(kept))

    bounds = arrays.offsets(size)
    for first in range(0, len(items), BLOCK_ITEMS):
        row = np.arange(first, min(first + BLOCK_ITEMS, len(items)), dtype=np.int32)
        own = slice(bounds[first], bounds[row[-1] + 1])
        yield b"words", blocks.pack({"row": row, "size": size[row], "word": word[own], "weight": weight[own]})


class BlendCollector(ListsCollector):
    """An entry keeps its count of shared users. One that is only borrowed gets 0."""

    def __init__(self, build: Build) -> None:
        super().__init__(build, dictionary="items", name=BLENDED)

    def add_lists(self, table: str, columns: arrays.Arrays) -> None:
        counted, row = Lists.open(self.tables / table), columns["row"].astype(np.int64)
        own = counted.rows(row)
        columns["cooccurrence"] = (
            pl.Series(np.repeat(row, columns["size"]) * self.count + columns["number"])
            .replace_strict(
                pl.Series(np.repeat(row, counted.size[row]) * self.count + own["number"]),
                pl.Series(own["cooccurrence"]),
                default=0,
                return_dtype=pl.Int32,
            )
            .to_numpy()
        )
        super().add_lists(table, columns)
