"""Read a catalogue as spreadsheets and shop systems save it."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from alsobought.catalogue import stock, table
from alsobought.catalogue.conditions import as_number
from alsobought.core.errors import Refusal
from alsobought.settings.serving import Catalogue as Settings
from alsobought_mr.layouts import CatalogueLayout, fitting, fold_name
from alsobought_mr.parsing import ids
from alsobought_mr.parsing.text import NO_BREAK_SPACE, fold_word

HEADERS = {
    "item_id": "itemid item productid stockcode sku variantsku asin articleid id itemcode productcode code product",
    "name": "name itemname productname title producttitle description productdescription product item",
    "category": "category categoryname productcategory itemcategory categories categoryid department "
    "producttype type",
    "in_stock": "instock isinstock available isavailable availability stockstatus stock stockquantity stockqty "
    "stocklevel inventory inventoryquantity variantinventoryqty onhand qtyonhand quantityonhand quantity qty",
    "parent": "parentid itemgroupid parent parentsku handle urlhandle",
}
"""The usual names of each column, folded, the likeliest first."""
OWN = (*HEADERS, "is_published")
"""The shop's further columns follow these, under their folded headers."""
PLACE = (
    "(store|storeview|source|warehouse|location|branch|depot|site|website|locale|language)(code|id|name|no)?"
)
"""A column of such a name tells the rows of one item apart."""
TOTALS = r"(?i)(grand )?(totals?|sum):?"
LONGEST_MEAN = 200
"""A further column with more characters than this in its average cell is prose, which no rule needs."""


@dataclass(frozen=True)
class Items:
    table: pl.DataFrame
    """One row for each item, sorted by id. An item that is not published is not `in_stock` either."""
    summary: str
    """What was understood, and what is hidden."""
    roles: dict[str, str]
    """The folded headers that stand for `item_id` and `name`."""


@dataclass(frozen=True)
class Found:
    cells: pl.Series
    headers: list[str]
    """The columns that the cells come from."""


def read(
    path: Path,
    settings: Settings,
    *,
    known_ids: Sequence[str] = (),
    fetch: Callable[[Path], bytes] = Path.read_bytes,
) -> Items:
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _items(table.of_parquet(fetch(path)), settings, known_ids)
        known = partial(_known_headers, settings=settings)
        return _items(table.of_csv(fetch(path), encoding=settings.encoding, known=known), settings, known_ids)
    except (UnicodeError, LookupError) as error:
        raise Refusal(
            f"The catalogue {path} is not {settings.encoding} text: {error}. "
            "Save it as CSV UTF-8, or set catalogue.encoding, such as cp1252."
        ) from None
    except (OSError, ValueError, csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise Refusal(
            f"Cannot use the catalogue {path}: {reason}. Correct it, or the catalogue.* settings."
        ) from None


def _usual_headers(headers: Sequence[str], settings: Settings) -> dict[str, str]:
    """Return the header of each role, by the settings or else by its usual names."""
    free, found = {fold_name(name): name for name in reversed(headers) if fold_name(name)}, {}
    for role in HEADERS:
        if named := getattr(settings, role):
            exact = [header for header in headers if fold_word(header) == fold_word(named)]
            if exact or fold_name(named) in free:
                found[role] = exact[0] if exact else free[fold_name(named)]
    free = {name: header for name, header in free.items() if header not in found.values()}
    for role, usual in HEADERS.items():
        if role not in found and (match := next((name for name in usual.split() if name in free), None)):
            found[role] = free.pop(match)
    return found


def _known_headers(headers: Sequence[str], *, settings: Settings) -> list[str]:
    layout = fitting(CatalogueLayout, headers)
    marks = {fold_name(name) for mark in layout.marks for name in mark.split("|")} if layout else ()
    return [
        *{
            *_usual_headers(headers, settings).values(),
            *(name for name in headers if fold_name(name) in marks),
        }
    ]


def _by_layout(rows: pl.DataFrame, layout: CatalogueLayout) -> dict[str, Found]:
    headers = {fold_name(name): name for name in reversed(rows.columns)}
    blank = pl.repeat(None, len(rows), dtype=pl.String, eager=True).alias("")

    def cells(spellings: str, *, used: list[str]) -> pl.Series:
        present = [headers[name] for name in map(fold_name, spellings.split("|")) if name in headers]
        used += [name for name in present if name not in used]
        return pl.select(pl.coalesce(rows[name] for name in present)).to_series() if present else blank

    found = {}
    for role, source in layout.columns.items():
        used: list[str] = []
        look_up = partial(cells, used=used)
        values = look_up(source) if isinstance(source, str) else source(look_up)
        if used:
            found[role] = Found(values, used)
    return found


def _roles(rows: pl.DataFrame, layout: CatalogueLayout | None, settings: Settings) -> dict[str, Found]:
    """The settings come first, then the layout, and then the usual names."""
    if settings.parent == "none":
        roles = _roles(rows, layout, settings.model_copy(update={"parent": ""}))
        return {role: found for role, found in roles.items() if role != "parent"}
    usual = {role: Found(rows[name], [name]) for role, name in _usual_headers(rows.columns, settings).items()}
    asked = {role: name for role in HEADERS if (name := getattr(settings, role))}
    for role, name in asked.items():
        if role not in usual or fold_name(usual[role].headers[0]) != fold_name(name):
            raise ValueError(f"its header has no column {name!r} for catalogue.{role}")
    if switches := stock.switches(rows.columns):
        usual["published"] = Found(stock.published(rows), switches)
    if not layout:
        return usual
    found = _by_layout(rows, layout)
    if "parent" in asked:
        found.pop("key", None)
    return usual | {role: each for role, each in found.items() if role not in asked}


def _ids(
    usual: Found | None, rows: pl.DataFrame, settings: Settings, known_ids: Sequence[str]
) -> Found | None:
    """Return the usual column of ids, unless another has far more of the logs' ids. It is None if none has any."""
    if not (known_ids and len(rows)):
        if not usual:
            raise ValueError(
                "its header names no column of ids, such as sku, and catalogue.item_id is not set"
            )
        return usual

    def matches(column: Found) -> int:
        return int(pl.Series(known_ids).is_in(_as_ids(column.cells)[0].implode()).sum())

    found = [(matches(usual), usual)] if usual else []
    is_mixed = usual and len(usual.headers) > 1  # Such as a SKU, or else a name.
    is_poor = 2 * sum(count for count, _ in found) < min(len(known_ids), len(rows))
    if not settings.item_id and (is_mixed or is_poor):
        # Quantities and prices match small ids by chance, so only a column of mostly distinct cells can stand in.
        others = [
            Found(each, [each.name]) for each in rows if 2 * each.drop_nulls().n_unique() > each.count()
        ]
        found += [(matches(each), each) for each in others]
    count, best = max(found, key=lambda pair: pair[0], default=(0, None))
    return best if count else None


def _as_ids(cells: pl.Series) -> tuple[pl.Series, dict[str, pl.Series]]:
    return ids.read(cells.fill_null(""), is_plain=False)


def _items(rows: pl.DataFrame, settings: Settings, known_ids: Sequence[str]) -> Items:
    layout = fitting(CatalogueLayout, rows.columns)
    if layout and layout.of_variants:
        rows = _made_whole(rows, layout)
    roles = _roles(rows, layout, settings)
    if not (id := _ids(roles.get("item_id"), rows, settings, known_ids)):
        advice = f". {layout.advice}" if layout and layout.advice else ""
        raise ValueError(f"none of its ids is in the logs, which have ids such as {known_ids[0]!r}{advice}")
    if not layout and id is not roles.get("item_id"):  # The column that was passed over may be the name.
        roles = _roles(rows, layout, settings.model_copy(update={"item_id": id.headers[0]}))
    roles["item_id"] = id
    if _ends_with_totals(roles, known_ids):
        return _items(rows.head(-1), settings, known_ids)
    items = _own_columns(roles, len(rows)).hstack(_further_columns(rows, roles)).drop_nulls("item_id")
    if items.is_empty():
        raise ValueError("it has no items")
    if items["item_id"].n_unique() < len(items):
        items = _one_row_each(items, stock=roles.get("in_stock"), are_updates=not layout)
    items = _with_inheritance(items.with_columns(pl.col("in_stock", "is_published").fill_null(True)))
    items = _with_lowest_prices(items)
    items = (
        items.with_columns(in_stock=pl.col("in_stock") & pl.col("is_published")).fill_null("").sort("item_id")
    )
    own = {fold_word(roles[role].headers[0]): role for role in ("name", "item_id") if role in roles}
    return Items(items, _summary(items, layout, roles), {"name": "name"} | own)


def _ends_with_totals(roles: dict[str, Found], known_ids: Sequence[str]) -> bool:
    """Tell whether the last row is a spreadsheet's sums. A product with such an id has a name, or is in the logs."""
    id, name = (roles[role].cells.last() if role in roles else None for role in ("item_id", "name"))
    return bool(re.fullmatch(TOTALS, str(id))) and not name and id not in known_ids


def _made_whole(rows: pl.DataFrame, layout: CatalogueLayout) -> pl.DataFrame:
    """Give each row of a product what only its first one says."""
    product = _by_layout(rows, layout)["parent"].cells
    shared = [
        pl.nth(at)
        for at, name in enumerate(rows.columns)
        if not re.fullmatch(layout.of_variants, fold_name(name))
    ]
    return rows.with_columns(
        pl.when(pl.lit(product.is_null())).then(cell).otherwise(cell.forward_fill().over(pl.lit(product)))
        for cell in shared
    )


def _own_columns(roles: dict[str, Found], length: int) -> pl.DataFrame:
    blank = pl.repeat(None, length, dtype=pl.String, eager=True)
    cells = {role: roles[role].cells if role in roles else blank for role in HEADERS}
    item, faults = _as_ids(cells["item_id"])
    if "damaged_id" in faults and faults["damaged_id"].any():
        raise ValueError(f"a spreadsheet has made the id {item.filter(faults['damaged_id'])[0]} of a number")
    parent = cells["parent"]
    if "key" in roles:
        parent = parent.replace(
            {key: id for key, id in zip(roles["key"].cells, item, strict=True) if key and id}
        )
    cells |= {
        "item_id": item,
        **{role: cells[role].str.replace_all(NO_BREAK_SPACE, " ") for role in ("name", "category")},
        "in_stock": stock.in_stock(cells["in_stock"]),
        "parent": ids.read_optional(parent.fill_null(""), is_plain=False),
        "is_published": roles["published"].cells if "published" in roles else blank != "",
    }
    # A variant without a name goes on from the row above it.
    shared, goes_on = (
        pl.col("name", "category", "is_published"),
        cells["name"].is_null() & cells["parent"].is_not_null(),
    )
    items = pl.DataFrame({name: cells[name] for name in OWN})
    if "name" not in roles or not goes_on.any():
        return items
    return items.with_columns(pl.when(goes_on).then(shared.forward_fill().over("parent")).otherwise(shared))


def _further_columns(rows: pl.DataFrame, roles: dict[str, Found]) -> list[pl.Series]:
    """Return the columns that rules can use. A layout may add `price` and `image`."""
    taken = [roles[role].headers[0] for role in ("item_id", "name") if role in roles]
    found: dict[str, pl.Series] = {}
    for cells in (*rows, *(roles[role].cells.alias(role) for role in ("price", "image") if role in roles)):
        if cells.name not in taken and cells.str.len_bytes().sum() <= LONGEST_MEAN * len(rows):
            found.setdefault(fold_word(cells.name), cells)
    return [cells.alias(name) for name, cells in found.items() if name not in ("", *OWN)]


def _one_row_each(items: pl.DataFrame, *, stock: Found | None, are_updates: bool) -> pl.DataFrame:
    """Of an item's rows the fullest is the main one, and the item is on sale if it is in any of them.

    Where rows may be updates, only the last counts for each store or warehouse.
    """
    if are_updates:
        places = [name for name in items.columns if re.fullmatch(PLACE, name)]
        items = items.unique(["item_id", *places], keep="last", maintain_order=True)
    flags, counts = ("in_stock", "is_published"), map(fold_word, stock.headers if stock else ())
    is_published = pl.col("is_published").fill_null(True)
    described = pl.sum_horizontal(pl.exclude(*flags, *counts).is_not_null())
    is_shown = pl.col("is_published").fill_null(False)
    main_row_last = items.sort(is_shown, described, pl.col("in_stock").fill_null(False), maintain_order=True)
    return (
        main_row_last.group_by("item_id")
        .agg(
            pl.exclude(flags).drop_nulls().last(),
            (pl.col("in_stock") & is_published).max(),
            pl.max("is_published"),
        )
        .select(items.columns)
    )


def _with_inheritance(items: pl.DataFrame) -> pl.DataFrame:
    """Where a product has a row of its own, its variants are hidden with it, and it fills their empty cells."""
    products = items.filter(pl.col("parent").is_null())
    if not items["parent"].is_in(products["item_id"].implode()).any():
        return items
    above = items.select(item_id="parent").join(products, on="item_id", how="left", maintain_order="left")
    return items.with_columns(
        *(
            items[name].fill_null(above[name])
            for name in items.columns
            if name not in ("item_id", "is_published")
        ),
        is_published=items["is_published"] & above["is_published"].fill_null(True),
    )


def _with_lowest_prices(items: pl.DataFrame) -> pl.DataFrame:
    """A product without a price of its own has that of its cheapest variant in stock."""
    if "price" not in items.columns:
        return items
    variants = items.filter(pl.col("in_stock")).drop_nulls(["parent", "price"])
    lowest = variants.sort(as_number(pl.col("price")), nulls_last=True).unique("parent", keep="first")
    beside = items.select(parent="item_id").join(lowest, on="parent", how="left", maintain_order="left")
    return items.with_columns(pl.col("price").fill_null(beside["price"]))


def _summary(items: pl.DataFrame, layout: CatalogueLayout | None, roles: dict[str, Found]) -> str:
    named = [role for role in (*HEADERS, "published") if role in roles]
    columns = ", ".join(f"{role}={' + '.join(map(repr, roles[role].headers))}" for role in named)
    unpublished, shown = int((~items["is_published"]).sum()), int(items["in_stock"].sum())
    lacks = {"name": "lists show only ids", "in_stock": "nothing counts as sold out"}
    return " ".join(
        [
            f"The catalogue is read {f'as {layout.name}, ' if layout else ''}with the columns {columns}.",
            *(
                f"It has no column for catalogue.{role}, so {effect}."
                for role, effect in lacks.items()
                if role not in roles
            ),
            f"Of its {len(items):,} items, {unpublished:,} are hidden as unpublished",
            f"and {len(items) - unpublished - shown:,} as sold out.",
        ]
    )
