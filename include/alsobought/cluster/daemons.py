"""What the cluster is made of: its parts, their daemons and the ports of each."""

from collections.abc import Iterable
from dataclasses import dataclass

from alsobought.core.errors import Refusal

# Each part, with the parts that must run for it to work.
PARTS = {
    "hadoop": {"hadoop"},
    "hive": {"hive", "hadoop"},
    "hbase": {"hbase"},
    "phoenix": {"phoenix", "hbase"},
}

# The API waits for HBase and its gateway, and the serial collector would stop them for a quarter of a second.
# Their JVM compiles smaller pieces, and each only once. Otherwise it would still be at it when the API's first
# requests come, and take an eighth of two cores.
ANSWER_SOON = (
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:FreqInlineSize=100",
    "-XX:InlineSmallCode=1000",
    "-XX:PerMethodTrapLimit=0",
    "-XX:PerBytecodeTrapLimit=0",
)


@dataclass(frozen=True)
class Daemon:
    name: str
    part: str
    main: str
    """The Java class and its arguments."""
    ports: dict[str, int]
    """Standard ports, by the names that the configuration templates use. The first is the one to show."""
    heap: str = "512m"
    flags: tuple[str, ...] = ("-XX:+UseSerialGC",)
    after: str | None = None
    """A daemon that must be ready before this one starts."""
    ready_line: str = ""
    """What it logs once it can work, for a daemon that opens its ports earlier than that."""

    @property
    def bundle(self) -> str:
        """The folder of stack/ that holds its pom and configuration. Phoenix lives inside HBase."""
        return "hbase" if self.part == "phoenix" else self.part


DAEMONS = (
    Daemon(
        "namenode",
        "hadoop",
        "org.apache.hadoop.hdfs.server.namenode.NameNode",
        {"webhdfs": 9870, "hdfs": 9000},
        ready_line="Leaving safe mode",
    ),
    Daemon(
        "datanode",
        "hadoop",
        "org.apache.hadoop.hdfs.server.datanode.DataNode",
        {"datanode_web": 9864, "datanode": 9866, "datanode_ipc": 9867},
        ready_line="sent block report",
    ),
    Daemon(
        "resourcemanager",
        "hadoop",
        "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
        {"yarn_web": 8088, "yarn_scheduler": 8030, "yarn_tracker": 8031, "yarn": 8032, "yarn_admin": 8033},
    ),
    Daemon(
        "nodemanager",
        "hadoop",
        "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
        {"node_web": 8042, "localizer": 8040, "node": 8041, "shuffle": 13562},
        ready_line="Registered with ResourceManager",
    ),
    Daemon(
        "history",
        "hadoop",
        "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
        {"history_web": 19888, "history": 10020, "history_admin": 10033},
        after="namenode",
    ),
    Daemon("hive", "hive", "OneHive", {"hive": 10000, "metastore": 9083}, heap="1g", after="namenode"),
    Daemon(
        "hbase",
        "hbase",
        "org.apache.hadoop.hbase.master.HMaster start",
        {"hbase_master": 16000, "hbase_regions": 16020, "zookeeper": 2181},
        heap="1g",
        flags=ANSWER_SOON,
        ready_line="Master has completed initialization",
    ),
    Daemon(
        "thrift",
        "hbase",
        "org.apache.hadoop.hbase.thrift.ThriftServer start",
        {"thrift": 9090},
        heap="256m",
        flags=ANSWER_SOON,
        after="hbase",
    ),
    Daemon(
        "phoenix",
        "phoenix",
        "org.apache.phoenix.queryserver.server.QueryServer",
        {"phoenix": 8765},
        heap="384m",
        after="hbase",
    ),
)


def daemons_of(parts: Iterable[str]) -> list[Daemon]:
    """The daemons of these parts and of the parts that they need."""
    wanted: set[str] = set()
    for part in parts:
        if part not in PARTS:
            raise Refusal(f"The cluster has no part {part!r}. Its parts are {', '.join(PARTS)}.")
        wanted |= PARTS[part]
    return [daemon for daemon in DAEMONS if daemon.part in wanted]


def ports_of(daemons: Iterable[Daemon], offset: int) -> dict[str, int]:
    return {name: port + offset for daemon in daemons for name, port in daemon.ports.items()}
