"""The stores that hold generations, and the one that look-ups read."""

import logging
from typing import cast

from alsobought.core.errors import Refusal
from alsobought.core.home import Home
from alsobought.feedback.journal import AnyJournal, Journal
from alsobought.generations.generation import Generation
from alsobought.settings import Settings
from alsobought.stores.reading import Store, Unavailable

log = logging.getLogger(__name__)


def store_for(settings: Settings) -> Store:
    """Return the store that look-ups read."""
    if settings.api.store != "embedded" and settings.has_hbase:
        from alsobought.stores.hbase.reader import HBaseStore

        return HBaseStore(settings)
    if settings.api.store == "hbase":
        raise Refusal("api.store=hbase needs backend=hadoop, and hbase.host or `alsobought cluster up`.")
    from alsobought.stores.embedded import EmbeddedStore

    def fetch(generation: Generation) -> None:
        from alsobought.stores.customers import fetch_customers

        fetch_customers(settings, generation)

    return EmbeddedStore(settings.home, fetch=fetch)


def journal_for(settings: Settings, store: Store) -> AnyJournal:
    """Return the journal that all readers of this store share."""
    if store.remote and settings.has_hbase:
        from alsobought.stores.hbase.journal import HBaseJournal
        from alsobought.stores.hbase.reader import HBaseStore

        return HBaseJournal(settings, cast(HBaseStore, store))
    return Journal(Home(settings.home), limit=settings.api.journal_limit)


def gathered(settings: Settings) -> Journal | None:
    """Return the home's journal, with what the API's hosts have left in HBase. There is none until they collect."""
    if settings.has_hbase:
        from alsobought.stores.hbase.journal import HBaseJournal
        from alsobought.stores.hbase.reader import HBaseStore

        try:
            HBaseJournal(settings, HBaseStore(settings)).gather()
        except Unavailable as failure:
            log.warning("Any events and lists that wait in HBase are left out for now. %s", failure)
    return Journal(home) if (home := Home(settings.home)).journal.exists() else None
