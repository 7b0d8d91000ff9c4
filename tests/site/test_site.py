"""A shop's first days at a site with Kerberos, as an unprivileged user.

The tests are one story and run in this order: the first opens the shop's folder to Hive, and the faults of the
last ones are never mended.
"""

import datetime as dt
import io
import json
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress

import airflows
import httpx
import polars as pl
import psutil
import pytest
from airflows import eventually
from kerberized import NODES
from serving_kit import ids, pairs
from shops import DAY, Shop, clicks, random_rows

import alsobought_hql
from alsobought_mr.records import blocks, seqfile

pytestmark = pytest.mark.site

NEXT = DAY + dt.timedelta(1)
PERSON = "ada-4711"
HTTPFS = "hadoop.webhdfs=https://master1.site.test:14000"
SECRETS = re.compile(rb"delegation=|Negotiate |hadoop\.auth=")
"""HDFS's tokens, Kerberos's tickets and Hadoop's cookies appear after these."""
SETTINGS = """
backend = "hadoop"

[hadoop]
keytab = "{site.keytab}"
ca_file = "{site.ca_file}"
container_memory = "1.5GiB"
properties = {{ "mapreduce.job.queuename" = "nightly" }}

[hive]
host = "master1.site.test"
tls = true

[hbase]
host = "master1.site.test"
timeout = 30

[phoenix]
url = "https://master1.site.test:8765"
"""
PRELUDE = """
import json, sys
from pathlib import Path
from alsobought.backends import storage_for
from alsobought.settings import load
settings = load(sys.argv[1], None, sys.argv[2:])
"""


class ShopAtSite(Shop):
    """Its commands run on the edge host, as the unprivileged account."""

    def __init__(self, site):
        super().__init__(site.home)
        self.site = site
        self.home.mkdir(exist_ok=True)
        (self.home / "alsobought.toml").write_text(SETTINGS.format(site=site))
        site.give(self.home)

    def command(self, *words, **variables):
        return self.site.command(*super().command(*words), **variables)

    def python(self, code, *overrides, **variables):
        """Run code that has `settings`, and return the JSON that it prints."""
        words = [sys.executable, "-c", PRELUDE + code, self.home, *self.always, *overrides]
        return json.loads(self.site.run(*words, **variables) or "null")

    def check(self, name, *overrides, **variables):
        """Run one of doctor's checks, and return what it says."""
        code = f"""
from alsobought.core.errors import Problem
from alsobought.tools import doctor
try:
    print(json.dumps("ok: " + doctor.{name}(settings)))
except Problem as problem:
    print(json.dumps(str(problem)))
"""
        return self.python(code, *overrides, **variables)

    def deliver(self, log, day):
        self.python(f"storage_for(settings).copy(Path({str(log)!r}), '/user/etl/logs/dt={day}/log.csv')")

    def hive(self, *queries):
        code = f"""
from alsobought.stores.hive_session import session
with session(settings) as hive:
    hive.cursor.execute("USE alsobought")
    print(json.dumps([hive.cursor.execute(each) or hive.cursor.fetchall() for each in {queries!r}], default=str))
"""
        return self.python(code)


@pytest.fixture(scope="module")
def shop(site):
    return ShopAtSite(site)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("local"))


@pytest.fixture(scope="module")
def api(shop):
    """It starts before the first night and serves until the last test, so it outlives several tickets."""
    server = subprocess.Popen(shop.command("serve", "--set=api.workers=1"))
    with httpx.Client(base_url="http://127.0.0.1:8000", trust_env=False, timeout=120) as client:

        def is_up():
            with suppress(httpx.TransportError):
                return client.get("/health/live").is_success

        eventually(is_up)
        yield client
    for process in psutil.Process(server.pid).children(recursive=True):
        process.kill()
    server.wait()


def rows_of(day):
    return [*random_rows(day.day, count=2000, users=200, day=day), *clicks(f"{PERSON}:i1,i2,i3", day)]


def deliver(day, shop, local):
    """Put the day's log into HDFS, and build the local shop from all logs up to that day."""
    shop.deliver(shop.log(rows_of(day), f"{day}.csv"), day)
    for each in {DAY, day}:
        logs = local.log(rows_of(each), f"{each}.csv").parent
    local.run(logs)


def assert_same_lists(shop, local, api):
    assert shop.tables() == local.tables()
    for item, expected in list(local.lists("neighbours").items())[::5]:
        assert pairs(api.get(f"/api/recommend/{item}?n=100").json()) == expected


def test_doctor_gives_the_acls_that_hive_needs_and_passes_with_them(site, shop):
    findings = {each["check"]: each for each in json.loads(shop.cli("doctor", "--json").stdout)["checks"]}
    assert [name for name, each in findings.items() if each["state"] != "ok"] == ["hive"], findings
    assert {"kill", "hbase", "phoenix"} < findings.keys()
    assert findings["hdfs"]["detail"] == "etl can write in /user/etl/alsobought, which only etl can read."
    assert "the queue nightly gives one user 6144 MiB" in findings["yarn"]["detail"]

    for command in re.findall(r"(?m)^hdfs dfs .*", findings["hive"]["detail"]):
        site.run(*shlex.split(command), KRB5PRINCIPAL="etl", KRB5KEYTAB=site.keytab)
    assert shop.check("stores.hive").startswith("ok: ")


def test_a_ticket_serves_as_well_as_a_keytab_and_each_lack_is_named(site, shop):
    ticket = {"KRB5CCNAME": f"FILE:{site.home}/ticket"}
    assert "Run `kinit`, or set hadoop.keytab" in shop.check("hadoop.hdfs", "hadoop.keytab=", **ticket)
    site.run("kinit", "-kt", site.keytab, "etl", **ticket)
    assert shop.check("hadoop.hdfs", "hadoop.keytab=", **ticket).startswith("ok: etl can write")
    assert shop.check("stores.hbase", "hadoop.keytab=", **ticket).startswith("ok: ")
    for check in ("hadoop.hdfs", "stores.phoenix"):
        assert "certificate is not trusted" in shop.check(check, "hadoop.ca_file=")
    assert "Set hadoop.kerberos=true" in shop.check("hadoop.hdfs", "hadoop.kerberos=false")


def test_a_failed_task_shows_its_log(shop):
    assert "python2.9: not found" in shop.check("jobs.python", "hadoop.python=python2.9")


def test_the_dag_runs_through_httpfs_hive_and_hbase_to_the_api(shop, local, api):
    deliver(DAY, shop, local)
    impatient = ["airflow.settle_seconds=0", "airflow.wait_hours=0", "airflow.retries=0"]
    with airflows.started(shop, HTTPFS, "airflow.logs=hdfs:///user/etl/logs", *impatient) as airflow:
        run = airflow.trigger(day=str(DAY))
        assert airflow.outcome(run, 1800) == "success", airflow.states(run)
        assert airflow.xcom(run, "histories")["counters"]["hadoop.launched_reduce_tasks"] == 2
    assert_same_lists(shop, local, api)
    assert not [file for file in shop.home.rglob("*") if file.is_file() and SECRETS.search(file.read_bytes())]


def test_the_first_load_was_spread_over_regions(shop):
    code = """
from alsobought.stores.hbase.gateway import Gateway
def sizes(table):
    return [len(list(table.scan(each["start_key"], each["end_key"] or None))) for each in table.regions()]
print(json.dumps(Gateway(settings, 60).on("user_recommendations", sizes)))
"""
    sizes = shop.python(code)
    assert sum(sizes) > 190
    assert max(sizes) < sum(sizes) / 4


def test_tasks_store_the_lists_again_with_a_ticket_that_opens_only_hbase(site, shop, local):
    keytab = site.home / "patient.keytab"  # On a busy machine, etl's own tickets end before a task starts.
    site.run(
        "kadmin.local", input=f"addprinc -randkey etl/patient\nktadd -k {keytab} etl/patient\n", root=True
    )
    site.give(keytab)
    code = """
import base64
from alsobought.backends.local.runner import LocalRunner
from alsobought.generations.archive import Archive
from alsobought.pipeline.steps import started
from alsobought.publishing.targets import targets_for

del LocalRunner.run
live = Archive(settings.home).live()
with started(settings) as run:
    for name in ("parquet", "hbase"):
        target = targets_for(settings, run.jobs)[name]
        target.remove([live.id])
        target.stage(live)
    ticket = base64.b64decode(target.gateway.ticket(scratch=run.work))
print(json.dumps([name for name in ("hbase", "krbtgt", "HTTP") if name.encode() in ticket]))
"""
    services = shop.python(code, "hadoop.driver_limit=0", "phoenix.enabled=false", f"hadoop.keytab={keytab}")
    assert services == ["hbase"]
    neighbours = local.lists("neighbours")
    code = f"""
from alsobought import Recommender
reader = Recommender(settings)  # Unlike the API, it has no rows in its cache.
print(json.dumps([reader.similar(item, 100) for item in {list(neighbours)!r}]))
"""
    assert list(map(pairs, shop.python(code))) == list(neighbours.values())


def test_a_strict_hive_in_another_zone_shows_the_tables_and_the_reports(shop, local):
    reports = (f"reports/{name}.hql" for name in ("coverage", "daily-funnel"))
    coverage, funnel = (
        alsobought_hql.statements(file, database="alsobought", limit=5)[-1] for file in reports
    )
    neighbours, times, [[items, *_]], [[day, users, *_]] = shop.hive(
        "SELECT item_id, `rank`, neighbour_id FROM neighbours",
        f"SELECT event_time FROM events WHERE `day` = '{DAY}'",
        coverage,
        funnel,
    )
    assert (items, day, users) == (
        len(local.table("popularity")),
        str(DAY),
        len({row[0] for row in rows_of(DAY)}),
    )
    expected = local.table("neighbours").select("item_id", "rank", "neighbour_id").rows()
    assert sorted(map(tuple, neighbours)) == sorted(expected)
    assert {time for [time] in times} == {
        f"{dt.datetime.fromtimestamp(row[3], dt.UTC):%F %T}" for row in rows_of(DAY)
    }


def test_tasks_read_a_log_where_it_lies_and_store_its_events(shop):
    shop.deliver(shop.log(rows_of(NEXT), f"{NEXT}.csv"), NEXT)
    code = """
from alsobought.backends.local.runner import InStorage
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.deliveries import volume
from alsobought.pipeline.steps import INTAKE, run_all

del InStorage.fetch
run_all(settings, ["hdfs:///user/etl/logs"], steps=INTAKE)
print(volume(Ledger(settings, storage_for(settings)).parts()))
"""
    assert shop.python(code, "hadoop.driver_limit=0") == len({*rows_of(DAY), *rows_of(NEXT)})


def test_a_run_outlives_a_node_and_both_active_masters(site, shop, local, api):
    def node_of(word):
        for node in NODES:
            with suppress(psutil.Error):
                if any(word in " ".join(each.cmdline()) for each in site.processes_of(f"nodemanager-{node}")):
                    return node
        assert run.poll() is None, said.read_text()

    deliver(NEXT, shop, local)
    said = site.folder / "logs/run.log"
    with said.open("w") as output:
        run = subprocess.Popen(shop.command("run", "hdfs:///user/etl/logs"), stdout=output, stderr=output)
    eventually(lambda: node_of("alsobought_mr.histories"), seconds=900, pause=0.1)
    # The worst node to lose is that of the job's master, which is its first container.
    job = "".join(file.read_text() for file in shop.home.glob("runs/*/job")).removeprefix("job")
    node = eventually(lambda: node_of(f"container{job}_01_000001"), pause=0.1)
    site.kill(f"nodemanager-{node}", f"datanode-{node}")
    eventually(lambda: node_of("alsobought_mr.similarity"), seconds=900, pause=0.1)
    site.fail_over()
    assert run.wait(1800) == 0, said.read_text()
    assert shop.live.day == NEXT
    assert_same_lists(shop, local, api)
    assert not SECRETS.search(said.read_bytes())


def test_a_job_is_killed_although_the_web_port_has_no_spnego_and_hdfs_is_not_the_default(site, shop):
    conf = site.configure("viewfs", host="edge")
    links = "".join(
        f"<property><name>fs.viewfs.mounttable.all.link./{top}</name><value>hdfs://site/{top}</value></property>"
        for top in ("user", "tmp")
    )
    core = (conf / "core-site.xml").read_text().replace(">hdfs://site<", ">viewfs://all<")
    (conf / "core-site.xml").write_text(core.replace("</configuration>", f"{links}</configuration>"))
    assert re.fullmatch(
        r"ok: The test job job_\w+ was killed.", shop.check("jobs.kill", HADOOP_CONF_DIR=conf)
    )


def test_after_forget_through_httpfs_the_person_is_in_no_file(site, shop, api):
    def holders():
        copy = site.home / f"copy-{time.monotonic_ns()}"
        site.run(
            "hdfs", "dfs", "-get", "/user/etl/alsobought", copy, KRB5PRINCIPAL="etl", KRB5KEYTAB=site.keytab
        )
        return {file.suffix for file in copy.rglob("*") if file.is_file() and PERSON in contents(file)}

    assert holders() == {".seq", ".parquet"}, "events and tables"
    assert ids(api.get(f"/api/users/{PERSON}/recommend").json(), "cf")
    forgetting = shop.cli("forget", f"--set={HTTPFS}", PERSON)
    assert forgetting.returncode == 0, forgetting.stderr
    assert not holders()
    assert not ids(api.get(f"/api/users/{PERSON}/recommend").json(), "cf")


def contents(file):
    """Return all that a file holds as text, however it is compressed."""
    data = file.read_bytes()
    if data.startswith(b"PAR1"):
        return str(pl.read_parquet(data).rows())
    if data.startswith(b"SEQ"):
        records = seqfile.read(io.BytesIO(data))
        return str([column.to_list() for _, block in records for column in blocks.unpack(block).values()])
    return data.decode(errors="replace")
