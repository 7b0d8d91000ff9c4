"""The Airflow of one home: an API server with the UI, a scheduler and a DAG processor."""

import datetime as dt
import json
import logging
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
import requests

from alsobought.cluster.processes import stop
from alsobought.core.documents import Document
from alsobought.core.errors import Problem, Refusal
from alsobought.core.home import Home, Lock
from alsobought.settings import Settings
from alsobought.tools.airflow.environment import PYTHON, SettingsOptions, environment

log = logging.getLogger(__name__)

USER = "admin"
START_SECONDS = 300
STOP_SECONDS = 20
SERVICES = {  # They stop in this order.
    "scheduler": ["scheduler", "--skip-serve-logs"],  # Its log server would listen on every interface.
    "dag-processor": ["dag-processor"],
    "api-server": ["api-server"],
}


class Running(Document):
    pids: dict[str, int] = {}


class LocalAirflow:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.home = settings, Home(settings.home)
        self.folder = self.home.airflow
        self.passwords, self.record = self.folder / "passwords.json", self.folder / "running.json"
        self.host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.airflow.host, settings.airflow.host)
        self.url = f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{settings.airflow.port}"

    @property
    def password(self) -> str:
        return json.loads(self.passwords.read_text())[USER]

    def running(self) -> dict[str, psutil.Process]:
        """Return the services that run. Each must have its log open, since another program may reuse its pid."""
        found = {}
        for name, pid in Running.read_or_new(self.record).pids.items():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if str(self.folder / f"{name}.log") in (file.path for file in process.open_files()):
                    found[name] = process
        return found

    def up(self, options: SettingsOptions) -> None:
        """Return once the UI answers and the DAG is loaded. An Airflow that is running is started afresh."""
        with self.home.locked(Lock.AIRFLOW):
            if self._stop():
                log.info("Airflow was running, and restarts with these settings")
            self._check_port()
            self.folder.mkdir(mode=0o700, exist_ok=True)
            if not self.passwords.exists():
                self.passwords.touch(mode=0o600)
                self.passwords.write_text(json.dumps({USER: secrets.token_urlsafe(16)}))
            variables = self._environment(options)
            try:
                log.info("Preparing Airflow's database")
                if self._start("database", ["db", "migrate"], variables).wait():
                    raise self._failure("database", "could not be prepared")
                log.info("Starting Airflow")
                self._start_services(variables)
            except BaseException:
                self._stop()
                raise

    def down(self) -> bool:
        """Stop Airflow, and tell whether it was running."""
        if not self.record.exists():
            return False
        with self.home.locked(Lock.AIRFLOW):
            return self._stop()

    def watch(self) -> None:
        """Stay until a service ends or this process is told to, and then stop the rest."""
        services = self.running()
        try:
            while not (ended := SERVICES.keys() - self.running().keys()):
                time.sleep(2)
        except KeyboardInterrupt:
            self.down()
            return
        with self.home.locked(Lock.AIRFLOW):
            # After `down` there is no record, and after another `up` there are other processes.
            if self.record.exists() and self.running().items() <= services.items():
                self._stop()
                raise self._failure(ended.pop(), "stopped")

    def _environment(self, options: SettingsOptions) -> dict[str, str]:
        outer = {"AIRFLOW__API__BASE_URL": self.url, **os.environ}
        direct = [outer.get("no_proxy") or outer.get("NO_PROXY"), self.host]
        return environment(self.settings, options, self.folder, outer) | {
            "AIRFLOW__API__HOST": self.settings.airflow.host,
            "AIRFLOW__API__PORT": str(self.settings.airflow.port),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.passwords),
            "no_proxy": ",".join(filter(None, direct)),
        }

    def _check_port(self) -> None:
        host, port = self.settings.airflow.host, self.settings.airflow.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            raise Refusal(
                f"Airflow cannot listen on port {port} of {host}: {os.strerror(error.errno or 0)}. Stop the "
                f"program that has it, or choose another with `--set airflow.port={port + 1}`."
            ) from None

    def _start(self, name: str, words: list[str], variables: dict[str, str]) -> subprocess.Popen:
        pids = {other: process.pid for other, process in self.running().items()}
        with (self.folder / f"{name}.log").open("w") as output:
            process = subprocess.Popen(
                [*PYTHON, "-m", "airflow", *words],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        Running(pids={**pids, name: process.pid}).write(self.record)
        return process

    def _stop(self) -> bool:
        """The scheduler's tasks go first, while the API server can still record that they need another try."""
        running = self.running()
        for name in ("database", *SERVICES):
            if process := running.get(name):
                with suppress(psutil.NoSuchProcess):
                    stop([process, *process.children(recursive=True)], STOP_SECONDS)
        self.record.unlink(missing_ok=True)
        return bool(running)

    def token(self) -> str:
        """Sign in to Airflow's REST API."""
        return self._ask("POST", "/auth/token", json={"username": USER, "password": self.password})[
            "access_token"
        ]

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # A proxy must not see the password.
            answer = session.request(method, self.url + path, timeout=60, **options)
        answer.raise_for_status()
        return answer.json()

    def _start_services(self, variables: dict[str, str]) -> None:
        """The scheduler is last, since a task that cannot reach the API server loses one of its tries."""
        began = time.time()
        for name in ("api-server", "dag-processor"):
            self._start(name, SERVICES[name], variables)
        get = partial(
            self._ask, "GET", headers={"Authorization": f"Bearer {self._wait_for('api-server', self.token)}"}
        )

        def loaded() -> bool:
            for error in get("/api/v2/importErrors")["import_errors"]:
                if _seconds(error["timestamp"]) >= began:
                    raise Refusal(
                        f"The DAG cannot be loaded. {error['stack_trace'].strip().splitlines()[-1]}"
                    )
            dag = get("/api/v2/dags/alsobought")
            return not dag["is_stale"] and _seconds(dag["last_parsed_time"]) >= began

        def scheduling() -> bool:
            scheduler = get("/api/v2/monitor/health")["scheduler"]
            return _seconds(scheduler["latest_scheduler_heartbeat"]) >= began

        self._wait_for("dag-processor", loaded)
        self._start("scheduler", SERVICES["scheduler"], variables)
        self._wait_for("scheduler", scheduling)

    def _wait_for(self, service: str, ready: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if service not in self.running():
                raise self._failure(service, "stopped")
            with suppress(requests.RequestException):
                if answer := ready():
                    return answer
            time.sleep(1)
        raise self._failure(service, f"was not ready after {START_SECONDS} s")

    def _failure(self, name: str, what: str) -> Problem:
        file = self.folder / f"{name}.log"
        last = "\n".join(file.read_text(errors="replace").strip().splitlines()[-3:])
        return Problem(f"Airflow's {name} {what}. Its log, {file}, ends:\n{last}")


def _seconds(moment: str | None) -> float:
    return dt.datetime.fromisoformat(moment).timestamp() if moment else 0
