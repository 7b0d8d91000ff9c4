"""Settings for where stages run, what they may use and how long data is kept."""

from pathlib import Path

import psutil
from pydantic import ByteSize, Field

from alsobought.settings.section import MaybePath, Section


def _half_of_the_machine() -> ByteSize:
    memory = psutil.virtual_memory().total
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        memory = min(memory, int(text))
    return ByteSize(memory // 2)


class Resources(Section):
    memory: ByteSize = Field(default_factory=_half_of_the_machine, ge=500_000_000)
    """Memory for a run on this machine, such as `4GB`; by default half of what the machine has."""
    cores: int = Field(0, ge=0)
    """Tasks run at once on this machine; 0 is one for each core, or fewer if memory is short."""
    shards: int = Field(0, ge=0, le=100_000)
    """Shards of each shuffle; 0 derives them from the data and the memory. Results do not depend on it."""


class Retention(Section):
    event_days: int = Field(0, ge=0)
    """Days of events kept, ending with the model's day, and never fewer than its window; 0 keeps all."""
    rejected_days: int = Field(30, ge=1)
    """Days for which rejected rows are kept after they were read."""
    generation_hours: float = Field(24, ge=0)
    """Hours that a generation is kept after another has replaced it. The live one never expires."""


class Hadoop(Section):
    home: MaybePath = None
    """An installation of Hadoop. Its `bin/` is used in place of the `PATH`, and its `etc/hadoop/` in place of
    `$HADOOP_CONF_DIR`. A relative path starts at the home. `cluster up` sets it."""
    webhdfs: str = ""
    """The web address of the NameNode or of HttpFS, or several joined by `;`. Empty means those in Hadoop's
    configuration."""
    resourcemanager: str = ""
    """The ResourceManager's web address, or several joined by `;`. Empty means as for `hadoop.webhdfs`."""
    user: str = ""
    """The HDFS user. By default it is the Kerberos ticket's, or without Kerberos the login name."""
    kerberos: bool | None = None
    """Whether to sign in with Kerberos. By default it is on if there is a keytab or `$HADOOP_CONF_DIR` says so."""
    keytab: MaybePath = None
    """A keytab from whose first principal tickets are fetched and renewed. Without one, the current ticket is used.
    A relative path starts at the home."""
    ca_file: MaybePath = None
    """A PEM file of the authorities that sign the site's TLS certificates. A relative path starts at the home."""
    root: str = ""
    """The HDFS folder for events, tables and scratch files, as a path or a full `hdfs://` URI;
    `/user/USER/alsobought` by default."""
    streaming_jar: str = ""
    """The Streaming jar, for a site that has `hadoop` but no `mapred streaming`."""
    environment: str = ""
    """A packed Python environment with numba and polars, local or `hdfs://`, for nodes that lack this Python."""
    python: str = ""
    """The interpreter on the nodes. By default `bin/python` in `hadoop.environment`, else this Python's version."""
    container_memory: ByteSize = Field(ByteSize(3 * 2**30), ge=2**30)
    """Memory of each map or reduce container. The data is cut into shards that fit in it."""
    containers: int = Field(0, ge=0)
    """Tasks that a job aims to run at once; 0 asks YARN what fits in the queue."""
    driver_limit: ByteSize = ByteSize(2**30)
    """Work on less data than this passes through the driver, since a job would take longer to start. From this size up,
    [tasks do it](hadoop.md#what-passes-through-the-driver)."""
    properties: dict[str, str] = {}
    """Further `-D` properties for every job, such as `mapreduce.job.queuename`."""
