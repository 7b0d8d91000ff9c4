"""One real cluster for the whole test session, and settings that give each test a corner of it."""

import os
import uuid

import pytest

from alsobought.cluster import LocalCluster
from alsobought.cluster.preflight import free_offset
from alsobought.settings import load


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The running cluster whose home is $TEST_CLUSTER_HOME, else a new one that ends with the session."""
    if home := os.environ.get("TEST_CLUSTER_HOME"):
        running = LocalCluster(load(home))
        assert running.exists, f"Run `alsobought cluster up --home {home}` first."
        running.write_settings()
        yield running
        return
    own = LocalCluster(
        load(tmp_path_factory.mktemp("cluster"), None, [f"cluster.port_offset={free_offset()}"])
    )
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
