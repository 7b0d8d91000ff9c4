"""Rules that hold for any input."""

import contextlib
import csv
import io
import json
import random
from collections import Counter
from unittest import mock

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from alsobought.core.errors import Refusal
from alsobought_mr.logs import text
from alsobought_mr.parsing.ids import normalise
from alsobought_mr.parsing.text import PADDING, normalise_id

quick = settings(max_examples=30, phases=[Phase.generate])  # Shrinking would take minutes.

IDS = st.sampled_from(["u1", "007", "7.0", " a ", "", "NA", "é", "\u200bx", "1.2E+18", '"q"', '7"x', "x^"])
WORDS = st.sampled_from(["click", "BUY", "pv", "cli", ""])
TIMES = st.sampled_from(["1623456789", "1623456789123", "2021-06-13T08:00:00Z", "2021-06-13 02", "15", ""])
ROWS = st.tuples(IDS, IDS, WORDS, TIMES)
CSV_LINES = ROWS.map(",".join) | st.sampled_from(["", "u1,A", "u1,A,click,1623456789,more", '"u1"x,A'])
JSON_LINES = st.sampled_from(["", '{"user": "u', "{}", "{oops}", "7"]) | st.tuples(
    IDS | st.sampled_from([None, 10**19, 7.0, 1e18, {}]), IDS, WORDS, TIMES | st.just(1623456789.25)
).map(lambda row: json.dumps(dict(zip(("user", "item", "event", "time"), row, strict=True))))
STARTS = {
    "": CSV_LINES,
    "user,item,event,time\n": CSV_LINES,
    '{"user": null, "item": "A", "event": "pv", "time": 1623456789}\n' * 3: JSON_LINES,
}


def outcome(taken):
    return taken.events, Counter((row["text"], row["reason"], row["user"]) for row in taken.rejected)


@quick
@given(st.sampled_from(list(STARTS)), st.data())
def test_order_files_and_chunks_change_nothing(take, start, data):
    lines = data.draw(st.lists(STARTS[start], min_size=1, max_size=10))
    # A log with no header and mostly broken lines is rightly asked about, so sound ones outnumber them.
    start = start or ",A,pv,1623456789\n" * 11
    whole = take(start + "".join(f"{line}\n" for line in lines), judge=False)
    assert whole.counters["read"] == sum(bool(line.strip(",")) for line in lines) + start.count("pv")
    shuffled = [f"{line}\n" for line in data.draw(st.permutations(lines))]
    cut = data.draw(st.integers(0, len(lines)))
    with mock.patch.object(text, "CHUNK", data.draw(st.integers(1, 200))):
        parts = take(start + "".join(shuffled[:cut]), start + "".join(shuffled[cut:]), judge=False)
    assert outcome(parts) == outcome(whole)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_csv_module_writes_is_read_back(take, seed):
    rng = random.Random(seed)

    def cell(*pieces):
        return "".join(rng.choices([*'a,;\t|" \\', '""', *pieces], k=rng.randrange(8)))

    def note():
        return cell("\n", "\n", "\r\n", "\r", "\nu9,B,1623456789,", "2021-06-13 08:00")

    names = [
        "user",
        "item",
        "time",
        *(f"note {n}" + rng.choice(["", "\n(2)"]) for n in range(rng.randrange(1, 5))),
    ]
    rng.shuffle(names)
    rows = [
        {name: note() for name in names}
        | {"user": f"u{n:02}<{cell()}>", "item": f"<{cell()}>", "time": 1623456789}
        for n in range(rng.randrange(1, 12))
    ]
    quoting, separator = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), rng.choice(",;\t|")
    writer = csv.DictWriter(file := io.StringIO(), names, delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    with mock.patch.object(text, "CHUNK", rng.choice([1, 30, 200, 10_000])):
        taken = take(file.getvalue(), item_separator="none", judge=False)
    with_tabs = [row for row in rows if "\t" in row["user"] + row["item"]]
    assert taken.reasons == ["control_character"] * len(with_tabs)
    assert [e[:2] for e in taken.events] == [
        (row["user"], row["item"]) for row in rows if row not in with_tabs
    ]


@quick
@given(st.sampled_from(list(STARTS)), st.lists(st.binary(max_size=3) | st.sampled_from(list(b',"\n{\0;'))))
def test_noise_is_counted_or_refused_but_never_a_crash(take, start, pieces):
    noise = b"".join(bytes([piece]) if isinstance(piece, int) else piece for piece in pieces)
    with contextlib.suppress(Refusal):
        assert take(start.encode() + noise).counters["kept"] == 0


@quick
@given(st.lists(st.text(PADDING + "\ufeff\u2060\x1c-07.e\u0301\u0663", max_size=7), min_size=30))
def test_look_ups_spell_an_id_as_the_clean_stage_does(texts):
    texts += [
        "7.0",
        "7.0\n",
        "-7.00",
        "7.000",
        "7.000000",
        " e\u200b\u0301",
        "a\xa0b",
        "1\u202f234",
        "1\xa0234.0",
    ]
    stored = pl.DataFrame({"id": texts}).select(normalise(pl.col("id")))["id"].to_list()
    assert stored == [normalise_id(each) for each in texts]
    assert stored == [normalise_id(each) for each in stored]
