import json

from exports import catalogue, facts, shown, table


def test_analytics_events(take):
    def event(name, *items, **more):
        listed = [{"item_id": item, "quantity": "2", "price": 1.5} for item in items]
        about = {"event_date": "20240502", "event_timestamp": "1714642200000000", "user_pseudo_id": "1.2"}
        return json.dumps({**about, "event_name": name, "items": listed, **more}) + "\n"

    log = [
        event("click"),
        event("view_item_list", "pen", "ink"),
        event("view_item", "pen"),
        event("purchase", "pen", user_id="ann", ecommerce={"transaction_id": "T1"}),
        event("refund", user_id="ann", ecommerce={"transaction_id": "T1"}),
    ]
    assert facts(take("".join(log)), "order", "quantity", "price") == [
        "ann  cancel T1",
        "ann pen buy T1 2.0 1.5",
        "visitor~1.2 pen click",
    ]


def test_the_product_feed(tmp_path):
    feed = table(
        "id | title | availability | price | google_product_category | product_type | item_group_id",
        "pen | Pen | in_stock | 1.50 USD | Office > Pens",
        "red | Red ink | preorder | 4.00 USD | 977 | Refills | ink",
        "blue | Blue ink | out of stock | 4.00 USD | 977 | Refills | ink",
        separator="\t",
    )
    assert shown(catalogue(tmp_path, feed), "category", "parent") == {
        "pen": ("Office > Pens", ""),
        "red": ("Refills", "ink"),
    }
