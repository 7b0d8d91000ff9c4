"""Shops' logs through `inspect`, `run`, `forget` and `alsobought.build`."""

import tomllib

import pandas as pd
import polars as pl
import pytest

import alsobought
from alsobought.core.errors import Refusal
from alsobought.pipeline.forget import forget

HEADER = ("InvoiceNo", "StockCode", "Quantity", "InvoiceDate", "CustomerID")
SALES = [
    (invoice, item, quantity, "2024-03-01 10:00", customer)
    for invoice, customer, quantity, items in [
        (1, 71, 1, ["pen", "ink"]),
        (2, "", 1, ["pen", "ink"]),
        (3, "", 1, ["pad", 12]),
        ("C4", 71, -1, ["glue"]),
    ]
    for item in items
]


def test_inspect_shows_the_reading_and_stores_nothing(shop):
    log = shop.log([HEADER, *SALES])
    done = shop.cli("inspect", log)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert (done.returncode, shop.home.exists()) == (0, False)
    assert {"user CustomerID", "order~2 pen buy 2024-03-01 10:00:00 UTC 2 1.0", "7 kept"} <= set(lines)
    [pasted] = [part for part in done.stdout.split("\n\n") if part.startswith("[input]")]
    settings = [f"input.{key}={value}" for key, value in tomllib.loads(pasted)["input"].items()]
    assert shop.run(log, *settings)["counters"]["kept"] == 7


def test_inspect_shows_the_columns_values_beside_a_question(shop):
    done = shop.cli("inspect", shop.log([("Vare", "Kunde", "Dato"), ("pen\x1b[2J", "ann", "2024-03-01")]))
    assert done.returncode and 'time = "Dato"' in done.stdout and "ann" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_run_tells_its_columns_once(shop, caplog):
    caplog.set_level("INFO")
    shop.log([HEADER, *SALES[:2]], "a.csv")
    shop.run(shop.log([HEADER, *SALES[2:]], "b.csv").parent)
    assert caplog.text.count("user='CustomerID'") == 1
    assert {item: [other for other, _ in found] for item, found in shop.lists("neighbours").items()} == {
        "pen": ["ink"],
        "ink": ["pen"],
        "pad": ["12"],
        "12": ["pad"],
    }


def test_a_customer_and_a_guest_with_one_number_are_forgotten_apart(shop, caplog):
    def later(name):
        lines = [(2, name, 1, "2024-03-01 11:00", ""), (9, name, 1, "2024-03-01 12:00", "2")]
        shop.run(shop.log([HEADER, *SALES, *lines], f"{name}.csv"))
        return {user for user, item, *_ in shop.events() if item == name}

    assert later("jam") == {"2", "order~2"}
    assert forget(shop.settings(), ["2"])["events"] == 1
    assert "kept: 'order~2'." in caplog.text
    assert alsobought.Recommender(shop.settings()).history("order~2")
    assert later("tea") == {"order~2"}
    assert forget(shop.settings(), ["order~2"])["events"] == 4
    assert not alsobought.Recommender(shop.settings()).history("order~2")
    assert later("rye") == set()
    assert {user for user, *_ in shop.events()} == {"71", "order~3"}


@pytest.mark.parametrize("mark", ["_delta_log/0.json", ".hoodie/1.commit", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(shop, mark):
    log = shop.log([HEADER, *SALES], "sales/dt=2024-03-01/part-0")
    shop.log([], f"sales/{mark}")
    for place in (shop.folder / "logs", *([] if "metadata" in mark else [log.parent])):
        with pytest.raises(Refusal, match=r"sales is a table of \w+, whose files"):
            shop.run(place)


def test_a_cut_file_changes_nothing_and_counts_once_it_is_whole(shop):
    frame = pl.DataFrame([list(map(str, row)) for row in SALES], HEADER, orient="row")
    shop.run(shop.log([HEADER, *SALES[:2]]))
    before, log = (shop.events(), shop.live.id), shop.folder / "sales.avro"
    frame.write_avro(log, name="sale")
    log.write_bytes(log.read_bytes()[:-30])
    with pytest.raises(Refusal, match="truncated"):
        shop.run(log)
    assert (shop.events(), shop.live.id) == before
    frame.write_avro(log, name="sale")
    shop.run(log)
    assert len(shop.events()) == 6


def test_building_from_a_pandas_frame():
    frame = pd.DataFrame(SALES, columns=HEADER).replace("", None).rename(columns={"StockCode": "Vare"})
    frame = frame.set_index(pd.to_datetime(frame.pop("InvoiceDate")))
    recommender = alsobought.build(frame, settings={"input.item": "Vare", "model.preset": "classic"})
    assert [recommender.similar(item, n=1)["items"][0]["item_id"] for item in ("pen", 12)] == ["ink", "pad"]


def test_building_from_a_polars_frame_into_a_home(shop):
    frame = pl.DataFrame({"user": [1, 1, 2, 2], "item": ["pen", "ink", "pen", "ink"]})
    settings = {"input.time": "none", "model.preset": "classic", "model.top_n": 5}
    assert alsobought.build(frame, home=shop.home, settings=settings).generation == shop.live.id
    assert len(shop.events()) == 4
    with pytest.raises(TypeError, match="not list"):
        alsobought.build([])


def test_a_first_run_says_what_it_understood_even_in_an_ascii_locale(shop, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    (file := shop.folder / "products.csv").write_bytes(
        "sku,name,stock\npen,Plüme,1\nink,Encré,1\npad,,0\n".encode()
    )
    done = shop.cli("run", shop.log([HEADER, *SALES]), "--set", f"catalogue.path={file}")
    assert (done.returncode, r"Pl\xfcme" in done.stdout) == (0, True), done.stderr
    for told in (
        "1  of those are returns",
        "They hold 6 events, 3 orders, 1 customer, 2 guests, 4 items, from 2024-03-01 to 2024-03-01.",
        "Of its 3 items, 0 are hidden as unpublished and 1 as sold out.",
        "It lacks 1 of the logs' 4 most used items",
    ):
        assert told in done.stderr


def test_a_log_that_is_only_a_header_is_named(shop):
    with pytest.raises(Refusal, match=r"sales\.csv is empty, or has only a header"):
        shop.run(shop.log([HEADER], "sales.csv"))
