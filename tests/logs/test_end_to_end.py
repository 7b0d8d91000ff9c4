"""Real logs, and known faults of other recommenders, through `alsobought run`."""

import json

import pytest
from shops import DAY, clicks, noon

from alsobought.core.errors import Problem

FORMATS = {
    "diginetica": ([], {"read": 18025}),
    "jdata": (["click", "cart", "ignore", "buy", "fav", "click"], {"read": 29999, "ignored": 175}),
    "rees46": ([], {"read": 4999}),
    "retailrocket": ([], {"read": 100}),
    "taobao": (None, {"read": 84476, "rejected": 1}),
    "tianchi": (["click", "fav", "cart", "buy"], {"read": 1999}),
}


def expected(counts):
    others = dict.fromkeys(("ignored", "anonymous", "rejected"), 0) | counts
    return others | {"kept": 2 * counts["read"] - sum(counts.values())}


@pytest.mark.parametrize("name", FORMATS)
def test_public_logs_have_every_row_accounted_for(take, shared, name):
    meanings, counts = FORMATS[name]
    options = {"behaviours": {str(code): meaning for code, meaning in enumerate(meanings or [], 1)}}
    if meanings is None:
        options = {"behaviour": 4, "time": 5, "behaviours": {"pv": "click"}}
    assert expected(counts).items() <= take(shared / "formats" / f"{name}.csv", **options).counters.items()


def test_a_public_log_through_the_command_line(shop, shared):
    settings = ["input.behaviour=4", "input.time=5", "input.behaviours.pv=click"]
    done = shop.cli("run", shared / "formats/taobao.csv", "--json", *(f"--set={each}" for each in settings))
    assert expected(FORMATS["taobao"][1]).items() <= json.loads(done.stdout)["counters"].items()
    assert "taobao.csv line 84476" in done.stderr


def test_a_refusal_reaches_the_user_without_a_traceback(shop):
    done = shop.cli("run", shop.log([("u1", "A", 4, noon())]))
    assert done.returncode and "input.behaviours.4=" in done.stderr and "Traceback" not in done.stderr


def test_impressions_do_not_count_towards_popularity(shop):
    shop.run(shop.log([*clicks("u1:A,B"), ("u2", "A", "pv", noon()), ("u3", "A", "pv", noon())]))
    assert shop.lists("neighbours")["A"] == [("B", pytest.approx(1))]


def test_cut_and_wild_times_do_not_move_the_models_day(shop):
    wild = [("u8", "A", "click", 15), ("u9", "A", "click", "2099-01-01 00:00:00")]
    report = shop.run(shop.log(clicks("u1:A,B; u2:A,B") * 20 + wild))
    assert (report["day"], report["counters"]["rejected"]) == (str(DAY), 2)


def test_day_and_month_are_not_swapped(shop):
    report = shop.run(
        shop.log([("u1", "A", "buy", "13-06-2021 08:00"), ("u1", "B", "buy", "05-06-2021 08:00")])
    )
    assert (report["day"], list(shop.lists("neighbours"))) == ("2021-06-13", ["A", "B"])


def test_ids_of_zero_width_fail_the_run_and_keep_the_live_generation(shop):
    shop.run("u1:A,B; u2:A,B")
    before = shop.tables()
    with pytest.raises(Problem, match="anonymous"):
        shop.run(shop.log([("\u200b", "\u200b", "click", noon())] * 5, "empty.csv"))
    assert shop.tables() == before


def test_a_folder_of_partitions_with_clutter(shop):
    for day in ("2024-02-29", "2024-03-01"):
        shop.log([("user", "item"), ("u1", "A"), ("u1", "B")], f"dt={day}/000000_0")
        shop.log([("not", "a log")], f"dt={day}/_SUCCESS")
    report = shop.run(shop.folder / "logs")
    assert (report["day"], report["counters"]["kept"], report["counters"]["read"]) == ("2024-03-01", 4, 4)
