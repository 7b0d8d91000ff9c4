"""Read a catalogue as spreadsheets and shop systems save it."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

import polars as pl

from alsobought.core.errors import Refusal
from alsobought.settings.serving import Catalogue as Layout
from alsobought_mr.parsing import ids
from alsobought_mr.parsing.text import fold_word

HEADERS = {
    "item_id": "itemid item productid stockcode sku asin articleid id itemcode productcode code product",
    "name": "name itemname productname title producttitle description productdescription product item",
    "category": "category categoryname productcategory itemcategory categories categoryid department "
    "producttype type",
    "in_stock": "instock instock? isinstock available isavailable availability stockstatus stock stockquantity "
    "stockqty stocklevel inventory inventoryquantity variantinventoryqty onhand qtyonhand quantityonhand "
    "quantity qty",
}
"""The usual names of each column, folded, the likeliest first."""
YES = {"", "true", "t", "yes", "y", "x", "instock", "available", "limitedavailability", "lowstock"}
YES |= {"preorder", "backorder", "onbackorder", "ja", "wahr", "oui", "vrai", "是", "有货"}
YES |= {"null", r"\n", "#n/a"}  # empty, as databases and spreadsheets write it
NO = {"false", "f", "no", "n", "outofstock", "soldout", "unavailable", "notavailable", "discontinued"}
NO |= {"nein", "falsch", "non", "faux", "否", "无货", "缺货"}
LONGEST_FIELD = 2**30
"""A column of descriptions may hold whole pages, with their pictures."""


def read(path: Path, layout: Layout, *, fetch: Callable[[Path], bytes] = Path.read_bytes) -> pl.DataFrame:
    """The columns of HEADERS, with one row an item, sorted by id. Of an item's rows the last counts."""
    try:
        parquet = path.suffix.lower() in (".parquet", ".pq")
        return _tidy(pl.read_parquet(fetch(path)) if parquet else _read_csv(fetch(path), layout), layout)
    except (UnicodeError, LookupError) as error:
        raise Refusal(
            f"The catalogue {path} is not {layout.encoding} text: {error}. "
            "Save it as CSV UTF-8, or set catalogue.encoding, such as cp1252, or utf-16 for Unicode Text."
        ) from None
    except (OSError, ValueError, csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise Refusal(
            f"Cannot use the catalogue {path}: {reason}. Correct it, or the catalogue.* settings."
        ) from None


def _read_csv(content: bytes, layout: Layout) -> pl.DataFrame:
    """The csv module takes the quote in `12" pizza` as text, which polars does not."""
    text = io.TextIOWrapper(io.BytesIO(content), layout.encoding).read().lstrip("\ufeff\n")
    del content
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))
    if text[:4].lower() == "sep=":
        text = text.partition("\n")[2]
    separator = max("\t;|,", key=text.partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    header = next(lines, [])
    places = {name: header.index(name) for name in _columns(header, layout).values()}
    columns: dict[str, list[str]] = {name: [] for name in places}
    last = max(places.values())
    for row in filter(any, lines):
        if len(row) <= last or any(row[len(header) :]):
            raise ValueError(
                f"line {lines.line_num} has {len(row)} fields where the header has {len(header)}"
            )
        for name, place in places.items():
            columns[name].append(row[place])
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _columns(header: list[str], layout: Layout) -> dict[str, str]:
    free = {fold_word(name): name for name in reversed(header)}
    found = {}
    for column in HEADERS:
        if named := getattr(layout, column):
            if fold_word(named) not in free:
                raise ValueError(f"its first line has no column {named!r} for catalogue.{column}")
            found[column] = free.pop(fold_word(named))
    for column, usual in HEADERS.items():
        if column not in found and (match := next((name for name in usual.split() if name in free), None)):
            found[column] = free.pop(match)
    if "item_id" not in found:
        raise ValueError(
            "its first line names no column of ids, such as sku, and catalogue.item_id is not set"
        )
    return found


def _tidy(table: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    columns = _columns(table.columns, layout)
    table = table.select(
        (pl.col(columns[column]) if column in columns else pl.lit(""))
        .cast(pl.String)
        .fill_null("")
        .str.strip_chars()
        .alias(column)
        for column in HEADERS
    )
    item, faults = ids.read(table["item_id"], is_plain=False)
    if "damaged_id" in faults and faults["damaged_id"].any():
        raise ValueError(f"a spreadsheet has made the id {item.filter(faults['damaged_id'])[0]} of a number")
    stock = {word: _in_stock(word) for word in table["in_stock"].unique()}
    table = table.with_columns(
        item_id=item, in_stock=pl.col("in_stock").replace_strict(stock, return_dtype=pl.Boolean)
    ).drop_nulls("item_id")
    if table.is_empty():
        raise ValueError("it has no items")
    return table.unique("item_id", keep="last").sort("item_id")


def _in_stock(text: str) -> bool:
    word = fold_word(text)
    if word in YES or word in NO:
        return word in YES
    try:
        return not float(word.replace(",", "").replace(" ", "")) <= 0
    except ValueError:
        raise ValueError(f"{text[:40]!r} in the stock column is neither yes, no nor a number") from None
