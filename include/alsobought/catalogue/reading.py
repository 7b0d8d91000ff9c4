"""Read a catalogue as spreadsheets and shop systems save it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from alsobought.core.errors import Refusal
from alsobought.settings.serving import Catalogue as Layout
from alsobought_mr.parsing import ids
from alsobought_mr.parsing.text import fold_word

HEADERS = {
    "item_id": "itemid item productid stockcode sku variantsku asin articleid id itemcode productcode code product",
    "name": "name itemname productname title producttitle description productdescription product item",
    "category": "category categoryname productcategory itemcategory categories categoryid department "
    "producttype type",
    "in_stock": "instock instock? isinstock available isavailable availability stockstatus stock stockquantity "
    "stockqty stocklevel inventory inventoryquantity variantinventoryqty onhand qtyonhand quantityonhand "
    "quantity qty",
    "parent": "parentid itemgroupid parent parentsku handle urlhandle",
}
"""The usual names of each column, folded, the likeliest first."""
YES = {"", "true", "t", "yes", "y", "x", "instock", "available", "limitedavailability", "lowstock"}
YES |= {"preorder", "backorder", "onbackorder", "ja", "wahr", "oui", "vrai", "是", "有货"}
YES |= {"null", r"\n", "#n/a"}  # empty, as databases and spreadsheets write it
NO = {"false", "f", "no", "n", "outofstock", "soldout", "unavailable", "notavailable", "discontinued"}
NO |= {"nein", "falsch", "non", "faux", "否", "无货", "缺货"}
ON_SALE = (
    "published",
    "status",
    "productonline",
    "visibility",
    "visibilityincatalog",
    "enabled",
    "active",
    "isactive",
)
"""Columns of these names can take a product off the site."""
OFF_SALE = NO | {
    "0",
    "-1",
    "draft",
    "archived",
    "disabled",
    "hidden",
    "private",
    "inactive",
    "pending",
    "trash",
}
OFF_SALE |= {"notvisibleindividually", "unlisted", "deleted"}
PLACE = (
    "(store|storeview|source|warehouse|location|branch|depot|site|website|locale|language)(code|id|name|no)?"
)
"""A column of such a name tells the rows of one item apart."""
LONGEST_FIELD = 2**30
"""A column of descriptions may hold whole pages, with their pictures."""
LONGEST_CELL = 2_000
LONGEST_MEAN = 200
"""A further column with more characters than this in its average cell is prose, which no rule needs."""
BATCH_ROWS = 20_000


def read(
    path: Path,
    layout: Layout,
    *,
    known_ids: Sequence[str] = (),
    fetch: Callable[[Path], bytes] = Path.read_bytes,
) -> pl.DataFrame:
    """Return one row for each item, sorted by id: the columns of HEADERS, then the others under folded names."""
    try:
        parquet = path.suffix.lower() in (".parquet", ".pq")
        table = _read_parquet(fetch(path)) if parquet else _read_csv(fetch(path), layout)
        return _tidy(table, layout, known_ids)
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
    places = {name: at for at, name in reversed(list(enumerate(header))) if fold_word(name)}
    last = max((places[name] for name in _columns(header, layout).values()), default=0)

    def whole(row: list[str]) -> list[str]:
        if len(row) <= last or any(row[len(header) :]):
            raise ValueError(
                f"line {lines.line_num} has {len(row)} fields where the header has {len(header)}"
            )
        return row if len(row) == len(header) else (row + [""] * len(header))[: len(header)]

    rows, schema = (
        map(whole, filter(any, lines)),
        dict.fromkeys(sorted(places, key=places.__getitem__), pl.String),
    )
    batches = [pl.DataFrame(schema=schema)]
    while columns := list(zip(*itertools.islice(rows, BATCH_ROWS), strict=True)):
        batch = pl.DataFrame({name: columns[places[name]] for name in schema}, schema=schema)
        batches.append(batch.select(pl.all().str.head(LONGEST_CELL)))
    return pl.concat(batches)


def _read_parquet(content: bytes) -> pl.DataFrame:
    """Every cell becomes text, and a list of texts becomes several values in one cell."""
    table = pl.read_parquet(content).with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    return table.select(
        each.cast(pl.String) for each in table if not each.dtype.is_nested() and each.dtype != pl.Binary
    )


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
    return found


def _id_column(table: pl.DataFrame, layout: Layout, known_ids: Sequence[str]) -> str:
    """Return the header that `catalogue.item_id` names, or else the one that has most of the logs' ids."""
    usual = _columns(table.columns, layout).get("item_id")
    if not usual and not (known_ids and len(table)):
        raise ValueError(
            "its first line names no column of ids, such as sku, and catalogue.item_id is not set"
        )
    if usual and not (known_ids and len(table)):
        return usual

    def matches(header: str) -> int:
        return pl.Series(known_ids).is_in(ids.read(table[header], is_plain=False)[0].implode()).sum()  # type: ignore[return-value]

    found = {usual: matches(usual)} if usual else {}
    if not layout.item_id and 2 * sum(found.values()) < min(len(known_ids), len(table)):
        # Quantities and prices match small ids by chance, so only a column of mostly distinct cells can stand in.
        filled = {name: cells.filter(cells != "") for name, cells in table.to_dict().items() if name != usual}
        found |= {name: matches(name) for name, cells in filled.items() if 2 * cells.n_unique() > len(cells)}
    if not any(found.values()):
        raise ValueError(f"none of its ids is in the logs, which have ids such as {known_ids[0]!r}")
    return max(found, key=found.__getitem__)


def _tidy(table: pl.DataFrame, layout: Layout, known_ids: Sequence[str]) -> pl.DataFrame:
    table = table.select(pl.all().fill_null("").str.strip_chars())
    id_column = _id_column(table, layout, known_ids)
    columns = _columns(table.columns, layout.model_copy(update={"item_id": id_column}))
    further = {
        fold_word(name): name
        for name in reversed(table.columns)
        if name not in (id_column, columns.get("name"))
        and fold_word(name) not in ("", "name", "category", "parent")
        if table[name].str.len_bytes().sum() <= LONGEST_MEAN * len(table)
    }
    item, faults = ids.read(table[id_column], is_plain=False)
    if "damaged_id" in faults and faults["damaged_id"].any():
        raise ValueError(f"a spreadsheet has made the id {item.filter(faults['damaged_id'])[0]} of a number")
    cells = {name: columns.get(name) for name in ("name", "category", "in_stock", "parent")} | dict(
        reversed(further.items())
    )
    table = pl.DataFrame(
        [item.alias("item_id")]
        + [
            (table[header] if header else pl.repeat("", len(table), eager=True)).alias(name)
            for name, header in cells.items()
        ]
    ).with_columns(pl.exclude("item_id").replace("", None))
    if "handle" in further:  # Shopify writes what a product's variants share only in the first of their rows.
        shared = pl.exclude("item_id", "in_stock", "handle", "^(variant|option).*$")
        table = table.with_columns(
            pl.when(pl.col("handle").is_null()).then(shared).otherwise(shared.forward_fill().over("handle"))
        )
    table = table.with_columns(parent=ids.read_optional(table["parent"], is_plain=False)).drop_nulls(
        "item_id"
    )
    if table.is_empty():
        raise ValueError("it has no items")
    stock = {word: _in_stock(word) for word in table["in_stock"].drop_nulls().unique()}
    table = table.with_columns(
        pl.col("in_stock").replace_strict(stock, default=None, return_dtype=pl.Boolean)
    )
    if table["item_id"].n_unique() < len(table):
        table = _one_row_each(table, stock_column=fold_word(columns.get("in_stock", "")))
    on_sale = pl.col("in_stock").fill_null(True)
    for name in further.keys() & ON_SALE:
        off = OFF_SALE | {"2"} if name == "productonline" else OFF_SALE  # Magento's 2 means disabled.
        words = [word for word in table[name].drop_nulls().unique() if fold_word(word) in off]
        on_sale &= ~pl.col(name).is_in(words).fill_null(False)
    return table.with_columns(in_stock=on_sale).fill_null("").sort("item_id")


def _one_row_each(table: pl.DataFrame, *, stock_column: str) -> pl.DataFrame:
    """Of an item's rows for one store or warehouse, the last counts.

    Among those of several, the fullest is the main one, and the item is in stock if it is in any of them.
    """
    places = [name for name in table.columns if re.fullmatch(PLACE, name)]
    table = table.unique(["item_id", *places], keep="last", maintain_order=True)
    described = pl.sum_horizontal(pl.exclude("in_stock", stock_column).is_not_null())
    main_row_last = table.sort(described, pl.col("in_stock").fill_null(False), maintain_order=True)
    return (
        main_row_last.group_by("item_id")
        .agg(pl.exclude("in_stock").drop_nulls().last(), pl.col("in_stock").max())
        .select(table.columns)
    )


def _in_stock(text: str) -> bool:
    word = fold_word(text)
    if word in YES or word in NO:
        return word in YES
    try:
        return not float(word.replace(",", "").replace(" ", "")) <= 0
    except ValueError:
        raise ValueError(f"{text[:40]!r} in the stock column is neither yes, no nor a number") from None
