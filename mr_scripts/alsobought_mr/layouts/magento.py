"""Magento's export of products, and its table `sales_order_item`, alone or joined to `sales_order`."""

import re

import polars as pl

from alsobought_mr.layouts.kinds import CatalogueLayout, Cells, LogLayout, says


def _parent(cells: Cells) -> pl.Series:
    """A configurable product lists its variants, as in `sku=mug-red,color=Red|sku=mug-blue,color=Blue`."""
    products = zip(cells("sku"), cells("configurable_variations"), strict=True)
    parents = {
        sku: product
        for product, listed in products
        for sku in re.findall(r"(?:^|[|,])sku=([^,|]+)", listed or "")
    }
    return cells("sku").replace_strict(parents, default=None, return_dtype=pl.String)


def _published(cells: Cells) -> pl.Series:
    """A variant is seen on its product's page, though not by itself."""
    is_unseen = says(cells("visibility"), "not visible individually") & _parent(cells).is_null()
    return says(cells("product_online"), "1", "yes", "enabled") & ~is_unseen.fill_null(False)


def _stock(cells: Cells) -> pl.Series:
    is_untracked = says(cells("manage_stock"), "0") & says(cells("use_config_manage_stock"), "0")
    return cells("is_in_stock|qty").set(is_untracked.fill_null(False), "yes")


LAYOUTS = [
    LogLayout(
        name="Magento order items",
        marks=(
            "order_id|increment_id",
            "created_at",
            "sku",
            "qty_ordered",
            "item_id|parent_item_id|increment_id",
        ),
        columns={
            "user": "customer_id|customer_email",
            "item": "sku",
            "time": "created_at",
            "order": "increment_id|order_id",
            "quantity": "qty_ordered",
            "undone": "qty_refunded",
            "undone 2": "qty_canceled",
            "price": "price",
            "status": "status|state",
            "part": "parent_item_id",
        },
        rewrites={"status": {"^closed$": "refunded", "^fraud$": "failed"}},
    ),
    LogLayout(
        name="Magento's grid of orders",
        marks=("Purchase Date", "Bill-to Name", "Grand Total (Base)"),
        instead="Export the table sales_order_item, joined to sales_order",
    ),
    CatalogueLayout(
        name="Magento products",
        marks=("sku", "store_view_code|attribute_set_code", "product_online"),
        columns={
            "item_id": "sku",
            "name": "name",
            "category": "categories",
            "in_stock": _stock,
            "published": _published,
            "parent": _parent,
            "image": "base_image",
        },
    ),
]
