"""Orders, returns and people on real Hadoop, and who may read them there."""

import airflows
import pytest
from deliveries import day
from orders import NIGHTS, SHAPES, deliver, random_orders
from serving_kit import hive_rows
from shops import Shop, noon

from alsobought.backends import storage_for
from alsobought.stores.hive import Hive
from alsobought.stores.hive_session import session
from alsobought.tools.doctor import hadoop

pytestmark = pytest.mark.cluster

IN_TASKS = ["hadoop.driver_limit=0", "hadoop.containers=2", "hadoop.container_memory=1.5GiB"]
VISITS = [
    ("user_id", "visitor_id", "item_id", "event", "time"),
    *(("", f"v{n}", f"seen{n % 3}", "click", noon()) for n in range(6)),
    *((f"c{n}", f"v{n}", "i1", "dislike", noon(day(1))) for n in range(4)),
]


def test_the_dag_gives_a_local_runs_results_for_every_shape_of_delivery(tmp_path, on_hadoop):
    local = Shop(tmp_path / "local", "model.preset=auto")
    shop = Shop(tmp_path / "remote", "model.preset=auto", *on_hadoop, *IN_TASKS, "hbase.enabled=false")
    hdfs, last = storage_for(shop.settings()), day(NIGHTS - 1)
    for shape in SHAPES:
        for night, log in enumerate(deliver(local, random_orders(0), shape=shape, clocks=True, seed=0)):
            if shape == "daily files" or night in (2, NIGHTS - 1):
                log.rename(log.with_name(f"{shape}-{day(night)}.csv"))
    log.unlink(missing_ok=True)
    local.log([("order_id", "sku", "date", "status"), (1, "", last, "cancelled")], f"bare-{last}.csv")
    for log in local.log(VISITS, f"visits-{last}.csv").parent.iterdir():
        hdfs.copy(log, f"incoming/{log.name}")
    local.run(log.parent)

    impatient = ["airflow.settle_seconds=0", "airflow.wait_hours=0", "airflow.retries=0"]
    with airflows.started(shop, f"airflow.logs={hdfs.url('incoming')}", *impatient) as airflow:
        run = airflow.trigger(day=str(last))
        assert airflow.outcome(run, 900) == "success", airflow.states(run)
        linked = airflow.xcom(run, "people")
    assert linked["job_id"] and (linked["counters"]["visitors"], linked["counters"]["orders"]) == (4, 1)
    assert shop.tables() == local.tables()
    returned = sum(quantity for order in random_orders(0) for *_, quantity in order.returns)
    query = "SELECT sum(quantity) FROM events WHERE behaviour = 'return' AND order_id IS NOT NULL"
    assert hive_rows(shop.settings(), query) == [(returned,)]


def test_a_root_that_all_can_read_is_closed_and_doctor_says_who_can(shop, on_hadoop):
    hdfs = storage_for(settings := shop.settings(*on_hadoop))
    hdfs.delete("nothing")
    hdfs.web.makedirs(hdfs.root)
    hdfs.web.set_permission(hdfs.root, "755")
    assert hdfs.readers() == "every account on the cluster"
    hdfs.put(shop.log([]), "file")
    assert hdfs.web.status(hdfs.root)["permission"] == "700"
    hdfs.web.set_permission(hdfs.root, "750")
    assert hadoop.hdfs(settings).endswith(f"which {hdfs.site.user} and the group supergroup can read.")


def test_an_events_table_of_format_1_gets_the_new_columns(shop, on_hadoop):
    settings = shop.settings(*on_hadoop)
    root, name = storage_for(settings).url("tables"), settings.hive.database
    with session(settings) as hive:
        hive.cursor.execute(f"CREATE DATABASE {name}")
        hive.cursor.execute(
            f"CREATE EXTERNAL TABLE {name}.events (user_id STRING, item_id STRING, behaviour STRING, event_time "
            f"TIMESTAMP) PARTITIONED BY (`day` DATE) STORED AS PARQUET LOCATION '{root}/events' "
            f"TBLPROPERTIES ('alsobought.format' = '1', 'alsobought.root' = '{root}')"
        )
        hive.cursor.execute(f"ALTER TABLE {name}.events ADD PARTITION (`day` = '2024-03-01')")
    for _ in range(2):
        Hive(settings).stage(None)
    assert hive_rows(settings, "SELECT user_id, order_id, price FROM events") == []
    with session(settings) as hive:  # Our user may have no rights on `default`.
        hive.cursor.execute("SELECT current_database()")
        assert hive.cursor.fetchall() == [(name,)]
