import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from alsobought_mr.records import blocks
from alsobought_mr.records.tables import Dictionary, text_order

TAILS = st.lists(st.text("ab\0é茶", max_size=12), unique=True, min_size=1)


@given(st.text(max_size=10), TAILS, st.integers(0, 2))
def test_ids_are_ordered_as_python_orders_them(prefix, tails, nulls):
    ids = [prefix + tail for tail in tails]
    column = pl.Series([*[None] * nulls, *ids], dtype=pl.String)
    assert column.gather(text_order(column)).to_list() == [*sorted(ids), *[None] * nulls]


@given(TAILS, st.randoms())
def test_the_dictionary_leads_from_ids_to_numbers_and_back(tmp_path_factory, ids, rng):
    Dictionary.write(folder := tmp_path_factory.mktemp("names"), pl.Series(ids))
    names, numbers = Dictionary(folder), rng.choices(range(len(ids)), k=20)
    asked = [ids[number] for number in numbers]
    assert names.numbers(pl.Series(asked)).tolist() == numbers
    assert names.text(np.array(numbers)).to_list() == asked


def test_a_block_holds_no_text_of_the_rows_that_were_filtered_out():
    for count in (10, 2 * blocks.FEW_ROWS):
        rows = pl.DataFrame({"user": [f"a-long-id-of-a-customer-{number:05}" for number in range(count)]})
        others = rows.filter(~pl.col("user").str.ends_with("00007"))
        assert b"00007" not in blocks.pack(others) and blocks.frame(blocks.pack(others)).equals(others)
