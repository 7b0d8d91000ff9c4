"""Times in their many forms, and the days they belong to."""

from datetime import date, timedelta

import pytest
from pydantic import ValidationError

from alsobought.core.errors import Refusal
from alsobought.settings.input import Input
from alsobought_mr.logs import text


def log(*times):
    return "".join(f'u{number:03},A,buy,"{time}"\n' for number, time in enumerate(times))


def times_of(taken):
    return [event[3] for event in taken.events]


FORMS = {
    "2021-06-13 20:05:00": [
        *("1623614700", "1623614700000", "1623614700000000", "1623614700000000000", " 1623614700 "),
        *("1623614700.0", "1.623614700e+09", "20210613200500", "202106132005", "20210613T200500Z"),
        *("2021-06-13 20:05:00", "2021-06-13T20:05", "2021-06-13T20:05:00Z", "2021-06-13 20:05:00 UTC"),
        *("2021-06-13T22:05:00+02:00", "2021-06-13 22:05:00+02", "2021-06-14T01:35:00+0530"),
        *("2021-06-13 15:05:00 -0500", "2021/6/13 20:05", "2021年6月13日 20:05", "13-Jun-21 8:05 PM"),
        *("June 13, 2021 8:05:00\u202fPM", "Sun, 13 Jun 2021 20:05:00 GMT", "13/Jun/2021:21:05:00 +0100"),
        "Sun Jun 13 2021 22:05:00 GMT+0200 (Central European Summer Time)",
    ],
    "2021-06-13 20:05:00.250000": ["1623614700.25", "1623614700250", "2021-06-13 20:05:00,25"],
    "2021-06-13 02:00:00": ["2021-06-13 02"],
    "2021-06-13 00:00:00": ["2021-06-13", "20210613", "13 Jun 2021 12:00 AM"],
}


@pytest.mark.parametrize("expected", FORMS)
def test_forms_of_a_time(take, expected):
    assert times_of(take(log(*FORMS[expected]))) == [expected] * len(FORMS[expected])


def test_what_is_no_time(take):
    wrong = ["2021-06-1", "2021-02-30", "2021-06-13 25:00:00", "1.62361E+12", "162361470", "-1", "44360.8"]
    wrong += ["2021-06-13 08:00:00 PST", "0000-00-00 00:00:00", "0001-01-01T00:00:00+01:00", "9" * 30, "nan"]
    for zone in ("UTC", "Asia/Tokyo"):
        assert take(log(*wrong), judge=False, timezone=zone).counters["rejected"] == len(wrong)


def test_a_cut_or_wild_time_does_not_move_the_day(take):
    taken = take(log(15, 4070908800, *[1623614700] * 50))
    assert (taken.days, taken.reasons) == ({"2021-06-13": 50}, ["impossible_time"] * 2)


@pytest.mark.parametrize(
    "written",
    [
        ("05-06-2021 08:00", "13-06-2021 08:00"),
        ("6/5/2021 8:00 AM", "6/13/2021 8:00 AM"),
        ("6/5/21 8:00", "6/13/21 8:00"),
        ("05.06.21 08:00", "13.06.21 08:00"),
    ],
)
def test_the_whole_file_decides_the_order_of_day_and_month(take, monkeypatch, written):
    monkeypatch.setattr(text, "CHUNK", 100)
    monkeypatch.setattr(text, "SAMPLE", 100)
    taken = take(log(*[written[0]] * 20, written[1]))
    assert times_of(taken) == ["2021-06-05 08:00:00"] * 20 + ["2021-06-13 08:00:00"]


@pytest.mark.parametrize("written", [["05/06/2021"], ["13/06/2021", "06/13/2021"], ["21-06-13", "21-06-05"]])
def test_an_open_order_asks_for_the_format(take, written):
    with pytest.raises(Refusal, match=r"log\.csv.*ambiguous.*input\.time_format"):
        take(log(*written))


@pytest.mark.parametrize(
    "written", [["24.03.01", "24.03.02"], ["24.03.01"], ["23.12.31", "24.01.01"], ["24/03/01", "24/03/02"]]
)
def test_dates_that_may_begin_with_their_year_ask_for_the_format(take, written):
    pattern = written[0][2].join(["%y", "%m", "%d"])
    with pytest.raises(Refusal, match=f"{pattern} if the year is"):
        take(log(*written))
    expected = [f"20{day[:2]}-{day[3:5]}-{day[6:]} 00:00:00" for day in written]
    assert times_of(take(log(*written), time_format=pattern)) == expected


def test_a_nightly_log_with_points_is_read_day_first(take):
    yesterday = date.today() - timedelta(days=1)
    assert take(log(f"{yesterday:%d.%m.%y}")).days == {str(yesterday): 1}


@pytest.mark.parametrize(
    ("pattern", "written"),
    [
        ("%d/%m/%Y %H:%M", "05/06/2021 08:00"),
        ("%m/%d/%Y", "6/5/2021 8:00:00"),
        ("%d/%m/%Y %H:%M", "2021-06-05T08:00:00Z"),
        ("%Y%m%d%H", "2021060508"),
        ("%y-%m-%d %H:%M:%S.%f", "21-06-05 08:00:00.000"),
        ("%Y-%d-%m %Hh%M %z", "2021-05-06 10h00 +0200"),
    ],
)
def test_a_given_format(take, pattern, written):
    assert times_of(take(log(written), time_format=pattern)) == ["2021-06-05 08:00:00"]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %M", "%Y %Q"])
def test_a_broken_format_is_refused(take, pattern):
    with pytest.raises(Refusal, match=r"input\.time_format"):
        take(log("2021 5"), time_format=pattern)


def test_the_zone_places_clock_times_and_day_boundaries(take):
    taken = take(log("2021-06-13 00:30:00", "2021-06-13T22:30:00Z", 1623623400), timezone="Europe/Berlin")
    assert times_of(taken) == ["2021-06-12 22:30:00", "2021-06-13 22:30:00", "2021-06-13 22:30:00"]
    assert taken.days == {"2021-06-13": 1, "2021-06-14": 2}


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_the_name_of_another_zone_is_not_taken_for_the_shops(take, zone):
    written, pattern = log("Wed Jan 13 20:00:00 PST 2021"), "%a %b %d %H:%M:%S %Z %Y"
    with pytest.raises(Refusal, match=r"needs the input\.timezone"):
        take(written, timezone=zone, time_format=pattern)
    assert (
        take(written, timezone="America/Vancouver", time_format=pattern).events[0][3] == "2021-01-14 04:00:00"
    )


def test_a_named_zone_is_the_shops_own_unless_it_is_utc(take):
    written = log("Sun Jun 13 20:05:00 CEST 2021", "Sun Jun 13 18:05:00 UTC 2021")
    taken = take(written, timezone="Europe/Berlin", time_format="%a %b %d %H:%M:%S %Z %Y")
    assert times_of(taken) == ["2021-06-13 18:05:00"] * 2


def test_no_event_is_lost_to_summer_time(take):
    taken = take(
        log("2021-03-28 02:30:00", "2021-10-31 02:30:00", "2021/3/28 2:30"), timezone="Europe/Berlin"
    )
    assert times_of(taken) == ["2021-03-28 01:30:00", "2021-10-31 00:30:00", "2021-03-28 01:30:00"]
    assert take(log("2018-11-04"), timezone="America/Sao_Paulo").days == {"2018-11-04": 1}


@pytest.mark.parametrize(
    "wrong", [{"timezone": "Berlin"}, {"encoding": "hex"}, {"time_format": "dd/MM/yyyy"}, {"user": 0}]
)
def test_settings_are_checked_when_read(wrong):
    with pytest.raises(ValidationError):
        Input(**wrong)
