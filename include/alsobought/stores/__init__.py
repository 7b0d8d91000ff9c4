"""The stores that hold generations, and the one that look-ups read."""

from alsobought.backends import sites
from alsobought.core.errors import Refusal
from alsobought.generations.generation import Generation
from alsobought.settings import Settings
from alsobought.stores.reading import Store


def store_for(settings: Settings) -> Store:
    """Return the store that look-ups read."""
    if settings.api.store != "embedded" and sites.hbase(settings):
        from alsobought.stores.hbase.reader import HBaseStore

        return HBaseStore(settings)
    if settings.api.store == "hbase":
        raise Refusal("api.store=hbase needs backend=hadoop, and hbase.host or `alsobought cluster up`.")
    from alsobought.stores.embedded import EmbeddedStore

    def fetch(generation: Generation) -> None:
        from alsobought.stores.customers import fetch_customers

        fetch_customers(settings, generation)

    return EmbeddedStore(settings.home, fetch=fetch)
