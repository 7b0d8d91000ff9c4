"""Events of Segment's e-commerce spec, version 2, as its storage destinations and warehouses hold them."""

from alsobought_mr.layouts.kinds import LogLayout

PRODUCT = "properties.products[].product_id|properties.product_id"

LAYOUTS = [
    LogLayout(
        name="Segment events",
        marks=("event", "userId|anonymousId", f"messageId|receivedAt|{PRODUCT}"),
        columns={
            "item": f"{PRODUCT}|product_id",
            "behaviour": "event",
            "time": "timestamp|originalTimestamp|receivedAt",
        },
        is_open=True,
        behaviours={
            "cart": "Wishlist Product Added to Cart",
            "ignore": "Product List Viewed|Product List Filtered|Promotion Viewed|Promotion Clicked|Cart Viewed"
            "|Checkout Started|Checkout Step Viewed|Checkout Step Completed|Payment Info Entered|Order Updated"
            "|Product Removed from Wishlist|Product Shared|Cart Shared|Product Reviewed|Products Searched",
        },
    )
]
