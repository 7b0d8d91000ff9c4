import pytest
from exports import catalogue, facts, shown, table

from alsobought.core.errors import Refusal

T = "2024-05-02 09:30:00"


def test_order_details(take):
    orders = table(
        "id_order | id_customer | date_add | current_state | product_id | product_quantity | product_quantity_refunded"
        " | unit_price_tax_incl",
        *(f"{state} | 7 | {T} | {state} | 1{state} | 3 | 1 | 1.500000" for state in (1, 5, 6, 7, 8)),
        separator=";",
    )
    assert facts(take(orders), "quantity", "price", "status") == [
        "7 11 buy 2.0 1.5",
        "7 15 buy 2.0 1.5 paid",
        "7 16 cancel 3.0 1.5 cancelled",
        "7 17 cancel 3.0 1.5 refunded",
        "7 18 cancel 3.0 1.5 failed",
    ]


def test_the_list_of_orders_names_the_right_export(take):
    with pytest.raises(Refusal, match="SQL Manager"):
        take(
            table(
                "ID | Reference | New client | Delivery | Customer | Payment | Date",
                f"1 | X | 1 | UK | A | Card | {T}",
            )
        )


def test_the_file_for_imports(tmp_path):
    products = table(
        "Product ID | Active (0/1) | Name * | Categories (x,y,z...) | Price tax excluded | Quantity | Visibility"
        " | Available for order (0 = No, 1 = Yes) | Action when out of stock",
        "1 | 1 | Pen | Desk | 2 | 5 | both | 1",
        "2 | 0 | Ink | Desk | 2 | 5 | both | 1",
        "3 | 1 | Pad | Desk | 2 | 5 | none | 1",
        "4 | 1 | Glue | Desk | 2 | 5 | both | 0",
        "5 | 1 | Clip | Desk | 2 | 0 | both | 1 | 1",
        "6 | 1 | Tape | Desk | 2 | 0 | both | 1 | 2",
        separator=";",
    )
    assert shown(catalogue(tmp_path, products), "name", "category") == {
        "1": ("Pen", "Desk"),
        "5": ("Clip", "Desk"),
    }


def test_the_list_of_products(tmp_path):
    products = table(
        "Product ID | Image | Name | Reference | Category | Price (tax excl.) | Price (tax incl.) | Quantity | Status",
        "1 | a.jpg | Pen | P | Desk | 2 | 2.4 | 5 | 1",
        "2 | b.jpg | Ink | I | Desk | 2 | 2.4 | 5 | 0",
        separator=";",
    )
    assert shown(catalogue(tmp_path, products), "name", "price") == {"1": ("Pen", "2.4")}
