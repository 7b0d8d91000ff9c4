"""The stores beyond the home. Their clients are the hadoop extra, so they are imported only if used."""

from pathlib import Path
from typing import TYPE_CHECKING

from alsobought.backends import sites
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.stores.hbase.writer import HBase
    from alsobought.stores.parquet import Parquet


def parquet_of(settings: Settings, scratch: Path | None = None) -> "Parquet | None":
    if settings.backend != "hadoop":
        return None
    from alsobought.stores.parquet import Parquet

    return Parquet(settings, scratch)


def hbase_of(settings: Settings) -> "HBase | None":
    if not sites.hbase(settings):
        return None
    from alsobought.stores.hbase.writer import HBase

    return HBase(settings)
