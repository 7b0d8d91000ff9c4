"""PrestaShop's list of products and its file for imports, and its table `order_detail`, joined to `orders`."""

import polars as pl

from alsobought_mr.layouts.kinds import CatalogueLayout, Cells, LogLayout, says


def _stock(cells: Cells) -> pl.Series:
    takes_back_orders = says(cells("Action when out of stock|Out of stock action"), "1").fill_null(False)
    is_closed = says(cells("Available for order (0 = No, 1 = Yes)"), "0").fill_null(False)
    return cells("Quantity").set(takes_back_orders, "yes").set(is_closed, "no")


def _published(cells: Cells) -> pl.Series:
    is_hidden = says(cells("Visibility"), "none").fill_null(False)
    return ~says(cells("Active (0/1)|Active|Status"), "0", "false") & ~is_hidden


LAYOUTS = [
    LogLayout(
        name="PrestaShop order details",
        marks=("id_order", "date_add", "product_id|product_reference", "product_quantity"),
        columns={
            "user": "id_customer|email",
            "item": "product_id|product_reference",
            "time": "date_add",
            "order": "id_order",
            "quantity": "product_quantity",
            "undone": "product_quantity_refunded",
            "price": "unit_price_tax_incl|unit_price_tax_excl|product_price",
            "status": "current_state",
        },
        rewrites={
            "status": {"^(2|3|4|5|9|11)$": "paid", "^6$": "cancelled", "^7$": "refunded", "^8$": "failed"}
        },
    ),
    LogLayout(
        name="PrestaShop's list of orders",
        marks=("Reference", "New client", "Delivery", "Payment"),
        instead="Export the table order_detail, joined to orders, with the SQL Manager",
    ),
    CatalogueLayout(
        name="PrestaShop products",
        marks=("Product ID|ID", "Name", "Price tax excluded|Price tax included|Price (tax excl.)"),
        columns={
            "item_id": "Product ID|ID",
            "name": "Name",
            "category": "Categories (x,y,z...)|Category",
            "in_stock": _stock,
            "published": _published,
            "price": "Price tax included|Price (tax incl.)|Price tax excluded|Price (tax excl.)",
        },
    ),
]
