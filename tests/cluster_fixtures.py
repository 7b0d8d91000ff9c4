"""One real cluster for the whole test session, and settings that give each test a corner of it."""

import os
import uuid

import pytest

from alsobought.cluster import LocalCluster, processes
from alsobought.cluster.daemons import DAEMONS, ports_of
from alsobought.cluster.local import HOST
from alsobought.cluster.preflight import free_offset
from alsobought.settings import load


class Cluster(LocalCluster):
    """It also tells where each service is."""

    def port(self, name):
        return ports_of(DAEMONS, self._record().port_offset)[name]

    @property
    def webhdfs(self):
        return f"http://{HOST}:{self.port('webhdfs')}"

    @property
    def history(self):
        return f"http://{HOST}:{self.port('history_web')}"

    @property
    def hive(self):
        return HOST, self.port("hive")

    @property
    def hbase(self):
        """The Thrift gateway."""
        return HOST, self.port("thrift")

    def hadoop_command(self, *words):
        """Return a command of Hadoop's client: a class to run, and its arguments."""
        return [str(self.folder / "bin/hadoop"), *words]

    def pid(self, daemon):
        process = processes.daemons(self.folder).get(daemon)
        return process.pid if process else None


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The running cluster whose home is $TEST_CLUSTER_HOME, else a new one that ends with the session."""
    if home := os.environ.get("TEST_CLUSTER_HOME"):
        running = Cluster(load(home))
        assert running.status(), f"Run `alsobought cluster up --home {home}` first."
        running.write_settings()
        yield running
        return
    own = Cluster(load(tmp_path_factory.mktemp("cluster"), None, [f"cluster.port_offset={free_offset()}"]))
    try:
        own.up()
        yield own
    finally:
        own.down()


@pytest.fixture
def on_hadoop(cluster):
    """KEY=VALUE settings with an HDFS folder, a Hive database and HBase tables that no other test uses."""
    name = f"t{uuid.uuid4().hex[:10]}"
    return [
        "backend=hadoop",
        f"cluster.home={cluster.home}",
        f"hadoop.root=/tests/{name}",
        f"hive.database={name}",
        f"hbase.prefix={name}_",
    ]
