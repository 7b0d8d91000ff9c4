"""Shopify's exports of orders and products, with the older headers and the newer."""

import polars as pl

from alsobought_mr.layouts.kinds import CatalogueLayout, Cells, LogLayout, one_category, says

GUARD = "^'"
"""This keeps a spreadsheet from taking a SKU for a number."""


def _id(cells: Cells) -> pl.Series:
    """A variant without a SKU goes by the name that an order gives its line, as in `Mug - Red / Large`."""
    sku, title = cells("Variant SKU|SKU").str.replace(GUARD, ""), cells("Title")
    first, *others = (cells(f"Option{number} Value") for number in (1, 2, 3))
    options = pl.concat_str(first.replace("Default Title", None), *others, separator=" / ", ignore_nulls=True)
    line = pl.when(options != "").then(title + " - " + options).otherwise(title)
    is_variant = first.is_not_null() | cells("Variant Price|Price").is_not_null()  # Other rows add a picture.
    return pl.select(pl.coalesce(sku, pl.when(is_variant).then(line))).to_series()


def _category(cells: Cells) -> pl.Series:
    return one_category(
        cells("Product Category|Category").replace("Uncategorized", None).fill_null(cells("Type"))
    )


def _stock(cells: Cells) -> pl.Series:
    """The quantity counts only where it is tracked, and sales stop at none."""
    tracker = cells("Variant Inventory Tracker|Inventory tracker")
    policy = cells("Variant Inventory Policy|Continue selling when out of stock|Inventory policy")
    is_endless = says(policy, "continue", "true").fill_null(False) | tracker.is_null() & bool(tracker.name)
    return cells("Variant Inventory Qty|Inventory quantity").set(is_endless, "yes")


LAYOUTS = [
    LogLayout(
        name="Shopify orders",
        marks=("Name", "Created at|Paid at", "Lineitem sku|Lineitem name"),
        columns={
            "user": "Customer ID|Email",
            "item": "Lineitem sku|Lineitem name",
            "item 2": "Lineitem name",
            "time": "Created at|Paid at",
            "order": "Name",
            "quantity": "Lineitem quantity",
            "price": "Lineitem price",
            "status": "Financial Status",
            "cancelled": "Cancelled at",
        },
        rewrites={"item": {GUARD: ""}, "status": {"^expired$": "failed"}},
    ),
    CatalogueLayout(
        name="Shopify products",
        marks=("Handle|URL handle", "Title|Variant SKU", "Variant SKU|SKU|Option1 Value"),
        columns={
            "item_id": _id,
            "name": "Title",
            "category": _category,
            "in_stock": _stock,
            "parent": "Handle|URL handle",
            "price": "Variant Price|Price",
            "image": "Variant Image|Variant image URL|Image Src|Product image URL",
        },
        of_variants=r"(variant|option\d|sku|barcode|price|compareat|cost|"
        "inventory|stock|instock|available|onhand|qty|quantity|continue|weight|unitprice).*",
    ),
]
