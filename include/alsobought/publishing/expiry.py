"""Remove generations that have outlived their retention, and people who asked to be forgotten."""

import time
from collections.abc import Sequence

from alsobought.backends import Counters, sites
from alsobought.core.home import locked
from alsobought.generations.register import day_of
from alsobought.pipeline.run import Run
from alsobought.pipeline.tidy import runs_in
from alsobought.publishing.copies import hbase_of, parquet_of
from alsobought.publishing.switching import show_days
from alsobought.settings import Settings
from alsobought.stores import hive
from alsobought.stores.embedded import EmbeddedStore

GRACE_SECONDS = 3
"""For answers that were begun just before a switch. Unlike mapped files, HBase's rows vanish under a reader."""


def expire(run: Run) -> Counters:
    """The register forgets a generation first. Whatever it does not name is then litter, in any store."""
    settings, store = run.settings, EmbeddedStore(run.settings.home)
    hbase, parquet = hbase_of(settings), parquet_of(settings, run.work)
    with locked(settings.home, "generations"):
        register = store.register()
        # Listed before the runs are, so that a load which begins meanwhile is not taken for litter.
        in_hbase = hbase.generations() if hbase else {}
        in_hdfs = parquet.generations() if parquet else set()
        busy = {other.state.generation for other in runs_in(settings) if "publish" not in other.state.stages}
        spared = {register.live, hbase.live() if hbase else None, *busy}
        for id in set(store.ids()) - spared - register.retired.keys():
            register.retire(id, "passed over")  # its run died, or the register was lost
        cutoff = time.time() - settings.retention.generation_hours * 3600
        register.retired = {
            id: each
            for id, each in register.retired.items()
            if each.since.timestamp() > cutoff or id in spared
        }
        store.save(register)
        kept = spared | register.retired.keys()
        at_home = {folder.name for folder in store.folder.iterdir() if folder.is_dir()} - kept
        for id in at_home:
            store.remove(id)
        if sites.hive(settings) and (gone := in_hdfs - kept):
            days = set(map(day_of, gone)) - {day_of(id) for id in spared - busy if id}
            with hive.session(settings) as warehouse:
                show_days(settings, warehouse, register, days)

    # Deleting rows takes long, and a rollback must not wait for it.
    in_hbase = {id: replaced for id, replaced in in_hbase.items() if id not in kept}
    rows_removed = 0
    for id, replaced in in_hbase.items():
        assert hbase
        time.sleep(min(GRACE_SECONDS, max(0, replaced + GRACE_SECONDS - time.time())))
        rows_removed += hbase.remove(id)
    for id in in_hdfs - kept:
        assert parquet
        parquet.remove(id)
    _trim_events(settings)
    removed = at_home | in_hbase.keys() | (in_hdfs - kept)
    return {"generations_removed": len(removed), **({"hbase_rows_removed": rows_removed} if hbase else {})}


def forget(settings: Settings, users: Sequence[str]) -> None:
    """Remove their rows from HBase and from the Parquet in HDFS, once the ledger's parts are rid of them."""
    with locked(settings.home, "generations"):
        if (hbase := hbase_of(settings)) and not hbase.missing_tables():
            hbase.forget(users)
        if parquet := parquet_of(settings):
            parquet.forget(users)
    if parquet:
        with locked(settings.home, "hive"):
            parquet.copy_events(add=bool(sites.hive(settings)))


def _trim_events(settings: Settings) -> None:
    """Hive's copy of the events loses the days that `tidy` has just removed."""
    if parquet := parquet_of(settings):
        with locked(settings.home, "hive"):
            days, _ = parquet.copy_events(add=bool(sites.hive(settings)))
            if sites.hive(settings):
                with hive.session(settings) as warehouse:
                    warehouse.set_event_days(days)
