"""An event that was taken in stays, once, whatever becomes of the file that brought it."""

import gzip
import json
import random
import shutil

import pytest
from deliveries import assert_stored, compress, day, events, take_in
from shops import DAY, clicks, noon, random_rows

from alsobought.core.errors import Refusal, RefusedLogs
from alsobought.ingest import arrival, inventory
from alsobought.pipeline.forget import forget
from alsobought.pipeline.steps import INTAKE, run_all
from alsobought_mr.model import overlaps


@pytest.mark.parametrize("late", [[], [("late", "i1", "buy", noon())]], ids=["alone", "with a late row"])
def test_an_export_that_is_overwritten_each_day_keeps_every_day(shop, late):
    shop.run(shop.log(events(0), "export.csv"))
    report = shop.run(shop.log(late + events(1), "export.csv"))
    assert_stored(shop, events(0) + late + events(1))
    assert shop.counters(report, "plan")["days"] == 2


def test_logrotate_keeps_every_event_once(shop):
    logs = shop.folder / "logs"
    for number in range(4):
        take_in(shop, shop.log(events(number)[:120], "app.log").parent)
        shop.log(events(number), "app.log")
        if number:
            compress(logs / "app.log.1", "app.log.2.gz")
        (logs / "app.log").rename(logs / "app.log.1")
    take_in(shop)
    assert_stored(shop, [row for number in range(4) for row in events(number)])


def test_a_log_that_is_emptied_at_noon(shop):
    for rows in (events(0)[:100], [], events(0)[100:]):
        take_in(shop, shop.log(rows))
    assert_stored(shop, events(0))


def test_a_log_that_grows_and_is_gzipped_or_comes_whole_under_another_name(shop):
    shop.run(shop.log(events(0)[:150]))
    report = shop.run(compress(shop.log(events(0)), "log.csv.gz"))
    assert shop.counters(report, "plan")["events"] == 200
    shop.run(shop.log(events(1)[:150], "cut.csv"))
    report = shop.run(shop.log(events(1), "whole.csv").parent)
    assert (shop.counters(report, "plan")["events"], shop.counters(report, "clean")["repeated"]) == (400, 150)


@pytest.mark.parametrize("name", ["export.csv", "export-{night}.csv"])
@pytest.mark.parametrize("order", [list, sorted], ids=["by time", "by user"])
@pytest.mark.parametrize("hour", [0, 3])
def test_exports_of_the_last_seven_days_count_each_event_once(shop, name, order, hour, caplog):
    everything = [row for number in range(11) for row in events(number, 60)]
    for night in range(4):
        start = noon(day(night)) + (hour - 12) * 3600
        rows = [row for row in everything if start <= row[3] < start + 7 * 86_400]
        shop.run(shop.log(order(rows), name.format(night=night)), day=day(night + 6))
    assert_stored(shop, [row for row in everything if start - 3 * 86_400 <= row[3] < start + 7 * 86_400])
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("seed", range(12))
def test_any_history_of_files_stores_the_set_of_events_ever_written(shop, seed):
    rng, logs = random.Random(seed), shop.folder / "logs"
    files, versions, written, today = {"app.log": []}, [[]], [], 0

    def fresh():
        """New events in no order, some of them late or logged twice."""
        rows = [
            (
                f"u{rng.randrange(9)}",
                f"i{len(written) + n}",
                "buy",
                noon(day(today - (rng.random() < 0.1))) + n % 3,
            )
            for n in range(rng.choice([1, 3, 20, 60]))
        ]
        written.extend(rows)
        return rows + rows[: rng.choice([0, 0, 1])]

    for step in range(14):
        for turn in range(rng.choice([1, 1, 2])):
            name, unused = rng.choice(sorted(files)), f"{rng.choice('ab')}/{step}-{len(versions)}.log"
            # The rows of a file are taken in before it is overwritten, or nothing could know of them.
            action = rng.choice(
                ["append", "rotate", "compress", "move", "again", "cut", *["overwrite"] * (not turn)]
            )
            if action == "append":
                files[name] = files[name] + fresh()
            elif action == "rotate":
                files[unused], files[name] = files[name], fresh()
            elif action in ("compress", "move"):
                files[unused + (".gz" if action == "compress" else "")] = files.pop(name)
            elif action == "overwrite":
                today += 1
                files[name] = fresh()
            else:
                rows = rng.choice(versions)
                files[unused] = rows if action == "again" else rows[: rng.randint(0, len(rows))]
            versions += files.values()
        shutil.rmtree(logs, ignore_errors=True)
        for name, rows in files.items():
            log = shop.log(rows, name)
            if name.endswith(".gz"):
                log.write_bytes(gzip.compress(log.read_bytes()))
        take_in(shop)
        assert_stored(shop, written)


def test_logs_are_listed_withdrawn_and_restored(shop):
    shop.log(events(0), "a.csv")
    bad = shop.log(events(0)[:20] + events(1), "b.csv")
    shop.run(bad.parent)
    listed = json.loads(shop.cli("logs", "--json").stdout)["logs"]
    assert [(row["log"][-5:], row["last_day"], row["events"], row["only_here"]) for row in listed] == [
        ("a.csv", str(DAY), 200, 180),
        ("b.csv", str(day(1)), 220, 200),
    ]
    assert "Withdrew 200 events" in shop.cli("logs", "--withdraw", bad).stderr
    assert shop.cli("run").returncode == 0
    assert shop.table("popularity")["users"].sum() == len({row[:2] for row in events(0)})
    shop.run(compress(bad, "b.csv.gz").parent)
    assert_stored(shop, events(0))
    inventory.restore(shop.settings(), [listed[1]["id"]])
    shop.run(bad.parent)
    assert_stored(shop, events(0) + events(1))


def test_a_name_that_had_several_deliveries_is_withdrawn_by_id(shop):
    for number in range(2):
        take_in(shop, log := shop.log(events(number)))
    with pytest.raises(Refusal, match="delivered 2 times"):
        inventory.withdraw(shop.settings(), [str(log)])
    inventory.withdraw(shop.settings(), [inventory.listing(shop.settings())[0]["id"]])
    assert_stored(shop, events(1))


def test_withdrawing_a_log_keeps_the_delivery_that_it_grew_from(shop):
    take_in(shop, shop.log(events(0)))
    take_in(shop, shop.log([*events(0), ("tester", "i1", "buy", noon())]))
    assert inventory.withdraw(shop.settings(), [inventory.listing(shop.settings())[-1]["id"]]) == 1
    assert_stored(shop, events(0))


def test_a_rebuild_replaces_the_model_of_a_later_log_that_was_withdrawn(shop):
    shop.always.append("model.window_days=7")
    shop.run(shop.log(events(0)))
    shop.run(trial := shop.log(events(30), "trial.csv"))
    inventory.withdraw(shop.settings(), [str(trial)])
    assert run_all(shop.settings())["generation"] == shop.live.id
    assert shop.run(shop.log(events(1)))["generation"] == shop.live.id


MOVING = {
    "the last 200 orders, by customer": (sorted(events(0, 220)[:200]), sorted(events(0, 220)[20:])),
    "an old row on top of both": (events(0, 240)[:200], events(0, 240)[:1] + events(0, 240)[41:]),
    "cut within an id": (sorted(events(0)), [*sorted(events(0))[:185], ("u9", "i", "buy", noon())]),
}


@pytest.mark.parametrize("kind", MOVING)
def test_a_window_that_moves_on_loses_nothing(shop, kind):
    for rows in MOVING[kind]:
        take_in(shop, shop.log(rows))
    assert_stored(shop, [row for rows in MOVING[kind] for row in rows])


def test_another_time_zone_does_not_count_events_twice(shop):
    take_in(shop, shop.log(events(0) + events(1), "first.csv"))
    shop.always.append("input.timezone=America/New_York")
    report = shop.run(shop.log(events(1) + events(2), "second.csv"))
    assert_stored(shop, events(0) + events(1) + events(2))
    assert shop.counters(report, "plan")["days"] == 4


STRAY = [("u1", "i1", "buy", "noonish")]


def test_only_the_bad_log_is_set_aside(shop):
    for number in range(3):
        shop.log(events(number, 10 if number else 200) + STRAY, f"{day(number)}.csv")
    bad = shop.log([("u1", "", "buy", noon())] * 100, f"{day(1)}-b.csv")
    with pytest.raises(RefusedLogs) as caught:
        shop.run(bad.parent)
    assert list(caught.value.reasons) == [str(bad)]
    assert_stored(shop, events(0) + events(1, 10) + events(2, 10))

    later = shop.log(events(3), f"{day(3)}.csv")
    nightly = shop.settings(f"airflow.logs={bad.parent}", "airflow.settle_seconds=0")
    assert arrival.survey(nightly, day(3)).logs == [str(later)]
    inventory.withdraw(shop.settings(), [str(bad)])
    assert shop.run(bad.parent)["day"] == str(day(3))


def test_one_broken_day_of_a_backlog_is_named_and_set_aside(shop):
    for number in range(19):
        log = shop.log(events(number, 100) if number != 7 else events(7, 20) + STRAY * 80, f"{number}.csv")
    with pytest.raises(RefusedLogs, match=r"80 of 100 rows .* in .*/7\.csv"):
        shop.run(log.parent)
    states = {row["log"].rpartition("/")[2]: row["state"] for row in inventory.listing(shop.settings())}
    assert (states.pop("7.csv"), set(states.values()), shop.live) == ("set aside", {"stored"}, None)


def test_a_log_that_cannot_be_opened_does_not_hold_the_others_back(shop):
    shop.log(events(0), "export.csv")
    cut = compress(shop.log(events(1), "a.csv"), "a.csv.gz")
    cut.write_bytes(cut.read_bytes()[:-30])
    with pytest.raises(RefusedLogs, match="truncated"):
        shop.run(cut.parent)
    assert_stored(shop, events(0))
    inventory.withdraw(shop.settings(), [str(cut)])
    assert shop.run(cut.parent)["day"] == str(DAY)


def test_the_reason_for_setting_a_log_aside_quotes_no_cell(shop):
    with pytest.raises(RefusedLogs, match="alice@example"):
        shop.run(shop.log([("alice@example.com", *"abcdef")] * 3))
    assert b"alice" not in (shop.home / "ledger-local.db").read_bytes()


@pytest.mark.parametrize("usual", ["file", "options"])
def test_a_run_with_a_short_window_deletes_nothing_that_the_settings_keep(shop, usual):
    rows, settings = random_rows(1, count=2000, days=10), ["retention.event_days=2", "model.window_days=10"]
    if usual == "file":
        shop.home.mkdir()
        (shop.home / "alsobought.toml").write_text("\n".join(settings))
    else:
        shop.always += settings
        shop.run(shop.log(rows))
    shop.run(shop.log(rows), "model.window_days=1")
    assert_stored(shop, rows)


@pytest.mark.parametrize("spelling", ["zo\\u00eb", "zoe\\u0308", "zo%C3%AB"])
def test_forget_finds_an_escaped_id_in_a_cut_line(shop, spelling):
    lines = [json.dumps({"user": user, "item": item, "time": time}) for user, item, _, time in events(0)]
    log = shop.log([[line] for line in [*lines, f'{{"user": "{spelling}", "ite']])
    shop.run(log)
    assert forget(shop.settings(), ["zoë"])["rejected_rows"] == 1
    shop.run(log, "input.timezone=Etc/UTC")
    assert [file.read_text() for file in shop.home.glob("rejected/*")] == ["", ""]


def test_forgetting_the_guests_does_not_pass_for_a_collapse(shop):
    guests = [("walk-in", f"i{n % 20}", "buy", noon() + n) for n in range(3000)]
    shop.run(log := shop.log(events(0) + guests))
    forget(shop.settings(), ["walk-in"])
    assert shop.run(log)["generation"] == shop.live.id
    assert shop.run(shop.log(events(1), "next.csv"))["generation"] == shop.live.id


def test_a_first_run_on_a_day_without_events_does_not_go_live(shop):
    shop.log(clicks("u1:A,B"), "old.csv")
    with pytest.raises(Refusal, match=f"no events on {day(1)}"):
        shop.run(shop.log([], "empty.csv").parent, day=day(1))
    assert shop.live is None


def test_a_day_whose_repeats_are_found_in_batches_stores_each_event_once(shop, monkeypatch):
    monkeypatch.setattr(overlaps, "BATCH_REPEATS", 10)
    rows = events(0)
    for name, some in {"a.csv": rows[:120] * 3, "b.csv": rows[80:] * 2}.items():
        run_all(shop.settings(), [str(shop.log(some, name))], steps=INTAKE)
    assert sorted(shop.events()) == sorted(rows)


def test_repeats_within_a_large_log_are_counted_and_stored_once(shop):
    rows = random_rows(3, count=6_000, users=30, items=10, days=2)
    report = run_all(shop.settings(), [str(shop.log(rows))], steps=INTAKE)
    assert sorted(shop.events()) == sorted(set(rows))
    assert report["counters"]["kept"] == len(rows)
    assert shop.counters(report, "clean")["repeated"] == len(rows) - len(set(rows))
