"""Where generations are published. To add a store, implement `stores.target.Target` and list it here."""

from alsobought.backends.jobs import Jobs
from alsobought.core.home import Home
from alsobought.settings import Settings
from alsobought.stores.target import Target


def targets_for(settings: Settings, jobs: Jobs | None = None) -> dict[str, Target]:
    """Return the targets in use, in the order in which they switch. A client is imported only if it is needed."""
    targets: dict[str, Target] = {}
    if settings.backend == "hadoop":
        from alsobought.stores.customers import Customers
        from alsobought.stores.parquet import Parquet

        targets["customers"] = Customers(settings)
        targets["parquet"] = Parquet(settings, jobs)
    if settings.has_hbase:
        from alsobought.stores.hbase.target import HBase

        targets["hbase"] = HBase(settings, jobs)
    if settings.has_hive:
        from alsobought.stores.hive import Hive

        targets["hive"] = Hive(settings, jobs)
    if settings.sql.targets or Home(settings.home).sql_tables.exists():
        from alsobought.publishing.sql import SqlTables

        targets["sql"] = SqlTables(settings)
    return targets
