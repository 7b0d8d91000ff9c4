"""Settings for the single-node cluster of `alsobought cluster up`."""

from pathlib import Path

from pydantic import Field

from alsobought.settings.section import Section

# Any more would reach the ports that the system hands out to outgoing connections.
MAX_PORT_OFFSET = 12_000


class Cluster(Section):
    home: Path | None = None
    """Use the local cluster of this other home, whose `settings.d/` then names the servers."""
    port_offset: int | None = Field(None, ge=0, le=MAX_PORT_OFFSET)
    """Added to every port by `cluster up`, so that two clusters can coexist. It is remembered."""
