"""What differs from one site to the next, and can be checked without starting anything."""

import http.server
import logging
import math
import os
import platform
import random
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from alsobought.backends import Entry, Job
from alsobought.backends.hadoop.failure import Node, failure_in
from alsobought.backends.hadoop.runner import HadoopRunner
from alsobought.backends.hadoop.security import Security
from alsobought.backends.hadoop.shipping import TASK_SCRIPT
from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.yarn import Yarn, share_of_queue
from alsobought.backends.hadoop_conf import Conf
from alsobought.core.errors import Problem, Refusal
from alsobought.models.sizing import shard_count
from alsobought.settings import load
from alsobought.stores.hbase.splitting import REGIONS, create_statement, split_points
from alsobought.stores.hive_session import session
from alsobought.tools.demo.show import check_room
from alsobought.tools.doctor.jobs import unfit

TWO_MASTERS = """
dfs.nameservices=lake dfs.ha.namenodes.lake=a,b
dfs.namenode.rpc-address.lake.a=one:8020 dfs.namenode.rpc-address.lake.b=two:8020
dfs.namenode.http-address.lake.a=0.0.0.0:50070
yarn.resourcemanager.ha.enabled=true yarn.resourcemanager.ha.rm-ids=x,y
yarn.resourcemanager.hostname.x=one yarn.resourcemanager.hostname.y=two
yarn.resourcemanager.webapp.address.y=${yarn.resourcemanager.hostname.y}:80
"""


@pytest.fixture
def described(tmp_path, monkeypatch):
    """Return the settings of a machine whose core-site.xml includes a file of these properties."""

    def describe(properties, *overrides):
        pairs = (each.split("=") for each in properties.split())
        body = "".join(
            f"<property><name>{name}</name><value> {value} </value></property>" for name, value in pairs
        )
        (tmp_path / "more.xml").write_text(f"<configuration>{body}</configuration>")
        include = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>'
        (tmp_path / "core-site.xml").write_text(f"<configuration>{include}</configuration>")
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        return load(tmp_path / "home", None, ["backend=hadoop", *overrides])

    return describe


def test_the_masters_come_from_hadoop_conf_dir_unless_the_settings_name_them(described):
    site = Site(described(f"fs.defaultFS=hdfs://lake {TWO_MASTERS}"))
    assert site.namenodes == ["http://one:50070", "http://two:9870"]
    assert site.resourcemanagers == ["http://one:8088", "http://two:80"]
    assert (site.filesystem, site.security.kerberos) == ("hdfs://", False)
    site = Site(
        described(f"fs.defaultFS=hdfs://lake {TWO_MASTERS}", "hadoop.webhdfs=http://a:1/; http://b:2")
    )
    assert site.namenodes == ["http://a:1", "http://b:2"]


def test_the_files_are_read_as_hadoop_reads_them(tmp_path, monkeypatch):
    monkeypatch.setenv("RACK", "r7")
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / "a b.xml").write_text(
        '<configuration><property name="included" value="yes"/></configuration>'
    )
    (tmp_path / "core-site.xml").write_text(f"""<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
        <xi:include href="{(tmp_path / "a b.xml").as_uri()}">
          <xi:fallback><property name="included" value="no"/></xi:fallback></xi:include>
        <xi:include href="absent.xml"><xi:fallback><property name="fallen" value="back"/></xi:fallback></xi:include>
        <property name="variables" value="${{env.RACK}} ${{env.EMPTY:-a}} ${{env.EMPTY-b}}${{env.UNSET-c}}"/>
        <property name="fixed" value="first" final="true"/><property name="fixed" value="second"/>
        </configuration>""")
    conf = Conf.in_folder(tmp_path)
    assert list(map(conf.get, ["included", "fallen", "variables", "fixed"])) == [
        "yes",
        "back",
        "r7 a c",
        "first",
    ]
    (tmp_path / "a b.xml").write_text(
        '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="absent.xml"/>'
    )
    with pytest.raises(Refusal, match=r"Cannot read .*absent\.xml"):
        Conf.in_folder(tmp_path)


def test_a_name_service_may_have_the_default_port(described):
    site = Site(
        described(f"fs.defaultFS=hdfs://lake:8020 {TWO_MASTERS}", "hadoop.root=hdfs://lake:8020/shop")
    )
    assert (site.namenodes, site.filesystem) == (["http://one:50070", "http://two:9870"], "hdfs://")


def test_the_size_of_a_jobs_master_is_the_sites(described):
    name = "yarn.app.mapreduce.am.resource.mb"
    assert Site(described("fs.defaultFS=hdfs://nn")).master_mb == 1536
    assert Site(described(f"fs.defaultFS=hdfs://nn {name}=2048")).master_mb == 2048
    assert (
        Site(described(f"fs.defaultFS=hdfs://nn {name}=2048", f"hadoop.properties.{name}=512")).master_mb
        == 512
    )


def test_a_packed_environments_packages_come_before_the_drivers(tmp_path):
    for folder, name in [
        ("own", "ours"),
        ("environment/lib/python3.12/site-packages", "both"),
        ("clients", "both"),
    ]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / f"{name}.py").write_text(f"print({folder!r})")
    command, variables = (
        ["sh", "-c", TASK_SCRIPT, "sh", "both"],
        os.environ | {"STAGE_PYTHON": sys.executable},
    )
    assert subprocess.check_output(command, cwd=tmp_path, env=variables).startswith(b"environment")


def test_a_site_with_one_master_and_tls(described):
    tls = "dfs.http.policy=HTTPS_ONLY yarn.http.policy=HTTPS_ONLY"
    site = Site(described(f"fs.defaultFS=hdfs://nn:8020/ yarn.resourcemanager.hostname=rm {tls}"))
    assert (site.namenodes, site.resourcemanagers) == (["https://nn:9871"], ["https://rm:8090"])


def test_a_debug_log_gets_no_token_of_a_site_with_kerberos(described, caplog):
    for logger in ("urllib3.connectionpool", "requests_gssapi", None):
        caplog.set_level(logging.DEBUG, logger)
    Security(described("hadoop.security.authentication=kerberos"))
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    with server, requests.Session() as session:
        threading.Thread(target=server.handle_request, daemon=True).start()
        session.trust_env = False
        session.get(f"http://127.0.0.1:{server.server_port}/?delegation=secret", timeout=30)
    assert "secret" not in caplog.text
    assert not logging.getLogger("requests_gssapi.gssapi_").isEnabledFor(logging.DEBUG)


def test_uris_name_hdfs_if_it_is_not_the_default_file_system(described):
    assert Site(described(f"fs.defaultFS=s3a://bucket {TWO_MASTERS}")).filesystem == "hdfs://lake"
    federated = f"fs.defaultFS=viewfs://all {TWO_MASTERS} dfs.nameservices=pond,lake"
    with pytest.raises(Refusal, match=r"Set hadoop\.root to a full URI"):
        Site(described(federated))
    site = Site(described(federated, "hadoop.root=hdfs://lake/data/shop/"))
    assert (site.filesystem, site.root, site.namenodes[1]) == ("hdfs://lake", "/data/shop", "http://two:9870")


def test_the_demo_stays_off_the_site_of_this_machine(described):
    with pytest.raises(Refusal, match="a cluster that is not this home's"):
        check_room(described("fs.defaultFS=hdfs://nn"))


def test_the_share_of_a_queue_under_each_scheduler():
    leaf = {
        "queueName": "nightly",
        "queuePath": "root.shop.nightly",
        "absoluteCapacity": 2,
        "absoluteMaxCapacity": 10,
    }
    for factor, share in [(1, 0.02), (50, 0.1), (-1, 0.1)]:
        capacity = {"queueName": "root", "queues": {"queue": [leaf | {"userLimitFactor": factor}]}}
        assert [share_of_queue(capacity, name, 1000) for name in ("nightly", "root.shop.nightly")] == [
            share
        ] * 2
    queues = [{"queueName": "root.nightly", "maxResources": {"memory": 250}}]
    fair = {
        "rootQueue": {"queueName": "root", "maxResources": {"memory": 1000}, "childQueues": {"queue": queues}}
    }
    assert [share_of_queue(fair, name, 1000) for name in ("nightly", "ightly")] == [0.25, 1]


def test_shards_follow_the_data_and_always_fit_in_memory():
    assert shard_count(needed=0.01, rows=20_000, tasks=4800) == 2
    assert shard_count(needed=4, rows=8_000_000, tasks=4800) == 160
    assert shard_count(needed=5, rows=8_000_000, tasks=2) == 6
    rng = random.Random(1)
    for _ in range(1000):
        needed, tasks = rng.expovariate(0.05), rng.randrange(1, 200)
        assert max(2, needed) <= shard_count(needed=needed, rows=10 ** rng.uniform(0, 9), tasks=tasks)


def test_containers_grow_by_what_shards_cannot_divide(described, tmp_path):
    runner = HadoopRunner(described(f"fs.defaultFS=hdfs://lake {TWO_MASTERS}", "hadoop.containers=8"))

    def containers(*, users, beyond_shard):
        """Return the gibibytes of a mapper and a reducer, given a dictionary of UUIDs in files that are all holes."""
        (table := tmp_path / str(users)).mkdir()
        for name, width in (("ids.arrow", 44), ("number.int32.bin", 4), ("position.int32.bin", 4)):
            with (table / name).open("wb") as file:
                file.truncate(users * width)
        job = Job("j", "j", [Entry("/in", 1, 0)], "out", tmp_path, side=(table,), beyond_shard=beyond_shard)
        asked = runner._properties(job)
        return [math.ceil(asked[f"mapreduce.{task}.memory.mb"] / 1024) for task in ("map", "reduce")]

    assert containers(users=5_000_000, beyond_shard=2**31) == [3, 5]
    assert containers(users=20_000_000, beyond_shard=2**28) == [5, 3]


def test_split_points_cut_evenly_and_hold_no_whole_id():
    rng = random.Random(1)
    ids = [f"U'{rng.randrange(10**9)}" for _ in range(200)]
    points = split_points(ids)
    sizes = [
        sum(low <= id.encode() < high for id in ids)
        for low, high in zip([b"", *points], [*points, b"\xff"], strict=True)
    ]
    assert (len(sizes), max(sizes)) == (REGIONS, 13)
    assert not set(points) & {id.encode() for id in ids}
    assert create_statement("t", [b"U'"]).endswith(r"SPLITS => ['\x55\x27']")


def test_a_task_says_what_its_node_is_and_doctor_what_that_lacks(tmp_path):
    (tmp_path / "own").mkdir()
    task = subprocess.run(
        ["sh", "-c", TASK_SCRIPT],
        cwd=tmp_path,
        env=os.environ | {"STAGE_PYTHON": "false"},
        capture_output=True,
        text=True,
    )
    failure = failure_in([], stage="", job_id="", task_log=task.stderr)
    assert (failure.node.processor, failure.task_error, unfit(failure.node)) == (platform.machine(), "", "")
    assert "has glibc 2.17, and" in unfit(Node(platform.machine(), glibc=(2, 17), avx2=True))
    if platform.machine() == "x86_64":
        assert "lacks AVX2" in unfit(Node("x86_64", glibc=(2, 36), avx2=False))


def test_a_busy_task_reports_its_status():
    waiting = "from alsobought_mr.records.streaming import main; main(lambda task, records: records)"
    with subprocess.Popen(
        [sys.executable, "-c", waiting, "map"],
        env=os.environ | {"mapreduce_task_timeout": "100"},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as task:
        assert task.stderr.readline() == b"reporter:status:working\n"
        task.communicate()
    assert task.returncode == 0


@pytest.mark.parametrize(("chosen", "in_clear"), [([], False), (["hive.tls=false"], True)])
def test_a_password_for_hive_travels_in_clear_only_on_request(described, chosen, in_clear):
    pytest.importorskip("pyhive")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:

        def overhear():
            with listener.accept()[0] as connection:
                connection.shutdown(socket.SHUT_WR)
                return connection.makefile("rb").read()

        listener.settimeout(60)
        heard = pool.submit(overhear)
        address = "hive.host=127.0.0.1", f"hive.port={listener.getsockname()[1]}"
        settings = described(
            f"fs.defaultFS=hdfs://lake {TWO_MASTERS}",
            *address,
            "hive.auth=LDAP",
            "hive.password=sesame",
            *chosen,
        )
        with pytest.raises(Problem, match=r"hive\.tls"), session(settings):
            pass
        assert (b"sesame" in heard.result()) == in_clear


def test_a_kill_returns_only_when_the_job_has_ended(described, monkeypatch):
    yarn = Yarn(Site(described(f"fs.defaultFS=hdfs://lake {TWO_MASTERS}")))
    states = ["RUNNING"] * 3 + ["KILLED"]
    monkeypatch.setattr(yarn, "ask", lambda *_, **__: {"state": states.pop(0) if states else "KILLED"})
    yarn.kill("job_1_0001")
    assert not states
