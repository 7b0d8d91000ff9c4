import pytest
from exports import catalogue, facts, shown, table

from alsobought.core.errors import Refusal

T = "2024-05-02 09:30:00"


def test_order_items(take):
    orders = table(
        "item_id | increment_id | customer_id | status | parent_item_id | created_at | product_id | sku | qty_ordered"
        " | qty_refunded | qty_canceled | price",
        f"1 | 001 | 7 | complete | NULL | {T} | 10 | ink-red | 3.0000 | 1.0000 | 0.0000 | 4.0000",
        f"2 | 001 | 7 | complete | 1 | {T} | 11 | ink-red | 3.0000 | 0.0000 | 0.0000 | 0.0000",
        f"3 | 002 | NULL | processing | NULL | {T} | 12 | pen | 1.0000 | 0.0000 | 1.0000 | 1.5000",
        f"4 | 003 | 7 | closed | NULL | {T} | 12 | pen | 1.0000 | 1.0000 | 0.0000 | 1.5000",
    )
    assert facts(take(orders), "order", "quantity", "price", "status") == [
        "7 ink-red buy 001 2.0 4.0 paid",
        "7 pen cancel 003 1.0 1.5 refunded",
        "order~002 pen buy 002 0.0 1.5 paid",
    ]


def test_the_grid_of_orders_names_the_right_export(take):
    with pytest.raises(Refusal, match="sales_order_item"):
        take(table("ID | Purchase Date | Bill-to Name | Grand Total (Base)", f"1 | {T} | A | 3"))


def test_products(tmp_path):
    products = table(
        "sku | store_view_code | categories | name | product_online | visibility | is_in_stock | manage_stock"
        " | use_config_manage_stock | configurable_variations",
        "red | | | Red ink | 1 | Not Visible Individually | 1",
        "blue | | | Blue ink | 1 | Not Visible Individually | 0",
        "ink | | Root/Refills | Ink | 1 | Catalog, Search | 1 | | | sku=red,color=Red¦sku=blue,color=Blue",
        "ink | fr | | Encre",
        "part | | Root | Part | 1 | Not Visible Individually | 1",
        "old | | Root | Old | 2 | Catalog, Search | 1",
        "old | fr | | Vieux",
        "card | | Root | Card | 1 | Catalog | 0 | 0 | 0",
    )
    assert shown(catalogue(tmp_path, products), "name", "category", "parent") == {
        "red": ("Red ink", "Root/Refills", "ink"),
        "ink": ("Ink", "Root/Refills", ""),
        "card": ("Card", "Root", ""),
    }
