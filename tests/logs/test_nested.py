"""Records that list their items or events, in each format that can hold them."""

import io
import json

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
from exports import facts

T = "2023-05-17 10:00:00"


def _table(write):
    def save(records):
        write(pa.Table.from_struct_array(pa.array(records)), file := io.BytesIO())
        return file.getvalue()

    return save


def _avro_type(kind, name):
    if pa.types.is_struct(kind):
        fields = [{"name": f.name, "type": ["null", _avro_type(f.type, f"{name}_{f.name}")]} for f in kind]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_list(kind):
        return {"type": "array", "items": _avro_type(kind.value_type, name)}
    return "long" if pa.types.is_integer(kind) else "string"


def _avro(records):
    fastavro.writer(file := io.BytesIO(), _avro_type(pa.array(records).type, "r"), records, codec="snappy")
    return file.getvalue()


def _json(records):
    return "".join(json.dumps(record) + "\n" for record in records)


FORMATS = {
    "json": _json,
    "json read line by line": lambda records: _json(record | {"x": 1e30} for record in records),
    "parquet": _table(pyarrow.parquet.write_table),
    "orc": _table(pyarrow.orc.write_table),
    "avro": _avro,
}


def _analytics(name, items, user=None):
    return {
        "event_timestamp": T,
        "event_name": name,
        "event_params": [{"key": "page", "value": {"int_value": 1}}, {"key": "x", "value": {"int_value": 2}}],
        "user_id": user,
        "user_pseudo_id": "1.2",
        "items": [{"item_id": item, "quantity": quantity} for item, quantity in items.items()],
    }


def _tracked(event, **properties):
    return {"userId": "ann", "type": "track", "event": event, "timestamp": T, "properties": properties}


LOGS = {
    "items in a list": (
        [
            _analytics("session_start", {}),
            _analytics("page_view", {}),
            _analytics("view_item", {"pen": 1}),
            _analytics("begin_checkout", {"pen": 1}),
            _analytics("purchase", {"pen": 1, "ink": 2, "pad": -1}, user="ann"),
        ],
        ["ann ink buy", "ann pen buy", "visitor~1.2 pen click"],
        3,
    ),
    "one item or several": (
        [
            {"userId": "ann", "type": "page", "timestamp": T, "properties": {"path": "/"}},
            _tracked("Product Viewed", product_id="pad", sku="pad"),
            _tracked("Order Completed", products=[{"product_id": "pen"}, {"product_id": "ink"}]),
        ],
        ["ann ink buy", "ann pad click", "ann pen buy"],
        1,
    ),
    "events in a list": (
        [
            {
                "session": 5,
                "events": [{"aid": 1, "ts": T, "type": "clicks"}, {"aid": 2, "ts": T, "type": "orders"}],
            }
        ],
        ["5 1 click", "5 2 buy"],
        0,
    ),
    "plain ids in a list": (
        [{"user": "ann", "time": T, "product_ids": [1, 2]}],
        ["ann 1 buy", "ann 2 buy"],
        0,
    ),
    "an order's id is not its item's": (
        [{"id": 9, "customer": {"id": 3}, "created_at": T, "items": [{"id": 1}, {"id": 2}]}],
        ["3 1 buy", "3 2 buy"],
        0,
    ),
    "a list of other items": (
        [{"user": "ann", "time": T, "item_id": "pen", "shown": [{"item_id": "ink"}]}],
        ["ann pen buy"],
        0,
    ),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", LOGS)
def test_each_entry_is_an_event(take, kind, format):
    records, events, ignored = LOGS[kind]
    taken = take(FORMATS[format](records))
    assert [" ".join(event[:3]) for event in taken.events] == events
    assert (taken.counters["ignored"], taken.rejected) == (ignored, [])


def test_choosing_one_of_two_ids_holds_for_single_items_and_lists(take):
    product = {"product_id": "1", "sku": "pen"}
    log = _json([_tracked("Product Viewed", **product), _tracked("Order Completed", products=[product])])
    for name in ("sku", "properties.sku", "properties.products[].sku"):
        assert [event[1:3] for event in take(log, item=name).events] == [("pen", "buy"), ("pen", "click")]


def test_a_bad_entry_is_rejected_with_its_line(take):
    records = [{"user": "ann", "time": T, "items": items} for items in (["a", "b"], [], ["c", None])]
    taken = take(_json(records) + "{oops\n", judge=False)
    assert [event[1] for event in taken.events] == ["a", "b", "c"]
    assert [(row["line"], row["reason"]) for row in taken.rejected] == [
        (2, "no_item"),
        (3, "no_item"),
        (4, "malformed"),
    ]


def test_the_keys_of_a_map_are_columns(take):
    properties = pa.array([[("sku", "pen"), ("page", "/")]], pa.map_(pa.string(), pa.string()))
    pyarrow.orc.write_table(
        pa.table({"user": ["ann"], "time": [T], "properties": properties}), file := io.BytesIO()
    )
    assert take(file.getvalue()).events == [("ann", "pen", "buy", T)]


def test_lists_as_polars_writes_them(take):
    pl.DataFrame({"user": ["ann"], "time": [T], "items": [["pen", "ink"]]}).write_parquet(
        file := io.BytesIO()
    )
    assert len(take(file.getvalue()).events) == 2


def test_customers_and_orders_that_first_appear_after_thousands_of_views(take):
    views = [
        {"anonymousId": f"v{n}", "event": "Product Viewed", "sku": "pen", "time": T} for n in range(2_100)
    ]
    signed_in = {**views[0], "userId": "ann"}
    order = {
        "anonymousId": "v1",
        "event": "Order Completed",
        "products": [{"sku": "ink"}, {"sku": "pad"}],
        "time": T,
    }
    found = {event[:3] for event in take(_json([*views, signed_in, order])).events}
    assert {("ann", "pen", "click"), ("visitor~v1", "ink", "buy"), ("visitor~v1", "pad", "buy")} <= found


@pytest.mark.parametrize("first", ["view", "purchase"])
def test_facts_that_first_appear_after_thousands_of_records_are_kept(take, first):
    def record(user, event="purchase", **more):
        return {"user_id": user, "item_id": "pen", "event": event, "time": T, **more}

    log = [record(f"u{n}", first) for n in range(2_100)]
    log += [record(f"b{n}", orderId=f"o{n}") for n in range(60)]
    log += [
        record("ann", orderId="a", quantity=2, unit_price=1.5),
        record("bob", orderId="b", status="cancelled"),
        record("cy", orderId="c", cancelled_at=T),
    ]
    found = facts(take(_json(log)), "order", "quantity", "price")
    assert {"ann pen buy a 2.0 1.5", "b0 pen buy o0", "bob pen cancel b", "cy pen cancel c"} <= set(found)
