"""After each fault the old generation is still whole and live, and a rerun equals an undisturbed run."""

import datetime as dt
import os
import resource
import signal
import subprocess
import sys

import pytest
from shops import DAY, Shop, random_rows

from alsobought.generations.manifest import StepReport
from alsobought.pipeline.intake import clean, upload
from alsobought.pipeline.retention import sweep
from alsobought.pipeline.run import Run, RunGone
from alsobought.pipeline.steps import STEPS

NEXT_DAY = DAY + dt.timedelta(1)

# Dies by kill -9 when a step has written its files but not recorded that, or just before the pointer moves.
KILLER = """
import os, sys
from alsobought.cli import main
from alsobought.pipeline import run

step, sys.argv = sys.argv[1], sys.argv[1:]
real_call, real_save, current = run.Run.do, run.Run.save, None

def call(self, step):
    global current
    current = step.name
    return real_call(self, step)

def die_before_publishing(event, arguments):
    if current == step == "publish" and event == "os.rename" and str(arguments[1]).endswith("live.json"):
        os.kill(os.getpid(), 9)

def save(self, *result):
    if current == step:
        os.kill(os.getpid(), 9)
    real_save(self, *result)

run.Run.do, run.Run.save = call, save
sys.addaudithook(die_before_publishing)
main()
"""


def two_nights(shop):
    shop.run(shop.log(random_rows(1), "1.csv"))
    return shop.log(random_rows(2, count=3000, day=NEXT_DAY), "2.csv")


FILES = 4
"""Each of the two days has a file of purchases and one of other events."""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("undisturbed"))
    shop.run(two_nights(shop))
    return shop.tables()


def assert_recovers(shop, log, before, undisturbed):
    assert (shop.live.day, shop.tables()) == (DAY, before)
    shop.run(log)
    assert shop.tables() == undisturbed
    assert not list(shop.home.glob("runs/*"))
    assert len(list(shop.home.glob("events/*/*"))) == FILES


@pytest.mark.parametrize(
    "step",
    ["upload", "clean", "plan", "histories", "popularity", "similarity", "recommend", "seal", "publish"],
)
def test_kill_9(shop, undisturbed, step):
    assert step in [each.name for each in STEPS]
    log = two_nights(shop)
    before = shop.tables()
    killed = subprocess.run([sys.executable, "-c", KILLER, step, *shop.command("run", log)[3:]])
    assert killed.returncode == -signal.SIGKILL
    assert_recovers(shop, log, before, undisturbed)


def test_a_write_that_fails(shop, undisturbed):
    log = two_nights(shop)
    before = shop.tables()
    failed = shop.cli(
        "run", log, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
    )
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert_recovers(shop, log, before, undisturbed)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("free", [0, 60_000, 150_000, 250_000])
def test_a_full_disk(shop, undisturbed, small_disk, free):
    shop.home = small_disk / "home"
    log = two_nights(shop)
    before, space = shop.tables(), os.statvfs(small_disk)
    (small_disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - free))
    failed = shop.cli("run", log)
    assert failed.returncode == 1
    assert "space" in failed.stderr and "Traceback" not in failed.stderr
    (small_disk / "filler").unlink()
    assert_recovers(shop, log, before, undisturbed)


@pytest.mark.slow
def test_runs_at_once(shop, undisturbed):
    log = two_nights(shop)
    commands = [shop.command("run", log), shop.command("run", log), shop.command("run", log, "--day", DAY)]
    assert [run.wait() for run in [subprocess.Popen(command) for command in commands]] == [0, 0, 0]
    assert (shop.live.day, shop.tables()) == (NEXT_DAY, undisturbed)
    assert len(list(shop.home.glob("events/*/*"))) == FILES


def test_a_log_that_two_runs_have_read_is_stored_once(shop):
    log = two_nights(shop)
    first, second = (Run.start(shop.settings(), logs=[str(log)]) for _ in range(2))
    for run, step in ((first, upload), (second, upload), (first, clean)):
        run.do(step)
    stored = set(shop.home.glob("events/*/*"))
    assert second.do(clean).intake.rows["kept"] == 3000
    assert set(shop.home.glob("events/*/*")) == stored


def test_a_run_ends_well_though_another_tries_its_lock_at_the_last_moment(shop, monkeypatch):
    run, rmdir = Run.start(shop.settings()), os.rmdir
    [other] = Run.all_in(shop.settings())

    def after_a_try(*arguments, **options):
        monkeypatch.setattr(os, "rmdir", rmdir)
        other.lock.acquire(blocking=False)
        other.lock.release()
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", after_a_try)
    run.discard()
    assert not list(shop.home.glob("runs/*"))


def test_a_step_of_a_discarded_run_leaves_nothing_that_stops_later_runs(shop):
    run = Run.start(shop.settings(), detached=True)
    run.discard()
    with pytest.raises(RunGone):
        run.do(STEPS[0])
    with pytest.raises(RunGone):
        run.save(STEPS[0], StepReport())
    sweep(shop.settings())
    assert not list(shop.home.glob("runs/*"))
