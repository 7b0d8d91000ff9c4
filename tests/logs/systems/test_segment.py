import json

from exports import facts


def test_the_events_of_the_spec(take):
    def track(event, **properties):
        about = {"userId": "ann", "type": "track", "timestamp": "2024-05-02T09:30:00Z"}
        return json.dumps({**about, "event": event, "properties": properties}) + "\n"

    pen, ink = ({"product_id": id, "sku": id.upper(), "price": 2, "quantity": 3} for id in ("pen", "ink"))
    log = [
        *(track(f"Product {verb}", **pen) for verb in ("Viewed", "Shared", "Reviewed", "Added to Wishlist")),
        track("Product Removed from Wishlist", **pen),
        track("Wishlist Product Added to Cart", **ink),
        track("Cart Shared", products=[pen, ink]),
        track("Coupon Applied", order_id="1"),
        track("Order Completed", order_id="1", products=[ink]),
    ]
    assert facts(take("".join(log)), "order", "quantity", "price") == [
        "ann ink buy 1 3.0 2.0",
        "ann ink cart",
        "ann pen click",
        "ann pen fav",
    ]
    assert "ann PEN click" in facts(take("".join(log), item="sku"))
