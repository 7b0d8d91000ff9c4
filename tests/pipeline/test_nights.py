"""Taking in logs night after night."""

import datetime as dt
import gzip
import json
import os
import shutil

import pytest
from shops import DAY, clicks, noon, random_rows
from textbook import assert_classic

from alsobought.core.errors import Problem, Refusal
from alsobought.pipeline.forget import forget
from alsobought.tools.doctor import machine


def days_after(count):
    return DAY + dt.timedelta(count)


def event_files(shop):
    return sorted(file.parent.name for file in shop.home.glob("events/*/*"))


def test_the_same_log_again_or_a_copy_is_not_parsed_and_changes_nothing(shop):
    log = shop.log(random_rows(1))
    first, tables = shop.run(log), shop.tables()
    shutil.copy(log, log.with_name("copy.csv"))
    again = shop.run(log.parent)
    assert shop.counters(again, "upload") == {"files": 2, "new_files": 0, "bytes": 0}
    assert (again["counters"], shop.counters(again, "plan")["events"], shop.tables()) == (
        first["counters"],
        len(set(random_rows(1))),
        tables,
    )


def test_a_log_that_is_compressed_later_counts_once(shop):
    log = shop.log(random_rows(1))
    shop.run(log.parent)
    log.with_suffix(".csv.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    assert shop.counters(shop.run(log.parent), "plan")["events"] == len(set(random_rows(1)))


def test_changed_input_settings_read_the_log_again(shop):
    log = shop.log([*clicks("u1:A,B"), ("u1", "C", "cart", noon())])
    shop.run(log)
    shop.run(log, "input.behaviours.cart=ignore")
    assert set(shop.lists("neighbours")) == {"A", "B"}


def test_a_moved_log_counts_only_as_it_was_last_read(shop):
    log = shop.log([*clicks("u1:A,B"), ("u1", "C", "cart", noon())])
    shop.run(log)
    shop.run(moved := log.rename(log.with_name("moved.csv")), "input.behaviours.cart=ignore")
    assert set(shop.lists("neighbours")) == {"A", "B"}
    assert shop.counters(shop.run(moved.rename(log)), "plan")["events"] == 3


def test_late_events_go_to_their_own_day_and_reach_the_next_model(shop):
    shop.run(shop.log(clicks("u1:A,B"), "1.csv"))
    report = shop.run(shop.log(clicks("u2:A,B", days_after(1)) + clicks("u1:C"), "2.csv"))
    assert report["day"] == str(days_after(1))
    assert "C" in shop.lists("neighbours")
    assert event_files(shop) == [str(DAY), str(DAY), str(days_after(1))]


def test_a_model_sees_its_window_and_nothing_after_its_day(shop):
    rows = random_rows(4, count=2000, day=days_after(5), days=10)
    shop.run(shop.log(rows), "model.window_days=3", day=DAY)
    assert_classic(shop, [row for row in rows if noon() - 2 * 86_400 <= row[3] < noon(days_after(1))])


def test_a_few_wrong_clocks_do_not_move_the_models_day(shop, caplog):
    strays = [row for days in (30, 31, 400) for row in clicks("u1:A", days_after(days))]
    assert shop.run(shop.log(random_rows(1) + strays))["day"] == str(DAY)
    assert f"3 stray events, dated as late as {days_after(400)}" in caplog.text


def test_a_shop_that_opens_again_after_a_break_has_no_stray_day(shop):
    rows = random_rows(1, count=6000, days=30) + random_rows(2, count=100, day=days_after(12))
    assert shop.run(shop.log(rows))["day"] == str(days_after(12))


def test_an_older_day_does_not_replace_a_newer_one(shop):
    shop.run(shop.log(clicks("u1:A,B", days_after(1)), "2.csv"))
    shop.run(shop.log(clicks("u1:A,C"), "1.csv"))
    assert shop.live.day == days_after(1)
    assert event_files(shop) == [str(DAY), str(days_after(1))]


def test_a_collapsed_day_does_not_go_live_unless_forced(shop):
    shop.run(shop.log(random_rows(1, count=1800, days=3), "good.csv"))
    thin = shop.log(random_rows(2, count=20, day=days_after(1)), "thin.csv")
    with pytest.raises(Refusal, match="volume collapsed"):
        shop.run(thin)
    assert shop.live.day == DAY
    shop.run(thin, force=True)
    assert shop.live.day == days_after(1)


def test_good_days_do_not_hide_a_last_day_full_of_rejects(shop):
    shop.log(random_rows(1, count=5000, days=3), "good.csv")
    bad = shop.log(
        random_rows(2, count=300, day=days_after(1)) + [("u", "i", "click", "soon")] * 60, "bad.csv"
    )
    with pytest.raises(Refusal, match="max_rejected_share"):
        shop.run(bad.parent)
    assert shop.live is None


def test_a_rejected_row_is_kept_with_its_file_line_and_reason(shop):
    rows = random_rows(1)
    log = shop.log([*rows[:7], ("u9", "i9", "click", "noonish"), *rows[7:]])
    assert shop.run(log)["counters"]["rejected"] == 1
    [file] = shop.home.glob("rejected/*")
    row = json.loads(file.read_text())
    assert (row["file"], row["line"], row["text"]) == (str(log), 8, "u9,i9,click,noonish")
    assert "time" in row["reason"]


def test_ids_of_only_zero_width_spaces_fail_and_name_the_counter(shop):
    live = shop.run("u1:A,B")["generation"]
    with pytest.raises(Refusal, match=r"anonymous=2|rejected"):
        shop.run(shop.log([("\u200b", "\u200b", "click", noon())] * 2, "blank.csv"))
    assert shop.live.id == live


def test_a_truncated_gzip_stops_the_run_and_the_whole_one_is_then_read(shop):
    live = shop.run("u1:A,B")["generation"]
    rows = random_rows(1, count=5000)
    whole, log = gzip.compress(shop.log(rows, "plain").read_bytes()), shop.folder / "day.csv.gz"
    log.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(Refusal, match=r"day\.csv\.gz"):
        shop.run(log)
    assert shop.live.id == live
    log.write_bytes(whole)
    shop.run(log)
    assert_classic(shop, rows + clicks("u1:A,B"))


def test_retention_removes_old_events_and_rejected_rows_but_never_the_window(shop):
    settings = ["retention.event_days=2", "model.window_days=4"]
    log = shop.log([*random_rows(1, count=2000, days=10), ("u", "i", "click", "never")])
    shop.run(log, *settings)
    assert set(event_files(shop)) == {str(days_after(-n)) for n in (3, 2, 1, 0)}
    [rejected] = shop.home.glob("rejected/*")
    os.utime(rejected, (0, 0))
    assert shop.counters(shop.run(log, *settings), "upload")["new_files"] == 0
    assert not rejected.exists()
    assert not list(shop.home.glob("runs/*"))


def test_a_window_that_retention_has_cut_is_not_silent(shop, caplog):
    settings = ["retention.event_days=4", "model.window_days=4"]
    log = shop.log(random_rows(1, count=2000, days=10))
    shop.run(log, *settings)
    shop.run(log, *settings)
    assert "lacks" not in caplog.text
    shop.run(log, *settings, day=days_after(-2))
    assert f"lacks 2 days, from {days_after(-5)} to {days_after(-4)}" in caplog.text


def test_a_home_inside_the_folder_of_logs_is_not_read_as_logs(shop):
    shop.log([*random_rows(1), ("u", "i", "click", "never")])
    assert shop.run(shop.folder)["counters"] == shop.run(shop.folder)["counters"]


def test_a_day_in_the_future_does_not_go_live(shop):
    with pytest.raises(Refusal, match="in the future"):
        shop.run("u1:A,B", "model.window_days=0", day=dt.date(2204, 3, 1))


def test_a_log_whose_name_is_not_utf8_is_refused(shop):
    with pytest.raises(Refusal, match="Rename"):
        shop.run(shop.log(clicks("u1:A,B"), os.fsdecode(b"caf\xe9.csv")).parent)


@pytest.mark.parametrize("pattern", ["ledger-local.db", "events/*/*"])
def test_a_damaged_store_is_named_and_can_be_made_again(shop, pattern):
    shop.run(log := shop.log(rows := random_rows(1)))
    file = min(shop.home.glob(pattern))
    file.write_bytes(file.read_bytes()[:900])
    settings = shop.settings()
    for attempt in (
        lambda: shop.run(log),
        lambda: forget(settings, ["nobody"]),
        lambda: machine.home(settings),
    ):
        with pytest.raises(Problem, match=f"{file.name} is missing or damaged"):
            attempt()
    (shop.home / "ledger-local.db").unlink()
    shutil.rmtree(shop.home / "events")
    shop.run(log)
    assert_classic(shop, rows)
