"""What the connection to HBase makes of failures."""

import subprocess

import psutil
import pytest
from airflows import eventually
from serving_kit import free_port

from alsobought.cluster.install import jars
from alsobought.cluster.launcher import FLAGS
from alsobought.cluster.processes import listening
from alsobought.settings import load
from alsobought.stores.reading import Unavailable

pytestmark = pytest.mark.cluster


def test_a_missing_table_is_told_from_other_errors(tmp_path, on_hadoop):
    from alsobought.stores.hbase.gateway import Gateway

    gateway = Gateway(load(tmp_path, None, on_hadoop), timeout=60)
    with pytest.raises(Unavailable, match="There is no generation"):
        gateway.on("table", lambda table: table.rows([b"key"]))
    gateway.call(lambda connection: connection.create_table(f"{gateway.hbase.prefix}table", {"cf": {}}))
    with pytest.raises(Unavailable, match="NoSuchColumnFamilyException"):
        gateway.on("table", lambda table: table.row(b"key", [b"other:column"]))


def test_a_load_fits_in_the_frames_of_a_framed_gateway(tmp_path, cluster, on_hadoop):
    """The rows' sizes are very uneven, so that batches of equally many rows would not fit."""
    from alsobought.stores.hbase.target import HBase

    record, port = cluster._record(), free_port()
    classpath = [cluster.folder / "conf/hbase", *jars(record.bundles["hbase"])]
    command = [
        record.jdk / "bin/java",
        *FLAGS,
        "-XX:TieredStopAtLevel=1",
        "-cp",
        ":".join(map(str, classpath)),
    ]
    options = ["start", "--framed", "--compact", "--port", str(port)]
    settings = load(
        tmp_path, None, [*on_hadoop, "hbase.host=127.0.0.1", f"hbase.port={port}", "hbase.framed=true"]
    )
    rows = [(b"%d" % n, {b"cf:items": b"x" * (40_000 if n < 100 else 10)}) for n in range(2_000)]
    with subprocess.Popen([*command, "org.apache.hadoop.hbase.thrift.ThriftServer", *options]) as server:
        try:
            eventually(lambda: port in listening(psutil.Process(server.pid)))
            hbase = HBase(settings)
            hbase.gateway.call(
                lambda connection: connection.create_table(f"{settings.hbase.prefix}t", {"cf": {}})
            )
            hbase.writer.put("t", rows)
            assert hbase.gateway.on("t", lambda table: dict(table.scan(batch_size=20))) == dict(rows)
        finally:
            server.kill()
