"""Measure what a run spends on recorded lists: `python benchmarks/attribution.py 1000000`.

Each person is shown five lists of ten items over 30 days. One list in ten is clicked, and one click in five is bought.
The journal is filled as the API fills it, and each step is a process of its own, as in the DAG.
"""

import os
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

START, SECONDS, BATCH = 1_700_000_000, 30 * 86_400, 50_000


def fill(home: Path, count: int) -> None:
    from alsobought.core.home import Home
    from alsobought.feedback.journal import Event, Journal, Shown
    from alsobought.pipeline.run import Run
    from alsobought.settings import load
    from alsobought_mr.events import ITEMS_SEPARATOR

    rng, journal = random.Random(0), Journal(Home(home))
    pages = [[f"i{rng.randrange(100_000)}" for _ in range(10)] for _ in range(100_000)]
    for first in range(0, count, BATCH):
        lists, events = [], []
        for number in range(first, min(first + BATCH, count)):
            person, items = rng.randrange(count // 5), rng.choice(pages)
            user, moment = f"u{person}", (START + number * SECONDS // count) * 10**6
            shown = ITEMS_SEPARATOR.join(items)
            lists.append(
                Shown(user, "", rng.randbytes(12).hex(), moment, "page", "trial", "ab"[person % 2], shown)
            )
            if number % 10 == 0:
                events.append(Event(user, "", items[0], "click", moment + 10**6, "", None, None, ""))
            if number % 50 == 0:
                events.append(Event(user, "", items[0], "buy", moment + 10**8, f"o{number}", 1, 20, ""))
        journal.add_lists(lists.copy, dropped=0)
        journal.add_events(events.copy)
    Run.start(load(home), detached=True, force=True)


def do(home: Path, *names: str) -> None:
    from alsobought.core.process import prepare_for_a_run

    prepare_for_a_run()
    from alsobought.pipeline.run import Run
    from alsobought.pipeline.steps import STEPS
    from alsobought.settings import load

    [run] = Run.all_in(load(home))
    for step in (each for each in STEPS if each.name in names):
        print(step.name, run.do(step).counters, flush=True)


def measure(name: str, work: Callable[[], None]) -> None:
    began = time.monotonic()
    if not (child := os.fork()):
        try:
            work()
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status, used = os.wait4(child, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds, cpu = time.monotonic() - began, used.ru_utime + used.ru_stime
    print(f"{name}: {seconds:.1f} s, {cpu:.1f} CPU s, {used.ru_maxrss / 1024:,.0f} MiB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        measure("filling", partial(fill, home, int(sys.argv[1])))
        print(f"journal.db: {(home / 'journal.db').stat().st_size / 2**20:,.0f} MiB", flush=True)
        measure("collect", partial(do, home, "upload", "clean", "collect"))
        measure("people", partial(do, home, "plan", "people"))
        measure("attribute", partial(do, home, "attribute"))
