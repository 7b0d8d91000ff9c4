"""What shop systems export: each gives the right baskets, or a question whose proposal does."""

import json
import tomllib
from collections import defaultdict

import polars as pl
import pytest

from alsobought.core.errors import Refusal
from alsobought_mr.logs.doubts import Question

BASKETS = {"ann": ["pen", "ink"], "bob": ["pen", "ink", "pad"], "cy": ["pen", "pad"], "di": ["glue", "ink"]}
RIGHT = sorted(map(sorted, BASKETS.values()))
DAY = "2023-05-17"


def lines(pattern):
    """A line for each item bought. `n` numbers the lines, `o` the orders, and `t` is the order's time."""
    bought = [(o, user, item) for o, (user, items) in enumerate(BASKETS.items(), 1) for item in items]
    return "".join(
        pattern.format(n=n, o=o, u=user, i=item, t=f"{DAY} 1{o}:00:00") + "\n"
        for n, (o, user, item) in enumerate(bought, 1)
    )


def baskets(taken):
    found = defaultdict(set)
    for user, item, *_ in taken.events:
        found[user].add(item)
    return sorted(map(sorted, found.values()))


def question(take, log, **options):
    with pytest.raises(Question) as caught:
        take(log, **options)
    if caught.value.proposal:
        assert tomllib.loads(str(caught.value).split("\n\n")[1]) == {"input": caught.value.proposal}
    return caught.value


PROPOSED = {
    "a till": (
        "Email,Device ID,Lineitem sku,Created at\n" + lines("{u}@shop.test,7,{i},{t}"),
        {"user": "Email", "item": "Lineitem sku"},
    ),
    "a cashier": ("user_id,customer_id,sku,date\n" + lines("staff,{u},{i},{t}"), {"user": "customer_id"}),
    "numbered lines": ("item_id,order_id,sku,created_at\n" + lines("{n},{o},{i},{t}"), {"item": "sku"}),
    "lines with ids": (
        "user,item_id,Variant SKU,time\n" + lines("{u},x{n},{i},{t}"),
        {"item": "Variant SKU"},
    ),
    "an order beside a customer": ("order_id,mail,sku,date\n" + lines("{o},{u}@x,{i},{t}"), {"user": "mail"}),
    "the time second": (lines("{u},{t},{i},0"), {"user": "1", "item": "3", "behaviour": "none", "time": "2"}),
    "a date and a clock first": (
        lines("{t},{u},{i}").replace(" ", ","),
        {"user": "3", "item": "4", "behaviour": "none", "time": "1"},
    ),
    "ratings with no time": (lines("{u}1,{i},4.5"), {"time": "none"}),
    "pairs with no time": (lines("{u}\t{i}"), {"time": "none"}),
    "orders with no time": ("order_id,product_id\n" + lines("{o},{i}"), {"time": "none"}),
    "zero for guests": (
        "customer_id,sku,date\n" + lines("{u},{i},{t}") + lines("0,odd{n},{t}") * 2,
        {"visitor": "none"},
    ),
    **{
        f"lists like {spell(['a', 'b'])}": (
            "user\tproduct\tdate\n"
            + "".join(f"{u}\t{spell(items)}\t{DAY}\n" for u, items in BASKETS.items()),
            {"item_separator": separator},
        )
        for spell, separator in [(", ".join, ","), ("|".join, "|"), (str, ",")]
    },
}


@pytest.mark.parametrize("kind", PROPOSED)
def test_a_doubt_is_a_question_whose_proposal_reads_the_log(take, kind):
    log, proposal = PROPOSED[kind]
    assert question(take, log).proposal == proposal
    assert baskets(take(log, **proposal)) == RIGHT


@pytest.mark.parametrize(
    "header", ["Vare;Kunde;Type;Dato", "MATNR;KNA1;VORGANG;ERDAT", "商品;用户;行为;时间"]
)
def test_a_header_that_is_not_understood_is_never_read_by_position(take, header):
    log = f"{header}\n" + lines("{i};{u};buy;{t}")
    item, user, _, time = header.split(";")
    assert question(take, log).proposal == {"user": "...", "item": "...", "time": time}
    assert baskets(take(log, user=user, item=item, time=time)) == RIGHT


def test_behaviours_in_another_language_are_not_all_purchases(take):
    log = "Vare;Kunde;Hendelse;Dato\n" + lines("{i};{u};kjøp;{t}") + lines("x;{u};visning;{t}")
    assert question(take, log, user="Kunde", item="Vare", time="Dato").proposal == {"behaviour": "Hendelse"}


def test_a_question_quotes_no_cell(take):
    assert "ann" not in str(question(take, PROPOSED["a till"][0]))


def test_a_full_column_of_visitors_under_an_unusual_name(take):
    log = "user_id,bid,sku,time\n" + lines("{u},b{o},{i},{t}") + lines(",g{o},{i},{t}") * 2
    assert question(take, log).proposal == {"visitor": "bid"}
    assert baskets(take(log, visitor="bid")) == sorted(RIGHT * 2)


def test_the_settings_overrule_a_doubt(take):
    assert len(baskets(take(PROPOSED["a cashier"][0], user="user_id"))) == 1
    assert take(PROPOSED["numbered lines"][0], item="item_id").events[0][1] == "1"
    assert take(PROPOSED["lists like a|b"][0], item_separator="none").events[0][1] == "pen|ink"


def test_names_with_commas_are_no_lists(take):
    names = [f"{thing}, {colour}" for thing in ("Mug", "Cap") for colour in ("red", "blue")]
    log = "user,item,time\n" + "".join(f'u,"{name}",{DAY}\n' for name in names)
    assert baskets(take(log)) == [sorted(names)]


def test_a_busy_customer_raises_no_doubt(take):
    log = "user_id,sku,price,time\n" + lines("{u},{i},1,{t}") + lines("robot,{i},1,{t}") * 30
    assert len(baskets(take(log))) == 5


BASKET_LINES = "".join(",".join(items) + "\n" for items in BASKETS.values())
CAUSES = {
    "a basket a line": (BASKET_LINES, {}, "no time"),
    "a basket a line, with no time": (BASKET_LINES, {"time": "none"}, "basket"),
    "numbers in baskets": ("1,2\n2,31,40\n5,1\n7,8,9,10\n", {"time": "none"}, "basket"),
    "an error page": (
        "<!DOCTYPE html>\n<html><body>502 Bad Gateway</body></html>\n",
        {},
        r"log\.csv.*web page",
    ),
    "no year": ("user,item,date\n" + lines("{u},{i},5/17"), {}, "no year"),
    "objects end to end": (json.dumps({"user": 1, "item": 2, "time": DAY}) * 30_000, {}, r"`jq -c \.`"),
    "an access log": (
        lines('10.0.12.{o} - - [17/May/2023:10:00:00 +0000] "GET /p/{i} HTTP/1.1" 200 9 "a, b"'),
        {},
        "access log",
    ),
}


@pytest.mark.parametrize("kind", CAUSES)
def test_what_no_setting_can_read_gets_its_cause(take, kind):
    log, options, cause = CAUSES[kind]
    with pytest.raises(Refusal, match=cause):
        take(log, **options)


def test_rows_with_no_time_are_of_the_day_in_the_name_or_of_a_fixed_one(take):
    assert take(lines("{u},{i}"), time="none").days == {"2000-01-01": 9}
    assert take(lines("{u},{i}"), time="none", name=f"{DAY}.csv").days == {DAY: 9}
    assert {event[2] for event in take(lines("{u},{i},view"), time="none").events} == {"click"}


UNDONE = {
    "quantity": ("Quantity", "2", "-1"),
    "price": ("Unit Price", "0.00", "-2.50"),
    "price with a currency": ("price", "(USD) 5", "$-5"),
    "round price": ("Amount", "5.-", "5.00-"),
    "accountant's total": ("line_total", "-0.00", "($1.20)"),
    "status": ("Order Status", "partially_refunded", "Cancelled"),
    "prefixed status": ("status", "wc-completed", "wc-refunded"),
    "date": ("Cancelled at", "", DAY),
    "flag": ("is_return", "false", "true"),
    "second word": ("status", "Not returned", "Fully refunded"),
    "joined words": ("status", "non-refundable", "payment_failed"),
    "status with a reason": ("status", "Returning customer", "Cancelled: not available"),
    "mention": ("status", "Delivered and eligible for return", "Shipped - Returned to Seller"),
    "town": ("state", "Stornoway", "Storniert"),
    "flag in words": ("Returned", "Not Returned", "Returned"),
    "flag in German": ("is_return", "FALSCH", "WAHR"),
    "amount": ("returned", "0.00", "1.00"),
    "date from pandas": ("cancelled_at", "NaT", DAY),
    "date that is never null": ("cancelled_at", "0001-01-01T00:00:00Z", f"{DAY}T10:00:00Z"),
}


@pytest.mark.parametrize("kind", UNDONE)
def test_returns_and_cancelled_orders_are_no_purchases(take, kind):
    name, stands, undone = UNDONE[kind]
    log = f"customer_id,sku,date,{name}\n" + lines("{u},{i},{t}," + stands) + f"ann,glue,{DAY},{undone}\n"
    assert (baskets(take(log)), take(log).counters["kept"]) == (RIGHT, 10)
    assert len(take(log, status="none", quantity="none").events) == 10


def test_a_status_on_an_orders_first_line_holds_for_its_others(take):
    rows = [
        "ann,pen,10:00,voided",
        "ann,ink,10:00,",
        "ann,pad,11:00,",
        "bob,pen,10:00,paid",
        "bob,ink,10:00,",
    ]
    log = "user,sku,time,Financial Status\n" + "".join(f"{row.replace(',1', f',{DAY} 1')}\n" for row in rows)
    assert baskets(take(log)) == [["ink", "pen"], ["pad"]]


@pytest.mark.parametrize(
    ("name", "mark"),
    [("is_return", "1"), ("Returned", "yes"), ("cancelled", "x"), ("item_status", "refunded")],
)
def test_a_mark_on_one_line_leaves_the_rest_of_its_order(take, name, mark):
    rows = [f"1,ann,pen,{mark},paid,", "1,ann,ink,,,", f"2,bob,pen,,paid,{DAY}", "2,bob,pad,0,,"]
    log = f"time,order_id,user,sku,{name},Financial Status,Cancelled at\n"
    assert baskets(take(log + "".join(f"{DAY},{row}\n" for row in rows))) == [["ink"]]


def test_only_the_amount_of_a_purchase_shows_a_return(take):
    def record(sku, **more):
        return json.dumps({"user": "ann", "sku": sku, "event": "buy", "time": DAY, "price": 2, **more}) + "\n"

    log = (
        record("pen", discount={"amount": -1})
        + record("ink", total=-2.0)
        + record("pad", event="view", price=-1)
    )
    assert baskets(take(log)) == baskets(take(log, quantity="qty")) == [["pad", "pen"]]


def test_a_table_shows_returns_by_numbers_beside_amounts_that_are_bytes(take, tmp_path):
    rows = {"user": "ann", "sku": ["pen", "ink"], "time": DAY, "price": [1.5, -1.5], "total": b"\xff"}
    pl.DataFrame(rows).write_parquet(file := tmp_path / "log.parquet")
    assert baskets(take(file, name=file.name)) == [["pen"]]


def test_a_walk_in_customer_with_most_orders_is_asked_about(take):
    def log(walk_ins):
        buyers = [*(f"c{number}" for number in range(10)), *["99999"] * walk_ins]
        rows = (f"{o},{user},{item},{DAY}\n" for o, user in enumerate(buyers, 1) for item in ("pen", f"i{o}"))
        return "order_id,customer_id,sku,date\n" + "".join(rows)

    assert len(baskets(take(log(20), **question(take, log(20)).proposal))) == 30
    assert len(baskets(take(log(20), user="customer_id"))) == len(baskets(take(log(5)))) == 11


@pytest.mark.parametrize(("name", "stands"), [("transaction_type", "Sale"), ("return_status", "")])
def test_returns_under_an_unusual_name_are_asked_about(take, name, stands):
    log = f"customer_id,sku,date,{name}\n" + lines("{u},{i},{t}," + stands) + f"ann,glue,{DAY},Return\n"
    assert baskets(take(log, **question(take, log).proposal)) == RIGHT
    assert len(take(log, status="none").events) == 10


def test_a_status_does_not_undo_a_click(take):
    assert len(take(f"user,item,event,time,status\nann,pen,view,{DAY},failed\n").events) == 1


def test_events_carry_their_order_id(take):
    orders = {(user, item): f"R{o}" for o, (user, items) in enumerate(BASKETS.items(), 1) for item in items}
    rows = lines("{u},{i},{t},R{o}")
    assert take("user,item,time,InvoiceNo\n" + rows).orders == orders
    assert take("user,item,time,Beleg\n" + rows, order="Beleg").orders == orders
    assert take("user,item,time,InvoiceNo\n" + rows, order="none").orders == {}
    assert take("user,item,time,session_id\n" + rows).orders == {}
    assert take("user,item,time,order_number\n" + lines("{u},{i},{t},1")).orders == {}  # Everyone's first.


def test_the_columns_are_told(take, caplog):
    caplog.set_level("INFO")
    take("CustomerID,StockCode,InvoiceDate\n" + lines("{u},{i},{t}"))
    assert "user='CustomerID', item='StockCode', behaviour='none', time='InvoiceDate'" in caplog.text


def test_a_column_of_ratings_is_named_as_unused(take, caplog):
    caplog.set_level("INFO")
    take("user,item,time,rating,town\n" + lines("{u},{i},{t},1,Ely"))
    take(lines("{u},{i},-1"), time="none")
    assert "Not used: 'rating'. A row counts the same" in caplog.text and "Not used: '3'." in caplog.text


def test_lines_that_are_numbered_in_each_order_are_no_items(take):
    rows = [(o, u, n, i) for o, (u, items) in enumerate(BASKETS.items(), 1) for n, i in enumerate(items, 1)]
    log = "Order Date,Order Number,Customer ID,Item #,Item Name\n"
    log += "".join(f"{DAY},{o},{u},{n},{i}\n" for o, u, n, i in rows)
    assert "seems to number the lines" in str(question(take, log))
    assert baskets(take(log, item="Item Name")) == RIGHT


def test_an_orders_id_is_surer_than_a_transactions(take):
    log = "Transaction ID,Order ID,Buyer,SKU,Date\n" + lines("t{n},{o},{u},{i},{t}")
    assert set(take(log).orders.values()) == {"1", "2", "3", "4"}


def test_a_repeated_header_is_skipped_where_all_are_guests(take):
    header, rows = "Order ID,Product,Order Date\n", lines("{o},{i},{t}").splitlines(True)
    taken = take("".join([header, *rows[:5], header, *rows[5:]]), user="none")
    assert (baskets(taken), taken.rejected) == (RIGHT, [])
