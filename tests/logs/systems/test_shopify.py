import pytest
from exports import catalogue, facts, shown, table

from alsobought_mr.logs import text

T = "2024-05-02 09:30:00 +0200"
ORDERS = table(
    "Name | Email | Financial Status | Created at | Lineitem quantity | Lineitem name | Lineitem price | Lineitem sku"
    " | Notes | Cancelled at | Device ID | Receipt Number",
    f'#1 | a@x.test | paid | {T} | 2 | Pen | 1.50 | \'007 | Ring twice,\nor "knock" | | 3',
    f"#1 | a@x.test | | {T} | 1 | Ink - Red, dark | 4.00",
    f"#2 | | partially_refunded | {T} | 1 | Pen | 1.50 | 007 | | | 3",
    f"#3 | b@x.test | paid | {T} | 1 | Pen | 1.50 | 007 | My mistake.\n\nCancel it | {T}",
    f"#3 | b@x.test | | {T} | 1 | Pad | 2.00 | pad",
    f"#4 | b@x.test | expired | {T} | 1 | Pad | 2.00 | pad",
)


def test_orders(take, caplog):
    caplog.set_level("INFO")
    assert facts(take(ORDERS), "order", "quantity", "price", "status") == [
        "a@x.test 007 buy #1 2.0 1.5 paid",
        "a@x.test Ink - Red, dark buy #1 1.0 4.0 paid",
        "b@x.test 007 cancel #3 1.0 1.5 cancelled",
        "b@x.test pad cancel #3 1.0 2.0 cancelled",
        "b@x.test pad cancel #4 1.0 2.0 failed",
        "order~#2 007 buy #2 1.0 1.5",
    ]
    assert "as Shopify orders" in caplog.text


def test_a_cancellation_names_its_order_wherever_the_chunks_end(take, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 1)
    assert "b@x.test 007 cancel #3 cancelled" in facts(take(ORDERS), "order", "status")


def test_orders_without_customers_whose_every_row_has_a_line_break(take):
    rows = (
        f"#{n} | 14/03/2025 10:00 | pen | lang: en\ngift: no | Card | 0 | Acme | Low | web" for n in (1, 2)
    )
    header = (
        "Name | Created at | Lineitem sku | Note Attributes | Payment Method | Total | Vendor | Risk | Source"
    )
    assert facts(take(table(header, *rows))) == ["order~#1 pen buy", "order~#2 pen buy"]


def test_the_settings_overrule_the_layout(take):
    assert facts(take(ORDERS, user="none", item="Lineitem name", status="none"))[-3:] == [
        "order~#3 Pad buy",
        "order~#3 Pen buy",
        "order~#4 Pad buy",
    ]
    assert facts(take(ORDERS, user="Email", item="Lineitem sku")) == facts(take(ORDERS))


@pytest.mark.parametrize(
    "header",
    [
        "Handle | Title | Product Category | Type | Published | Option1 Value | Option2 Value | Variant SKU"
        " | Variant Inventory Tracker | Variant Inventory Qty | Variant Inventory Policy | Variant Price | Status",
        "URL handle | Title | Product category | Type | Published on online store | Option1 value | Option2 value | SKU"
        " | Inventory tracker | Inventory quantity | Continue selling when out of stock | Price | Status",
    ],
    ids=["older", "newer"],
)
def test_products(tmp_path, header):
    products = table(
        header,
        "pen | Pen | Office > Pens | Desk | true | Fine | | '007 | shopify | 3 | deny | 1.50 | active",
        "pen | | | | | Bold | | '007 | shopify | 0 | deny | 1.50",
        "pen | | | | | Gold | | gold | shopify | 0 | deny | 9.00",
        "pen",
        "ink | Ink | | Refills | TRUE | Red | 5 ml | | | 0 | deny | 4.00 | active",
        "ink | | | | | Blue | 5 ml | blue | shopify | -2 | continue | 5.00",
        "pad | Pad | Uncategorized | Paper | true | Default Title | | | shopify | 1 | deny | 2.00 | active",
        "old | Old | | | false | A | | old | shopify | 5 | deny | 1 | active",
        "new | New | | | true | A | | new | shopify | 5 | deny | 1 | draft",
        "new | | | | | B | | gold | shopify | 5 | deny | 1",
    )
    items = catalogue(tmp_path, products)
    assert shown(items, "name", "category", "parent", "price") == {
        "007": ("Pen", "Office > Pens", "pen", "1.50"),
        "Ink - Red / 5 ml": ("Ink", "Refills", "ink", "4.00"),
        "blue": ("Ink", "Refills", "ink", "5.00"),
        "Pad": ("Pad", "Paper", "pad", "2.00"),
    }
    assert "as Shopify products" in items.summary
    assert "Of its 7 items, 2 are hidden as unpublished and 1 as sold out." in items.summary


def test_the_export_of_inventory_gives_the_stock(tmp_path):
    rows = "pen | Pen | pen | Shop | 2", "pen | Pen | pen | Depot | 0", "ink | Ink | ink | Shop | 0"
    rows += ("ink | Ink | ink | Depot | not stocked",)
    assert list(shown(catalogue(tmp_path, table("Handle | Title | SKU | Location | Available", *rows)))) == [
        "pen"
    ]
