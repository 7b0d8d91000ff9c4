"""WooCommerce's export of products. It has none of orders, so these are those of the two usual plugins."""

import polars as pl

from alsobought_mr.layouts.kinds import CatalogueLayout, Cells, LogLayout, says

STATUSES = {"status": {"(?i)^(wc-)?(trash|(checkout-)?draft)$": "failed"}}
WEBTOFFEE = {
    "user": "customer_id|customer_email|billing_email",
    "time": "order_date",
    "order": "order_id|order_number",
    "status": "status",
}


def _id(cells: Cells) -> pl.Series:
    """As in the orders, a product without a SKU goes by its name."""
    return cells("SKU|Name") if cells("SKU").name else cells("ID")


def _key(cells: Cells) -> pl.Series:
    return ("id:" + cells("ID")).fill_null(cells("SKU"))


def _parent(cells: Cells) -> pl.Series:
    """A variation names its product by the SKU, or as `id:17`."""
    keys = {sku: key for sku, key in zip(cells("SKU"), _key(cells), strict=True) if sku}
    return cells("Parent").replace(keys)


def _published(cells: Cells) -> pl.Series:
    """A draft is -1, a private product 0 and one that awaits review 2."""
    is_hidden = says(cells("Visibility in catalog|Visibility in catalogue"), "hidden").fill_null(False)
    return says(cells("Published"), "1", "true", "yes", "publish") & ~is_hidden


LAYOUTS = [
    LogLayout(
        name="WooCommerce orders (Advanced Order Export)",
        marks=(
            "Order Number|Order ID",
            "Order Date",
            "Item Name|Product Name|Product Name (main)",
            "Quantity (- Refund)|Email (Billing)|First Name (Billing)|Payment Method Title|Customer User ID",
        ),
        columns={
            "user": "Customer User ID|Customer ID|Email (Billing)|Customer User Email",
            "item": "SKU|Product Id|Item Name|Product Name|Product Name (main)",
            "item 2": "Item Name|Product Name|Product Name (main)",
            "time": "Order Date",
            "order": "Order Number|Order ID",
            "quantity": "Quantity (- Refund)|Quantity",
            "price": "Item Cost|Item Cost (inc. tax)",
            "status": "Order Status",
        },
        rewrites=STATUSES,
    ),
    LogLayout(
        name="WooCommerce orders (WebToffee)",
        marks=("order_id|order_number", "order_date", "Product Item 1 SKU|Product Item 1 Name"),
        columns={
            **WEBTOFFEE,
            "item": "Product Item {n} SKU|Product Item {n} Name",
            "item 2": "Product Item {n} Name",
            "quantity": "Product Item {n} Quantity",
        },
        rewrites=STATUSES,
    ),
    LogLayout(
        name="WooCommerce order items (WebToffee)",
        marks=("order_id|order_number", "order_date", "item_product_id", "item_sku|item_name"),
        columns={
            **WEBTOFFEE,
            "item": "item_sku|item_name",
            "item 2": "item_name",
            "quantity": "item_quantity",
            "undone": "item_refunded_qty",
        },
        rewrites=STATUSES,
    ),
    LogLayout(
        name="WebToffee's export for migration",
        marks=("order_date", "line_item_1"),
        instead="Export the line items in separate rows or separate columns",
    ),
    LogLayout(
        name="WooCommerce's report of orders",
        marks=("Order #", "Product(s)", "Items sold"),
        instead="Export the orders with the plugin Advanced Order Export",
    ),
    CatalogueLayout(
        name="WooCommerce products",
        marks=("ID|SKU", "Type", "Name", "In stock?", "Published|Regular price|Visibility in catalog"),
        columns={
            "item_id": _id,
            "name": "Name",
            "category": "Categories",
            "in_stock": "In stock?",
            "published": _published,
            "parent": _parent,
            "key": _key,
            "price": "Sale price|Regular price",
            "image": lambda cells: cells("Images").str.replace(", .*", ""),
        },
    ),
]
