"""Parquet in real HDFS, Hive and HBase under the targets' contract."""

import io

import polars as pl
import pytest
from serving_kit import Publisher, hive_rows
from shops import Shop
from targets_kit import WISHES, TargetContract

from alsobought.backends import storage_for
from alsobought.stores import store_for

pytestmark = pytest.mark.cluster


class TestHadoop(TargetContract):
    @pytest.fixture
    def publisher(self, tmp_path, on_hadoop):
        return Publisher(Shop(tmp_path, *on_hadoop, "phoenix.enabled=false", "hbase.timeout=20"))

    @pytest.fixture
    def shown(self, publisher):
        settings, users = publisher.settings, ["u1", "u2", "u3", "u4"]

        def read():
            hdfs = storage_for(settings)
            [entry] = hdfs.walk(f"generations/{publisher.shop.live.id}/wish-list")
            with hdfs.open(entry.path) as file:
                in_hdfs = pl.read_parquet(io.BytesIO(file.read())).drop("rank").sort("user_id").rows()
            rows = store_for(settings).snapshot().rows(WISHES.key, users)
            lists = {user: row.entries(WISHES) for user, row in zip(users, rows, strict=True) if row}
            return {
                "parquet": in_hdfs,
                "hbase": [(user, each.ids[0], each.columns["longing"][0]) for user, each in lists.items()],
                "hive": sorted(hive_rows(settings, "SELECT user_id, item_id, longing FROM wish_list")),
            }

        return read
