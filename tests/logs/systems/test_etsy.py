import pytest
from exports import catalogue, facts, shown, table

from alsobought.core.errors import Refusal

HEADER = "Sale Date | Item Name | Buyer | Quantity | Price | Transaction ID | Listing ID | Ship State | Order ID | SKU"


@pytest.mark.parametrize(("written", "day"), [("03/04/25", "2025-03-04"), ("13/04/2025", "2025-04-13")])
def test_order_items(take, written, day):
    orders = table(
        HEADER,
        f"{written} | Pen, blue | Ann (ann1) | 2 | 1.50 | 901 | 11 | TX | 5",
        f"{written} | Ink | Ann (ann1) | 1 | 4.00 | 902 | 12 | TX | 5 | I-1",
        f"{written} | Ink | | 1 | 4.00 | 903 | 12 | TX | 6",
    )
    assert take(orders).days == {day: 3}
    assert facts(take(orders), "order", "quantity", "price") == [
        "Ann (ann1) 11 buy 5 2.0 1.5",
        "Ann (ann1) 12 buy 5 1.0 4.0",
        "order~6 12 buy 6 1.0 4.0",
    ]


def test_the_list_of_orders_names_the_right_export(take):
    with pytest.raises(Refusal, match="Order Items"):
        take(
            table(
                "Sale Date | Order ID | Buyer User ID | Number of Items | SKU",
                "03/14/25 | 5 | ann1 | 2 | a,b",
            )
        )


def test_listings_join_the_orders_by_their_titles(tmp_path):
    listings = table(
        "TITLE | DESCRIPTION | PRICE | CURRENCY_CODE | QUANTITY | MATERIALS | SKU",
        "Pen, blue | Fine.\nVery fine. | 1.5 | USD | 3",
        "Ink | | 4 | USD | 9 | | I-1",
        "Pad | | 4 | USD | 9 | | P-1",
    )
    assert shown(catalogue(tmp_path, listings, known_ids=["Pen, blue", "Ink"]), "name")["Ink"] == ("Ink",)
    with pytest.raises(Refusal, match=r"input\.item='Item Name'"):
        catalogue(tmp_path, listings, known_ids=["11", "12"])
