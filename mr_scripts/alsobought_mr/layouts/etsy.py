"""Etsy's downloads of sold items and of listings."""

from alsobought_mr.layouts.kinds import CatalogueLayout, LogLayout

LAYOUTS = [
    LogLayout(
        name="Etsy order items",
        marks=("Sale Date", "Item Name", "Order ID", "Listing ID"),
        columns={
            "user": "Buyer User ID|Buyer",
            "item": "Listing ID",
            "time": "Sale Date",
            "order": "Order ID",
            "quantity": "Quantity",
            "price": "Price",
            "status": "Status",
        },
        date_order="month first",
    ),
    LogLayout(
        name="Etsy's list of orders",
        marks=("Sale Date", "Order ID", "Number of Items"),
        instead="Download the CSV type Order Items",
    ),
    CatalogueLayout(
        name="Etsy listings",
        marks=("TITLE", "CURRENCY_CODE", "QUANTITY", "MATERIALS|IMAGE1"),
        columns={
            "item_id": "LISTING_ID|SKU|TITLE",
            "name": "TITLE",
            "in_stock": "QUANTITY",
            "image": "IMAGE1",
        },
        advice="Etsy leaves the listings' ids out of this file, so read the orders with input.item='Item Name'",
    ),
]
