"""What the runner asks of YARN over HTTP: its capacity, a kill, and a failed task's error."""

import re
from contextlib import suppress
from typing import Any

import requests

from alsobought.backends.hadoop.site import TIMEOUT, Site
from alsobought.core.errors import Problem, Refusal

ERROR_LINES = 40


class Yarn:
    def __init__(self, site: Site) -> None:
        if not site.resourcemanager:
            raise Refusal("Set hadoop.resourcemanager to YARN's web address, such as http://HOST:8088.")
        self.site, self.session = site, site.session()

    def _call(self, method: str, url: str, **options: Any) -> requests.Response:
        response = self.session.request(method, url, timeout=TIMEOUT, **options)
        response.raise_for_status()
        return response

    def ask(self, path: str) -> Any:
        try:
            return self._call("GET", f"{self.site.resourcemanager}/ws/v1/cluster/{path}").json()
        except requests.RequestException as error:
            raise Problem(
                f"YARN at {self.site.resourcemanager} does not answer ({type(error).__name__}). {self.site.remedy}"
            ) from error

    def metrics(self) -> dict[str, int]:
        return self.ask("metrics")["clusterMetrics"]

    def url(self, job: str) -> str:
        return f"{self.site.resourcemanager}/cluster/app/{_application(job)}"

    def kill(self, job: str) -> None:
        state = f"{self.site.resourcemanager}/ws/v1/cluster/apps/{_application(job)}/state"
        try:
            self._call("PUT", state, json={"state": "KILLED"})
        except requests.RequestException as error:
            if error.response is None or error.response.status_code != 404:
                raise Problem(f"Could not kill {job}: {error}. Run `mapred job -kill {job}`.") from error

    def task_error(self, job: str, attempt: str) -> str:
        """The end of an attempt's stderr, which is the only place that a Python traceback reaches."""
        task = "task" + attempt.removeprefix("attempt").rpartition("_")[0]
        master = f"{self.site.resourcemanager}/proxy/{_application(job)}/ws/v1/mapreduce"
        with suppress(requests.RequestException, KeyError):
            found = self._call("GET", f"{master}/jobs/{job}/tasks/{task}/attempts/{attempt}").json()[
                "taskAttempt"
            ]
            scheme = self.site.resourcemanager.partition(":")[0]
            logs = f"{scheme}://{found['nodeHttpAddress']}/ws/v1/node/containerlogs/{found['assignedContainerId']}"
            text = self._call("GET", f"{logs}/stderr", params={"size": -20_000}).text
            body = text.rpartition("LogContents:")[2].partition("End of LogType")[0]
            body = re.sub(r'File ".*/container_\w+/\w+/', 'File "', body[max(0, body.find("Traceback")) :])
            lines = [
                line for line in body.splitlines() if line.strip(" ^~") and not line.startswith("log4j:")
            ]
            return "\n".join(lines[-ERROR_LINES:])
        return ""


def _application(job: str) -> str:
    return "application" + job.removeprefix("job")
