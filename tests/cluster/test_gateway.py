"""What the connection to HBase makes of failures."""

import pytest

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
