"""Move the pointers. The home's register decides, and HBase and Hive follow it.

Following is safe to repeat, so whichever attempt comes next completes a switch that was cut short.
"""

import datetime as dt
import logging
from collections.abc import Iterable

from alsobought.backends import Counters, sites
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import locked
from alsobought.generations.generation import Generation
from alsobought.generations.register import Register, day_of
from alsobought.pipeline.run import Run
from alsobought.publishing.copies import hbase_of, parquet_of
from alsobought.settings import Settings
from alsobought.stores import hive
from alsobought.stores.embedded import EmbeddedStore

log = logging.getLogger(__name__)


def publish(run: Run) -> Counters:
    settings, store = run.settings, EmbeddedStore(run.settings.home)
    with locked(settings.home, "generations"):
        generation = store.adopt(run.draft, run.state.generation)
        register, foreign = store.register(), _foreign(settings, store)
        live = store.current()  # A generation that is lost holds no other back, however new it was.
        newest = max(live.id if live else "", foreign)
        # A retry must not undo a rollback. Running the day again makes a new generation, which does go live.
        retired = register.retired.get(generation.id)
        goes_live = generation.id >= newest and not retired
        if goes_live:
            _make_ready(settings, generation)
            register.switch(generation.id)
        else:
            why = f"it was {retired.fate}" if retired else "an older generation never replaces a newer one"
            outcome = f"{newest} stays live" if newest else "None is live"
            log.warning("Generation %s does not go live, as %s. %s.", generation.id, why, outcome)
            if not retired and generation.id != register.live:
                register.retire(generation.id, "passed over")
        store.save(register)
        if (goes_live or live) and (register.live or "") > foreign:
            _follow(settings, store, register, [generation.day])
    return {"live": int(goes_live)}


def rollback(settings: Settings, id: str | None = None) -> Generation:
    """Go back to the generation that was live before, or to any that is kept."""
    store = EmbeddedStore(settings.home)
    if not store.ids():
        raise Refusal(f"There is no generation in {settings.home}. Give the home in which the runs are made.")
    with locked(settings.home, "generations"):
        register = store.register()
        id = id or (register.live if register.rolling_back and store.current() else register.previous())
        if not id:
            raise Refusal(
                "There is no earlier generation to go back to. "
                f"One is kept for retention.generation_hours={settings.retention.generation_hours:g}."
            )
        generation = store.get(id)
        if generation.manifest.backend == "hadoop":
            settings = settings.model_copy(update={"backend": "hadoop"})
        _make_ready(settings, generation)
        register.switch(id)
        register.rolling_back = True
        store.save(register)
        try:
            _follow(settings, store, register, [])
        except Problem as problem:
            raise Problem(f"The rollback to {id} is not finished: {problem} Then repeat it.") from problem
    return generation


def _foreign(settings: Settings, store: EmbeddedStore) -> str:
    """HBase's live generation if this home does not know it, as when a lost home is being rebuilt."""
    hbase = hbase_of(settings)
    live = hbase.live() if hbase else None
    return live if live and live not in store.ids() else ""


def _make_ready(settings: Settings, generation: Generation) -> None:
    """Verify what the API will read. HBase lacks a generation that was too old when it was built."""
    generation.verify()
    if hbase := hbase_of(settings):
        hbase.create_tables()
        if not hbase.has(generation.id):
            log.info("Loading generation %s into HBase", generation.id)
            hbase.load(generation)
        hbase.verify(generation)


def _follow(settings: Settings, store: EmbeddedStore, register: Register, days: Iterable[dt.date]) -> None:
    assert register.live
    live = store.get(register.live)
    if (hbase := hbase_of(settings)) and hbase.live() != live.id:
        if not hbase.has(live.id):
            _make_ready(settings, live)
        hbase.switch(live.id)
    if sites.hive(settings):
        undone = [day_of(id) for id, each in register.retired.items() if each.fate == "rolled back"]
        with hive.session(settings) as warehouse:
            if register.rolling_back:
                warehouse.create_tables()
            show_days(settings, warehouse, register, [live.day])
            warehouse.switch(live.day, live.id)
            show_days(settings, warehouse, register, {*days, *undone} - {live.day})
    if register.rolling_back:
        register.rolling_back = False
        store.save(register)


def show_days(settings: Settings, warehouse: hive.Hive, register: Register, days: Iterable[dt.date]) -> None:
    """Give each of these days the partitions of the generation that stands for it, or none."""
    parquet, store = parquet_of(settings), EmbeddedStore(settings.home)
    assert parquet, "Hive needs backend=hadoop"
    for day in sorted(days):
        id = register.standing_for(day)
        if id and not parquet.has(id):
            parquet.load(store.get(id))
        warehouse.set_day(day, id)
        if id:
            parquet.write_evaluation(store.get(id))
            warehouse.add_evaluation(day)
