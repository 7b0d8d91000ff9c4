"""The steps that write a generation aside. No reader of the live generation sees what they do."""

from alsobought.backends import Counters
from alsobought.core.home import locked
from alsobought.generations.generation import Generation
from alsobought.pipeline.run import Run
from alsobought.publishing.copies import hbase_of, parquet_of
from alsobought.stores import hive
from alsobought.stores.embedded import EmbeddedStore
from alsobought.stores.hbase import phoenix


def write_parquet(run: Run) -> Counters:
    parquet, generation = parquet_of(run.settings, run.work), _sealed(run)
    return parquet.load(generation) if parquet and not parquet.has(generation.id) else {}


def load_hive(run: Run) -> Counters:
    """The generation's own partitions wait for `publish`, since they may replace those of the live day."""
    parquet = parquet_of(run.settings, run.work)
    assert parquet, "Hive needs backend=hadoop"
    with locked(run.settings.home, "hive"), hive.session(run.settings) as warehouse:
        warehouse.create_tables()
        days, written = parquet.copy_events()
        warehouse.set_event_days(days)
    return {"event_days": len(days), "events_written": written}


def load_hbase(run: Run) -> Counters:
    hbase, generation = hbase_of(run.settings), _sealed(run)
    assert hbase, "the step applies only where there is an HBase"
    with locked(run.settings.home, "generations"):
        hbase.create_tables()
    with locked(run.settings.home, "phoenix"):
        phoenix.create_views(run.settings)
    too_old = generation.id < (EmbeddedStore(run.settings.home).register().live or "")
    return {} if too_old or hbase.has(generation.id) else hbase.load(generation)


def _sealed(run: Run) -> Generation:
    """`publish` moves the draft into the store, and a step may be repeated after that."""
    if run.draft.exists():
        return Generation(run.draft)
    return EmbeddedStore(run.settings.home).get(run.state.generation)
