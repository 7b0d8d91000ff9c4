"""What a layout can say. Wherever it names a header, `A|B` gives other spellings, the likeliest first."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from alsobought_mr.parsing.layout import Order

Cells = Callable[[str], pl.Series]
"""This gives each row's first filled cell under some headers, and null where it has none."""
ESCAPED_COMMA = "\\,"
"""In a cell of categories, this is a comma within one name, as WooCommerce writes it."""


@dataclass(frozen=True, kw_only=True)
class LogLayout:
    name: str
    marks: tuple[str, ...]
    """The headers by which it is known. A file must have them all."""
    columns: dict[str, str] = field(default_factory=dict)
    """The header of each role that `alsobought_mr.parsing.layout` lists. `{n}` numbers the items of one row."""
    is_open: bool = False
    """Whether shops add columns of their own, so that the other roles are found by their usual names."""
    rewrites: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a role, patterns in its cells and what to put in their place, such as the word for a status code."""
    behaviours: dict[str, str] = field(default_factory=dict)
    """The system's names of events, as `A|B`, under what they mean. They hold in every log."""
    about_pages: tuple[str, ...] = ()
    """Behaviours that the system also logs without an item."""
    date_order: Order | None = None
    instead: str = ""
    """If this export lists no items, the one to take in its place."""


@dataclass(frozen=True, kw_only=True)
class CatalogueLayout:
    name: str
    marks: tuple[str, ...]
    columns: dict[str, str | Callable[[Cells], pl.Series]]
    """The headers of `item_id`, `name`, `category`, `in_stock`, `published`, `parent`, `price` and `image`, or a
    function that works one out. If `parent` does not hold ids, `key` is what it calls each row."""
    of_variants: str = ""
    """Where only a product's first row is whole, a pattern of the folded headers that its others do not share."""
    advice: str = ""
    """What to do if its ids are not those of the logs."""


@lru_cache(4096)
def fold_name(name: str) -> str:
    """Return one spelling for `User ID`, `user_id` and `userId`."""
    return "".join(filter(str.isalnum, name.lower()))


def one_category(cells: pl.Series) -> pl.Series:
    """Keep a path such as `Food, Beverages & Tobacco > Tea` from being read as a list."""
    return cells.str.replace_all(",", ESCAPED_COMMA, literal=True)


def says(cells: pl.Series, *words: str) -> pl.Series:
    """Tell which cells hold one of some lower-case words. An empty cell gives null."""
    return cells.str.to_lowercase().str.replace(r"\.0+$", "").is_in(words)
