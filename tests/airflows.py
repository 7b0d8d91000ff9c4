"""A real Airflow for tests, started by `alsobought up` and driven through its REST API."""

import os
import time
from contextlib import contextmanager

import httpx
from serving_kit import free_port

from alsobought.core import days
from alsobought.tools.airflow.local import LocalAirflow

DAG = "/api/v2/dags/alsobought"


def eventually(look, seconds=240, pause=1):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return found


def lasting_yesterday():
    """The day of the scheduled run of an Airflow that starts now. In a day's last minutes, wait for the next."""
    left = 86_400 - time.time() % 86_400
    if left < 240:
        time.sleep(left + 1)
    return days.yesterday("UTC")


@contextmanager
def started(shop, *overrides, **variables):
    overrides = [f"airflow.port={free_port()}", *overrides]
    words = [word for setting in overrides for word in ("--set", setting)]
    quick = {"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3"}
    try:
        up = shop.cli("up", *words, env=os.environ | quick | variables)
        assert up.returncode == 0, up.stderr
        yield Airflow(shop.settings(*overrides))
    finally:
        shop.cli("down")


class Airflow(LocalAirflow):
    def __init__(self, settings):
        super().__init__(settings)
        headers = {"Authorization": f"Bearer {self.token()}"}
        # By default, httpx would reuse a connection up to the very moment at which Airflow closes it as idle.
        once = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, limits=once)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        answer = self.http.post(path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def show(self, browser, query=""):
        """Open our page in a signed-in browser, and return its text."""
        token = self.http.headers["Authorization"].removeprefix("Bearer ")
        browser.context.add_cookies([{"name": "_token", "value": token, "url": self.url}])
        browser.goto(f"{self.url}/alsobought/{query}")
        return browser.inner_text("body")

    def trigger(self, **params):
        return self.post(f"{DAG}/dagRuns", logical_date=None, conf=params)["dag_run_id"]

    def backfill(self, first, last):
        """The ids of its runs, oldest first."""
        earlier = self.runs("backfill")
        dates = {"from_date": f"{first}T00:00:00Z", "to_date": f"{last}T00:00:00Z"}
        self.post("/api/v2/backfills", dag_id="alsobought", max_active_runs=1, **dates)
        return [run for run in self.runs("backfill") if run not in earlier]

    def runs(self, kind):
        return sorted(run["dag_run_id"] for run in self.get(f"{DAG}/dagRuns", run_type=kind)["dag_runs"])

    def outcome(self, run, seconds=600):
        def ended():
            state = self.get(f"{DAG}/dagRuns/{run}")["state"]
            return state in ("success", "failed") and state

        return eventually(ended, seconds)

    def tasks(self, run):
        found = self.get(f"{DAG}/dagRuns/{run}/taskInstances")["task_instances"]
        return {task["task_id"]: task for task in found}

    def states(self, run):
        return {name: task["state"] for name, task in self.tasks(run).items()}

    def xcom(self, run, task):
        return self.get(f"{DAG}/dagRuns/{run}/taskInstances/{task}/xcomEntries/return_value")["value"]

    def links(self, run, task):
        return self.get(f"{DAG}/dagRuns/{run}/taskInstances/{task}/links")["extra_links"]

    def log(self, run, task, attempt=1):
        lines = self.get(f"{DAG}/dagRuns/{run}/taskInstances/{task}/logs/{attempt}")["content"]
        return "\n".join(line["event"] for line in lines)

    def clear(self, run, task, only_failed=False):
        """As the UI's button does it."""
        self.post(
            f"{DAG}/clearTaskInstances",
            dag_run_id=run,
            task_ids=[task],
            include_downstream=True,
            only_failed=only_failed,
            dry_run=False,
        )
