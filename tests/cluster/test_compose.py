"""docker-compose.yaml as Compose itself reads it, and its services as processes. No container is started."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import pytest
from airflows import Airflow, eventually, lasting_yesterday
from serving_kit import free_port, ids
from shops import clicks
from typer.testing import CliRunner

from alsobought.cli import app
from alsobought.settings import load

COMPOSE = shutil.which("docker-compose")
FILE = Path(__file__).parents[2] / "docker-compose.yaml"
GIVEN = {"SHOP_LOGS": "/srv/logs", "POSTGRES_PASSWORD": "p@ss/word#1", "ALSOBOUGHT_API_TOKEN": "t0ken"}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not COMPOSE, reason="docker-compose is not on the PATH")]


def config(variables):
    command = [COMPOSE, "--file", FILE, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = config(GIVEN)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", GIVEN)
def test_no_secret_has_a_default(missing):
    done = config({name: value for name, value in GIVEN.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_only_airflow_and_the_api_are_published_and_only_on_loopback(services, tmp_path):
    defaults = load(tmp_path)
    published = {
        (port["host_ip"], port["target"]) for each in services.values() for port in each.get("ports", [])
    }
    assert published == {("127.0.0.1", defaults.airflow.port), ("127.0.0.1", defaults.api.port)}


def test_the_services_share_one_loopback_and_have_health_checks(services):
    for name in services.keys() - {"network"}:
        assert services[name]["network_mode"] == "service:network"
        assert services[name]["healthcheck"]["test"]


def test_airflow_has_the_password_of_postgresql(services):
    environment = services["airflow"]["environment"]
    assert environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith("postgresql")
    assert (
        environment["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "p@ss/word#1"
    )


@pytest.mark.parametrize("name", ["cluster", "airflow", "api"])
def test_the_commands_and_settings_exist(services, name, tmp_path, monkeypatch):
    program, *words = services[name]["command"]
    assert program == "alsobought"
    assert CliRunner().invoke(app, [*words, "--help"]).exit_code == 0
    for variable, value in services[name]["environment"].items():
        monkeypatch.setenv(variable, value)
    assert load(tmp_path).backend == "hadoop"


@contextmanager
def running(service, variables, stop_signal=signal.SIGTERM, **options):
    """Run a service's command until its health check passes, and in the end stop it as Compose does."""
    with subprocess.Popen(service["command"], env=variables, **options) as process:
        try:
            eventually(lambda: process.poll() is not None or is_healthy(service, variables), 600, pause=5)
            assert process.poll() is None
            yield
        finally:
            process.send_signal(stop_signal)
            process.wait(120)


def is_healthy(service, variables):
    form, check = service["healthcheck"]["test"]
    assert form == "CMD-SHELL"
    return subprocess.run(["sh", "-c", check], env=variables, capture_output=True).returncode == 0


@pytest.mark.cluster
def test_the_services_take_a_days_log_to_the_api(services, shop, on_hadoop):
    """Folders and free ports stand in for the volumes and the network, and the tests' cluster for `cluster`."""
    day, ports = lasting_yesterday(), {name: free_port() for name in ("airflow", "api", "postgres")}
    logs = shop.log(clicks("u1:A,B; u2:A,B; u3:A,B", day), f"dt={day}/log.csv").parents[1]
    shop.log([], f"dt={day}/_SUCCESS")
    text = (
        json.dumps(services)
        .replace("/home/alsobought/.alsobought", str(shop.home))
        .replace('"/logs"', f'"{logs}"')
    )
    services = json.loads(
        text.replace(":8080/", f":{ports['airflow']}/").replace(":8000/", f":{ports['api']}/")
    )
    settings = [
        *on_hadoop[1:],
        f"airflow.port={ports['airflow']}",
        f"api.port={ports['api']}",
        "api.workers=1",
    ]
    settings += ["model.preset=classic", "airflow.grace_minutes=0", "phoenix.enabled=false"]
    initdb = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb")))
    outer = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(initdb.parent), os.environ["PATH"]]),
        "PGPORT": str(ports["postgres"]),
        "no_proxy": "127.0.0.1",
        **{
            f"ALSOBOUGHT_{key.replace('.', '_').upper()}": value
            for key, value in (s.split("=") for s in settings)
        },
    }

    with ExitStack() as stack:
        order = TopologicalSorter({name: each.get("depends_on", {}) for name, each in services.items()})
        for name in order.static_order():
            service, variables = services[name], outer | services[name].get("environment", {})
            if name == "cluster":
                assert is_healthy(service, variables)
            elif name == "postgres":
                stack.enter_context(as_the_image_of_postgres(service, variables))
            elif name != "network":
                stack.enter_context(running(service, variables))
        airflow = Airflow(load(shop.home, None, settings))
        # The health check passes before the DAG is loaded, and the scheduler starts after that.
        eventually(lambda: airflow.get("/api/v2/monitor/health")["scheduler"]["latest_scheduler_heartbeat"])
        [run] = eventually(lambda: airflow.runs("scheduled"))
        assert airflow.outcome(run, 1200) == "success", airflow.states(run)
        with httpx.Client(base_url=f"http://127.0.0.1:{ports['api']}", trust_env=False, timeout=60) as api:
            assert api.get("/api/recommend/A").status_code == 401
            api.headers["Authorization"] = f"Bearer {GIVEN['ALSOBOUGHT_API_TOKEN']}"
            assert ids(api.get("/api/recommend/A").json(), "cf") == ["B"]
    assert not list(shop.home.glob("airflow/*.db")), "Airflow's database is PostgreSQL"


@contextmanager
def as_the_image_of_postgres(service, variables):
    """The image's entry point makes the user and a database of that name from the variables. It is not root."""
    user, name = "nobody" if os.geteuid() == 0 else None, variables["POSTGRES_USER"]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(variables["POSTGRES_PASSWORD"])
        variables = variables | {"PGDATA": f"{folder}/data"}
        options = {"cwd": folder, "user": user}
        initdb = [
            "initdb",
            f"--username={name}",
            "--pwfile=password",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
        ]
        subprocess.run([*initdb, variables["POSTGRES_INITDB_ARGS"]], env=variables, check=True, **options)
        server = service | {"command": [*service["command"], "-k", folder]}
        # This is the image's stop signal. After SIGTERM, the server would wait for every client to leave.
        with running(server, variables, stop_signal=signal.SIGINT, **options):
            subprocess.run(["createdb", "-h", folder, "-U", name, name], env=variables, check=True)
            yield
