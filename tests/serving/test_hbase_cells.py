"""The rows that the driver and the tasks make for HBase, against lists that are written out in plain Python."""

import json

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from alsobought.generations.tables import HISTORIES
from alsobought.stores.hbase.rows import HBaseRow
from alsobought_mr.events import BUY, CLICK
from alsobought_mr.hbase.cells import encode
from alsobought_mr.records import blocks, keyed
from alsobought_mr.records.tables import Dictionary

ITEMS = ["tea", 'a "quoted" one', "é", "7"]
LIST = st.lists(st.integers(0, len(ITEMS) - 1), max_size=3)


@given(st.lists(st.tuples(LIST, LIST), min_size=1, max_size=6))
def test_each_id_with_a_list_gets_a_row_that_holds_all_its_lists(tmp_path_factory, lists):
    Dictionary.write(folder := tmp_path_factory.mktemp("items"), pl.Series(ITEMS))
    block = {"user_id": pl.Series([f"u{user}" for user in range(len(lists))])}
    for table, own in zip(("main", "other"), zip(*lists, strict=True), strict=True):
        numbers = np.array([number for each in own for number in each], np.int32)
        block[f"{table}.size"] = np.array(list(map(len, own)), np.int32)
        block |= {f"{table}.number": numbers, f"{table}.score": (numbers / 4).astype(np.float32)}

    def shown(numbers):
        return {"id": [ITEMS[n] for n in numbers], "number": numbers, "score": [n / 4 for n in numbers]}

    rows = encode(*keyed.unpack(blocks.pack(block)), main="main", items=Dictionary(folder), generation="g")
    assert {key: {name: json.loads(cell) for name, cell in cells.items()} for key, cells in rows} == {
        f"u{user}\0g".encode(): {
            b"cf:items": shown(main)["id"],
            b"cf:scores": shown(main)["score"],
            b"cf:detail": {"number": main},
            b"cf:other": shown(other),
        }
        for user, (main, other) in enumerate(lists)
        if main or other
    }


def test_a_history_of_format_1_gets_behaviours_and_visits():
    history = {"id": ["tea", "jam"], "number": [0, 1], "weight": [1, 1], "hidden": [True, False]}
    columns = HBaseRow({b"cf:detail": json.dumps({"history": history}).encode()}).entries(HISTORIES).columns
    assert (columns["behaviour"].tolist(), columns["starts_visit"].tolist()) == ([BUY, CLICK], [True, True])
