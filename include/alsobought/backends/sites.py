"""Where Hadoop, HBase, Phoenix and Hive are: named in the settings, in the local cluster, or left out."""

from alsobought.backends.hadoop_conf import Conf
from alsobought.cluster import LocalCluster
from alsobought.settings import Settings

Address = tuple[str, int]


def local_hadoop(settings: Settings) -> LocalCluster | None:
    cluster = LocalCluster(settings)
    return cluster if not settings.hadoop.webhdfs and cluster.exists else None


def conf(settings: Settings) -> Conf:
    """A home that has a local cluster ignores the site that this machine belongs to."""
    return Conf({}) if local_hadoop(settings) else Conf.of_this_machine()


def hbase(settings: Settings) -> Address | None:
    if settings.backend != "hadoop" or not settings.hbase.enabled:
        return None
    if settings.hbase.host:
        return settings.hbase.host, settings.hbase.port
    cluster = _local(settings, "hbase")
    return cluster.hbase if cluster else None


def phoenix(settings: Settings) -> str | None:
    if not settings.phoenix.enabled or not hbase(settings):
        return None
    cluster = None if settings.hbase.host else _local(settings, "phoenix")
    return settings.phoenix.url or (cluster.phoenix if cluster else None)


def hive(settings: Settings) -> Address | None:
    if settings.backend != "hadoop" or not settings.hive.enabled:
        return None
    if settings.hive.host:
        return settings.hive.host, settings.hive.port
    cluster = _local(settings, "hive")
    return cluster.hive if cluster else None


def _local(settings: Settings, part: str) -> LocalCluster | None:
    cluster = LocalCluster(settings)
    return cluster if cluster.has(part) else None
