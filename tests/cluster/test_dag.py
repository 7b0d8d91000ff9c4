"""The DAG under a real scheduler, on real HDFS, YARN, Hive, HBase and Phoenix."""

import datetime as dt
import json
import shutil
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import airflows
import pytest
import requests
from airflows import eventually, lasting_yesterday
from serving_kit import hive_rows, ids, pairs, phoenix_list, serving
from shops import Shop, clicks

from alsobought import Recommender
from alsobought.backends import storage_for
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.backends.hadoop.yarn import Yarn
from alsobought.core.errors import Problem
from alsobought.pipeline.steps import INTAKE, run_all

pytestmark = pytest.mark.cluster

RETAIL = [
    "input.user=CustomerID",
    "input.item=StockCode",
    "input.time=InvoiceDate",
    "input.quantity=Quantity",
]
DAYS = [f"2010-12-{day:02}" for day in range(1, 24) if day % 7 != 4]
"""The shop is closed on Saturdays, such as the 4th."""
TWO_OF_EACH = [
    "hadoop.containers=2",
    "resources.shards=2",
    "hadoop.container_memory=1.5GiB",
    "hadoop.properties.mapreduce.input.fileinputformat.split.maxsize=150000",
]
IMPATIENT = ["airflow.settle_seconds=0", "airflow.wait_hours=0", "airflow.retry_seconds=1"]


def applications(yarn):
    return (yarn.ask("apps?states=ACCEPTED,RUNNING")["apps"] or {}).get("app", [])


def test_online_retail_from_hdfs_to_every_store(tmp_path, shared, cluster, on_hadoop):
    local, shop = (
        Shop(tmp_path / "local", *RETAIL),
        Shop(tmp_path / "remote", *RETAIL, *on_hadoop, *TWO_OF_EACH),
    )
    settings, logs = shop.settings(), tmp_path / "logs"
    hdfs = storage_for(settings)
    logs.mkdir()
    for day in DAYS:
        shutil.copy(shared / "online-retail" / f"{day}.csv", logs)
        hdfs.copy(logs / f"{day}.csv", f"incoming/dt={day}/orders.csv")
    host, port = cluster.hive
    hive = json.dumps({"conn_type": "hiveserver2", "host": host, "port": port, "login": hdfs.site.user})
    overrides = [f"airflow.logs={hdfs.url('incoming')}", "airflow.hive_conn_id=hive", *IMPATIENT]

    with airflows.started(shop, *overrides, AIRFLOW_CONN_HIVE=hive) as airflow:
        run = airflow.trigger(day=DAYS[-1])
        yarn, own = Yarn(hdfs.site), eventually(lambda: list(shop.home.glob("runs/*/job")))[0].parent.name
        [application] = eventually(lambda: [app["id"] for app in applications(yarn) if own in app["name"]])
        killed = application.replace("application", "job")
        yarn.kill(killed)
        eventually(lambda: airflow.states(run)["clean"] in ("success", "failed"), 600)
        [saturday] = airflow.backfill("2010-12-04", "2010-12-04")
        for each in (run, saturday):
            assert airflow.outcome(each, 900) == "success", airflow.states(each)

        assert airflow.tasks(run)["clean"]["try_number"] == 2
        assert f"The clean job {killed} failed" in airflow.log(run, "clean", attempt=1)
        clean, histories = airflow.xcom(run, "clean"), airflow.xcom(run, "histories")
        expected = local.run(logs)["counters"]
        assert expected.items() <= clean["counters"].items()
        assert expected["read"] == sum(len(log.read_text().splitlines()) - 1 for log in logs.iterdir())
        assert histories["counters"]["users_capped"] > 0
        assert histories["counters"]["hadoop.launched_map_tasks"] >= 2
        assert histories["counters"]["hadoop.launched_reduce_tasks"] >= 2
        link = airflow.links(run, "histories")["YARN job"]
        assert link.endswith(histories["job_id"].removeprefix("job"))
        assert requests.get(link, timeout=30).ok

        assert set(airflow.states(saturday).values()) == {"skipped"}

    again = run_all(settings, [hdfs.url("incoming/dt=2010-12-03")], steps=INTAKE)
    assert again["stages"][0]["counters"] == {"files": 1, "new_files": 0, "bytes": 0}
    assert shop.live.day == dt.date.fromisoformat(DAYS[-1])
    assert shop.tables() == local.tables()
    assert not hdfs.walk("runs")
    from_files = shop.lists("neighbours")
    in_hive = hive_rows(settings, "SELECT item_id, `rank`, neighbour_id FROM neighbours")
    assert sorted(in_hive) == sorted(
        shop.table("neighbours").select("item_id", "rank", "neighbour_id").rows()
    )
    from_hbase = Recommender(shop.settings("api.store=hbase"))
    with serving(shop) as client:
        for item in sorted(from_files)[::100]:
            assert pairs(from_hbase.similar(item, 100)) == from_files[item]
            assert pairs(client.get(f"/api/recommend/{quote(item)}?n=100").json()) == from_files[item]
            in_phoenix = phoenix_list(settings, item)
            assert [id for id, _ in in_phoenix] == [id for id, _ in from_files[item]]


def test_the_sensor_waits_for_a_log_through_a_webhdfs_connection(shop, cluster, on_hadoop, browser):
    hdfs, address = storage_for(shop.settings(*on_hadoop)), urlsplit(cluster.webhdfs)
    logs = [f"airflow.logs={hdfs.url('in')}", "airflow.hdfs_conn_id=lake", "airflow.settle_seconds=0"]
    lake, day = f"webhdfs://{hdfs.site.user}@{address.netloc}", lasting_yesterday()

    with airflows.started(shop, *logs, "airflow.grace_minutes=0", AIRFLOW_CONN_LAKE=lake) as airflow:
        [run] = eventually(lambda: airflow.runs("scheduled"))
        eventually(lambda: airflow.states(run)["wait-for-logs"] == "up_for_reschedule")
        assert airflow.tasks(run)["wait-for-logs"]["operator"] == "HdfsDaySensor"
        assert f"HDFS has no {hdfs.root}/in" in airflow.log(run, "wait-for-logs")
        eventually(lambda: f"is waiting. HDFS has no {hdfs.root}/in" in airflow.show(browser))
        hdfs.put(shop.log(clicks("u1:A,B", day)), f"in/dt={day}/part-0")
        assert airflow.outcome(run, 900) == "success", airflow.states(run)
    assert ids(Recommender(shop.settings()).similar("A")) == ["B"]


@pytest.fixture
def hook(shop, monkeypatch, tmp_path):
    """Return the hook that a task has, given the fields of a connection."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("ALSOBOUGHT_HOME", str(shop.home))
    monkeypatch.setenv("ALSOBOUGHT_AIRFLOW_HDFS_CONN_ID", "lake")
    from alsobought_airflow.context import connected, settings_of
    from alsobought_airflow.hooks import HdfsHook

    @contextmanager
    def of(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"conn_type": "webhdfs", **fields}))
        with connected():
            yield HdfsHook(settings_of({"params": {}}))

    return of


def test_the_hook_tells_a_refused_permission_from_a_missing_file(shop, cluster, on_hadoop, hook):
    hdfs, address = storage_for(shop.settings(*on_hadoop)), urlsplit(cluster.webhdfs)
    hdfs.put(shop.log([]), "file")
    where = {"host": address.hostname, "port": address.port, "extra": {"use_ssl": "False"}}
    with hook(login=hdfs.site.user, **where) as owner:
        assert [owner.check_for_path(hdfs.absolute(name)) for name in ("file", "other")] == [True, False]
    with hook(login="stranger", **where) as stranger, pytest.raises(Problem, match="Permission denied"):
        stranger.check_for_path(hdfs.absolute("file"))


def test_the_hook_keeps_a_connections_credentials_and_always_checks_certificates(hook):
    extra = {"use_ssl": True, "verify": False, "headers": {"X-Team": "shop"}}
    with hook(host="one, two", schema="gateway", login="etl", password="sesame", extra=extra) as found:
        service = Hdfs(found.settings).service
    assert service.masters == ["https://one:9870/gateway", "https://two:9870/gateway"]
    assert (service.session.auth, service.session.headers["X-Team"]) == (("etl", "sesame"), "shop")
    assert service.verify is True
