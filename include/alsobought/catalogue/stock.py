"""What the words of a catalogue say about whether an item is on sale."""

import polars as pl

from alsobought_mr.layouts import fold_name
from alsobought_mr.parsing.text import fold_word

YES = {"true", "t", "yes", "y", "x", "instock", "available", "limitedavailability", "lowstock", "unlimited"}
YES |= {"preorder", "backorder", "onbackorder", "ja", "wahr", "oui", "vrai", "是", "有货"}
YES |= {"", "null", r"\n", "n/a", "#n/a"}  # empty, as databases and spreadsheets write it
NO = {"false", "f", "no", "n", "outofstock", "soldout", "unavailable", "notavailable", "discontinued"}
NO |= {"notstocked", "nein", "falsch", "non", "faux", "否", "无货", "缺货"}
ON_SALE = "published publishedononlinestore status productonline visibility visible enabled active isactive"
"""Columns of these names can take a product off the site."""
OFF_SALE = NO | {"0", "-1", "draft", "archived", "disabled", "hidden", "private", "inactive", "pending"}
OFF_SALE |= {"trash", "unlisted", "deleted", "notvisibleindividually"}


def in_stock(cells: pl.Series) -> pl.Series:
    """Read words or quantities. An empty cell gives null."""
    meanings = {word: _is_in_stock(word) for word in cells.drop_nulls().unique()}
    return cells.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def switches(headers: list[str]) -> list[str]:
    return [header for header in headers if fold_name(header) in ON_SALE.split()]


def published(table: pl.DataFrame) -> pl.Series:
    """Tell which rows no column takes off the site. A row of which none says anything gives null."""
    flags = [pl.repeat(None, len(table), dtype=pl.Boolean, eager=True)]
    for header in switches(table.columns):
        off = (
            OFF_SALE | {"2"} if fold_name(header) == "productonline" else OFF_SALE
        )  # Magento's 2 is disabled.
        words = [word for word in table[header].drop_nulls().unique() if fold_word(word) in off]
        flags.append(~table[header].is_in(words))
    return pl.DataFrame({str(at): flag for at, flag in enumerate(flags)}).min_horizontal()


def _is_in_stock(text: str) -> bool:
    word = fold_word(text)
    if word in YES or word in NO:
        return word in YES
    try:
        return not float("".join(text.replace(",", "").split())) <= 0
    except ValueError:
        raise ValueError(f"{text[:40]!r} in the stock column is neither yes, no nor a number") from None
