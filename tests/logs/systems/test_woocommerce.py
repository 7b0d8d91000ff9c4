import pytest
from exports import catalogue, facts, shown, table

from alsobought.core.errors import Refusal

T = "2024-05-02 09:30"


def test_advanced_order_export(take):
    orders = table(
        "Order Number | Order Status | Order Date | Email (Billing) | SKU | Item # | Item Name | Quantity (- Refund)"
        " | Item Cost",
        f"1 | Completed | {T} | a@x.test | pen | 1 | Pen | 2 | 1.5",
        f"1 | Completed | {T} | a@x.test | | 2 | Ink - Red | 1 | 4",
        f"2 | Failed | {T} | b@x.test | pen | 1 | Pen | 1 | 1.5",
        f"3 | Draft | {T} | | pen | 1 | Pen | 1 | 1.5",
    )
    assert facts(take(orders), "order", "quantity", "price", "status") == [
        "a@x.test Ink - Red buy 1 1.0 4.0 paid",
        "a@x.test pen buy 1 2.0 1.5 paid",
        "b@x.test pen cancel 2 1.0 1.5 failed",
        "order~3 pen cancel 3 1.0 1.5 failed",
    ]


def test_an_export_with_an_orders_items_side_by_side(take):
    items = [f"Product Item {n} {part}" for n in (1, 2, 3) for part in ("Name", "SKU", "Quantity")]
    orders = table(
        " | ".join(["order_id | order_date | status | customer_id", *items, "line_item_1"]),
        f"1 | {T} | completed | 7 | Pen | pen | 2 | Ink | | 1 | Pad | pad | 3",
        f"2 | {T} | processing | 0 | Pad | pad | 1",
        f"3 | {T} | refunded | 7 | Pen | pen | 1 | Pad | pad | 1",
    )
    assert facts(take(orders), "order", "quantity") == [
        "7 Ink buy 1 1.0",
        "7 pad buy 1 3.0",
        "7 pad cancel 3 1.0",
        "7 pen buy 1 2.0",
        "7 pen cancel 3 1.0",
        "order~2 pad buy 2 1.0",
    ]
    with pytest.raises(Refusal, match="several items side by side"):
        take(orders, item="Product Item 1 Name")


def test_an_export_with_a_row_for_each_item(take):
    orders = table(
        "order_id | order_date | status | customer_id | item_product_id | item_name | item_sku | item_quantity"
        " | item_refunded_qty",
        f"1 | {T} | completed | 7 | 11 | Pen | pen | 3 | 1",
        f"1 | {T} | completed | 7 | 12 | Ink | | 1",
        f"2 | {T} | cancelled | 0 | 11 | Pen | pen | 1",
    )
    assert facts(take(orders), "order", "quantity") == [
        "7 Ink buy 1 1.0",
        "7 pen buy 1 2.0",
        "order~2 pen cancel 2 1.0",
    ]


def test_the_export_for_migration_names_the_right_one(take):
    with pytest.raises(Refusal, match="separate rows"):
        take(table("order_id | order_date | customer_id | line_item_1", f"1 | {T} | 7 | name:Pen¦sku:pen"))


def test_the_report_of_orders_names_the_right_export(take):
    with pytest.raises(Refusal, match="Advanced Order Export"):
        take(
            table(
                "Date | Order # | Status | Customer | Product(s) | Items sold",
                f"{T} | 1 | completed | A | 2x Pen | 2",
            )
        )


PRODUCTS = table(
    "ID | Type | SKU | Name | Published | Visibility in catalog | In stock? | Stock | Sale price | Regular price"
    " | Categories | Parent",
    "1 | simple | pen | Pen | 1 | visible | backorder | '-2 | 1 | 2 | Desk",
    "2 | variable | inks | Ink | 1 | visible | 1 | | | | Refills",
    "3 | variation | red | Ink - Red | 1 | visible | 1 | | | 4 | | inks",
    "4 | variation | | Ink - Blue | 1 | visible | 1 | | | 5 | | id:2",
    "5 | variation | grey | Ink - Grey | 1 | visible | 0 | | | 5 | | inks",
    "6 | variable | | Pad | '-1 | visible | 1 | | | | Paper",
    "7 | variation | a4 | Pad - A4 | 1 | visible | 1 | | | 3 | | id:6",
    "8 | simple | glue | Glue | 1 | hidden | 1",
    "9 | simple | clip | Clip | 2 | visible | 1",
)


def test_products(tmp_path):
    assert shown(catalogue(tmp_path, PRODUCTS), "category", "parent", "price") == {
        "pen": ("Desk", "", "1"),
        "inks": ("Refills", "", "4"),
        "red": ("Refills", "inks", "4"),
        "Ink - Blue": ("Refills", "inks", "5"),
    }


def test_parents_follow_the_ids_that_the_logs_use(tmp_path):
    items = catalogue(tmp_path, PRODUCTS, known_ids=["1", "3", "4", "7"])
    assert shown(items, "parent") == {"1": ("",), "2": ("",), "3": ("2",), "4": ("2",)}
