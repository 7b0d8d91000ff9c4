"""What becomes of single rows, and the verdict on them all."""

import pytest

from alsobought.core.errors import Refusal
from alsobought.settings.input import Input
from alsobought_mr import logs
from alsobought_mr.logs import text

T = 1623456789
GOOD = f"u0,A,click,{T}\n"
HEADER = "user,item,event,time\n"


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("007", "007"),
        ("1234567890123456789", "1234567890123456789"),
        ("17850.0", "17850"),
        ('"17850,0"', "17850"),
        ("1.10", "1.10"),
        ("1E5", "1E5"),
        ("2.57597E+05", "257597"),
        (" \u200bAb\xa0\ufeff", "Ab"),
        ("e\u0301", "\xe9"),
        ('"a,""b"""', 'a,"b"'),
        ("green\xa0tea", "green tea"),
        ("x^", "x^"),
        ("Nan", "Nan"),
    ],
)
def test_ids(take, written, stored):
    assert take(f"{written},{written},buy,{T}\n").events[0][:2] == (stored, stored)


@pytest.mark.parametrize(
    "user", ["", '""', " ", "NA", "null", "NULL", "None", "NaN", r"\N", "\u200b", "#N/A"]
)
def test_a_row_without_a_user_is_anonymous(take, user):
    assert take(f"{GOOD}{user},A,click,{T}\n").counters["anonymous"] == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("u1,A,click", "malformed"),
        (f"u1,A,B,click,{T}", "malformed"),
        (f'u1,"A,click,{T}', "malformed"),
        (f"u1,,click,{T}", "no_item"),
        (f"u1,\u200b,click,{T}", "no_item"),
        (f"u1,A\udcff,click,{T}", "encoding"),
        (f"u1,A\0B,click,{T}", "control_character"),
        (f"u1,1.23457E+18,click,{T}", "damaged_id"),
        (f'u1,"1,234",click,{T}', "damaged_id"),
        (f"u1,1\xa0234,click,{T}", "damaged_id"),
        (f"u1,#REF!,click,{T}", "damaged_id"),
        (f"u1,{'x' * 257},click,{T}", "long_id"),
        ("u1,A,click,", "bad_time"),
        ("u1,A,click,soon", "bad_time"),
        ("u1,paid,squid,never", "bad_time"),
        ("u1,A,click,15", "impossible_time"),
        ("u1,A,click,2099-01-01", "impossible_time"),
        ("u1,A,click,05/06/2021", "ambiguous_date"),
        (f"u1,A,,{T}", "no_behaviour"),
        (f"u1,A,cli,{T}", "unknown_behaviour"),
    ],
)
def test_a_bad_row_is_kept_aside_and_harms_no_other(take, line, reason):
    log = HEADER + GOOD * 20 + "\n" + line + "\n" + GOOD * 20
    taken = take(log.encode(errors="surrogateescape"))
    shown = line.replace("\udcff", "\ufffd")
    assert taken.rejected == [{"line": 23, "reason": reason, "text": shown, "user": "u1"}]
    assert (taken.days, taken.counters[f"rejected_{reason}"]) == ({"2021-06-12": 40}, 1)


def test_an_id_that_may_be_a_formatted_number_is_kept_with_a_warning(take, caplog):
    assert take(f"u1,802.638.150,buy,{T}\n").events[0][1] == "802.638.150"
    assert "log.csv has ids that look like formatted numbers" in caplog.text


def test_two_stray_quotes_do_not_swallow_the_rows_between(take):
    taken = take(f'u1,"A,click,{T}\n{GOOD * 3}u2,7",click,{T}\n', judge=False)
    assert (taken.counters["kept"], [row["line"] for row in taken.rejected]) == (4, [1])


def test_stray_quotes_that_make_valid_csv_are_warned_of(take, caplog):
    taken = take(f'user,item,time,note\nu1,A,{T},"big\nu2,A,{T},\nu3,A,{T},7"\nu4,A,{T},"a\nb"\n')
    assert [event[0] for event in taken.events] == ["u1", "u4"]
    assert "log.csv line 2 has a quoted cell that seems to hold whole rows" in caplog.text


@pytest.mark.parametrize("size", [1, 60, 10_000])
def test_an_open_quote_costs_its_row_or_else_is_named(take, monkeypatch, size):
    monkeypatch.setattr(text, "CHUNK", size)
    start, rest = f'user,item,time,note,status\nu0,A,{T},"a\nb",\n', f'u2,A,{T},,\nu3,A,{T},"c",\n'
    for broken in (f'u1,A,{T},"open,cancelled\n', f'u1,A,{T},"a\nb",,one too many\n'):
        taken = take(start + broken + rest, judge=False)
        assert ([e[0] for e in taken.events], [row["line"] for row in taken.rejected]) == (
            ["u0", "u2", "u3"],
            [4],
        )
    with pytest.raises(Refusal, match=r"log\.csv: a quote that opens on line 4 "):
        take(f'{start}u1,A,{T},"open\nand more,cancelled\n{rest}')


def test_lines_are_numbered_past_a_quoted_line_break(take):
    taken = take(f'user,item,time,note\nu1,A,{T},"a\nb\nc"\nu2,,{T},d\n', judge=False)
    assert [row["line"] for row in taken.rejected] == [5]


@pytest.mark.parametrize("short", ["\n", ",\n", '""\n'])
def test_very_short_lines_do_not_crowd_into_one_chunk(tmp_path, short):
    """A task's memory follows the lines of its chunk, however few bytes they have."""
    (path := tmp_path / "log.csv").write_text(HEADER + GOOD + short * 2_000_000)
    sizes = [data.count(b"\n") for _, data in logs.chunks(path, "log.csv", "5eed", Input())]
    assert (sum(sizes), max(sizes) < 800_000) == (2_000_001, True)


def test_rows_after_any_number_of_blank_lines_are_read(take, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 100)
    monkeypatch.setattr(text, "SAMPLE", 100)
    taken = take("\n" * 1000 + HEADER + GOOD + f"u1,,click,{T}\n", judge=False)
    assert (len(taken.events), taken.rejected[0]["line"]) == (1, 1003)


def test_a_last_line_cut_inside_an_id_is_rejected(take):
    taken = take(f"time,item,user,country\n{T},A,17850,UK\n{T},A,178", judge=False)
    assert (taken.counters["kept"], taken.reasons) == (1, ["malformed"])


def test_ids_that_are_only_zero_width_spaces_leave_nothing(take):
    taken = take(f"\u200b,\u200b,click,{T}\n" * 3)
    assert (taken.events, taken.counters["anonymous"]) == ([], 3)


def test_returns_are_ignored(take):
    rows = [("buy", 2), ("buy", -1), ("buy", "(3)"), ("buy", "0.0"), ("buy", 0.5), ("view", 0), ("view", "")]
    log = "user,item,time,event,Quantity\n" + "".join(f"u,{n},{T},{b},{q}\n" for n, (b, q) in enumerate(rows))
    assert take(log, quantity="none").counters["kept"] == 7
    assert [event[1] for event in take(log).events] == ["0", "4", "5", "6"]


def test_pv_is_an_impression_only_beside_clicks(take):
    views = f"u1,A,pv,{T}\nu1,B,buy,{T}\n"
    with pytest.raises(Refusal, match=r"input\.behaviours\.pv=click"):
        take(views)
    assert take(views, GOOD).counters["ignored"] == 1
    assert take(views, clicks_before=True).counters["ignored"] == 1
    assert take(views, behaviours={"pv": "ignore"}).counters["ignored"] == 1
    assert take(views, behaviours={"PV": "click"}).counters["kept"] == 2


@pytest.mark.parametrize("word", ["share", "4", "product_add", "купить"])
def test_even_one_unknown_behaviour_stops_the_run(take, word):
    log = GOOD * 100 + f"u1,B,{word},{T}\n"
    with pytest.raises(Refusal, match=rf"(?s)log\.csv.*input\.behaviours\.{word}="):
        take(log)
    assert take(log, behaviours={word: "buy"}).events[-1][:3] == ("u1", "B", "buy")


def test_a_frequent_short_word_is_not_taken_for_a_cut_one(take):
    with pytest.raises(Refusal, match=r"input\.behaviours\.c="):
        take(GOOD * 200 + f"u1,B,c,{T}\n" * 4)


def test_codes_keep_their_sign_but_not_a_float_point(take):
    taken = take(f"u,A,1.0,{T}\nu,B,-1,{T}\n", behaviours={"1": "buy", "-1": "ignore"})
    assert [event[1:3] for event in taken.events] == [("A", "buy")]


def test_the_limit_on_rejected_rows(take, caplog):
    bad = "u1,A,click,yesterday\n"
    assert take(GOOD * 19 + bad).counters["rejected"] == 1
    assert "1 of 20 rows were rejected" in caplog.text
    with pytest.raises(
        Refusal, match=r"rejected_bad_time: 1, .*log\.csv line 19 \('yesterday'\).*time_format"
    ):
        take(GOOD * 18 + bad)
    assert take(GOOD + bad, max_rejected_share=0.5).counters["kept"] == 1


def test_json_numbers_keep_their_digits_whether_or_not_a_line_is_broken(take):
    ids = [
        "1234567890123456789",
        "98765432109876543210123",
        "17850.0",
        "null",
        "1234567890123456789.0",
        "[1]",
    ]
    log = "".join(f'{{"user": {user}, "item": "\\ud83c\\udf5d", "time": {T}.5}}\n' for user in ids)
    for lines in (log, log.replace("\\ud83c\\udf5d", "🍝")):
        for broken in ("", '{"user": 1, "it\n', "{oops}\n"):
            taken = take(lines + broken, judge=False)
            assert [event[0] for event in taken.events] == [ids[0], "17850", ids[1]]
            assert taken.events[0][1:] == ("🍝", "buy", "2021-06-12 00:13:09.500000")
            assert taken.reasons == ["damaged_id", "malformed"] + ["malformed"] * bool(broken)
            assert taken.counters["anonymous"] == 1
