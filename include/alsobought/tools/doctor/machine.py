"""Checks that apply to both back ends."""

import shutil
import tempfile
from contextlib import suppress

from alsobought.backends import Job, storage_for
from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.ingest.ledger import Ledger
from alsobought.pipeline.run import Run
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedStore
from alsobought_mr.records import seqfile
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
    return f"{store.snapshot().id} is live and whole."


def python(settings: Settings) -> str:
    """Run a job of one record, just as a stage would be run."""
    run = Run.start(settings)
    answers: list[Record] = []
    try:
        seqfile.append(run.work / "record", (b"probe", b""))
        run.storage.put(run.work / "record", run.scratch("in/record"))
        inputs = run.storage.walk(run.scratch("in"))
        run.runner.run(Job("doctor", "probe", inputs, run.scratch("out"), run.work, sink=answers.append))
    finally:
        with suppress(Problem):
            run.discard()
    if not answers:
        raise Problem("A test job succeeded without output. Look for the cause in hadoop.properties.")
    return f"A task ran with {answers[0][1].decode()}."
