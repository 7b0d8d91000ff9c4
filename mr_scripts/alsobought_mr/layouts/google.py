"""Google Analytics 4's events as BigQuery exports them, and Merchant Center's feed of products."""

from alsobought_mr.layouts.kinds import CatalogueLayout, LogLayout, one_category

LAYOUTS = [
    LogLayout(
        name="Google Analytics 4 events",
        marks=("event_name", "user_pseudo_id"),
        columns={"behaviour": "event_name", "time": "event_timestamp"},
        is_open=True,
        # These list items that were only shown, or that an earlier event has told of.
        behaviours={
            "ignore": "view_item_list|view_promotion|select_promotion|view_cart|begin_checkout|add_shipping_info"
            "|add_payment_info|view_search_results"
        },
        about_pages=("click",),  # It is a click on a link to another site.
    ),
    CatalogueLayout(
        name="Google product feed",
        marks=("id", "title", "availability", "link|image_link|google_product_category|item_group_id"),
        columns={
            "item_id": "id",
            "name": "title",
            "category": lambda cells: cells("product_type").fill_null(
                one_category(cells("google_product_category"))
            ),
            "in_stock": "availability",
            "parent": "item_group_id",
            "image": "image_link",
        },
    ),
]
