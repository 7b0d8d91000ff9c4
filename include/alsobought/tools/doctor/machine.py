"""Checks that apply to both back ends."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from alsobought.backends import Job, storage_for
from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.ingest.ledger import Ledger
from alsobought.pipeline.run import Run
from alsobought.settings import Settings
from alsobought.stores.customers import Customers
from alsobought.stores.embedded import EmbeddedStore
from alsobought_mr.records.streaming import Record

MIN_FREE_BYTES = 10**9


def home(settings: Settings) -> str:
    try:
        tempfile.TemporaryFile(dir=Home(settings.home).create()).close()
    except OSError as error:
        raise Problem(
            f"Cannot write in {settings.home}: {error.strerror}. Give --home a folder of your own."
        ) from error
    free = shutil.disk_usage(settings.home).free
    if free < MIN_FREE_BYTES:
        raise Problem(
            f"The disk of {settings.home} has only {free // 10**6} MB free. Make room, or move the home."
        )
    if settings.backend == "local" and Home(settings.home).ledger("local").exists():
        with Home(settings.home).locked(Lock.EVENTS):
            ledger = Ledger(settings, storage_for(settings))
            ledger.verify(ledger.parts())
    return f"{settings.home} is writable, with {free / 10**9:.0f} GB free."


def generation(settings: Settings) -> str:
    store = EmbeddedStore(settings.home)
    if not store.archive.register().live:
        return "None is live yet."
    live = store.archive.get(store.snapshot().id)
    if live.manifest.in_hdfs:
        Customers(settings).all_files(live)
    return f"{live.id} is live and whole."


@contextmanager
def probing(settings: Settings) -> Iterator[tuple[Run, Job]]:
    """Prepare a job of one record, just as a stage's would be prepared."""
    run = Run.start(settings)
    try:
        yield run, run.jobs.job("probe", inputs=[], records=lambda: [(b"probe", b"")])
    finally:
        with suppress(Problem):
            run.discard()


def python(settings: Settings, **options: Any) -> str:
    answers: list[Record] = []
    with probing(settings) as (run, job):
        outcome = run.runner.run(replace(job, sink=answers.append, **options))
    if not answers or outcome.counters.get("probes") != 1:
        raise Problem(
            "A test job succeeded without its output or counter. Look for the cause in hadoop.properties."
        )
    return f"A task ran with {answers[0][1].decode()}, and its counter came back."
