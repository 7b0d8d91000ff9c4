"""The DAG as Airflow parses it. Airflow is imported in another process, since it takes over logging."""

import json
import os
import subprocess
import sys

from alsobought.tools.airflow.environment import SettingsOptions, environment

TASK_IDS = """wait-for-logs start upload clean collect plan people catalogue attribute sample tune
histories popularity similarity borrow recommend audiences activity user-similarity baskets user-recommend
evaluate seal parquet hive hbase publish tidy expire write-back discard"""
EDGES = {
    "upload": ["start"],
    "similarity": ["popularity"],
    "publish": ["hbase", "hive", "parquet"],
    "seal": ["attribute", "evaluate"],
    "discard": ["expire", "start", "write-back"],
}
PARSE = """
import json, sys
import alsobought_airflow.plugin
before_the_fork = sorted({"polars", "numba", "pyarrow"} & set(sys.modules))
from alsobought_dags.daily import dag, settings
dag.validate()
print(json.dumps({
    "before_the_fork": before_the_fork,
    "numba": "numba" in sys.modules,
    "tasks": {task.task_id: [task.retries, bool(task.doc_md)] for task in dag.tasks},
    "upstream": {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks},
    "groups": {task.task_id: task.task_group.group_id for task in dag.tasks},
    "params": {name: dag.params.get_param(name).description for name in dag.params},
    "zone": str(dag.timetable.timezone),
    "token": settings.api.token.get_secret_value(),
}))
"""


def test_the_dag_follows_the_steps_and_the_settings_given_to_up(shop, tmp_path):
    config = tmp_path / "my settings.toml"
    config.write_text("airflow.retries = 5")
    given = SettingsOptions(config, ["input.timezone=Asia/Shanghai", 'api.token=$HOME %s "x"'])
    variables = environment(shop.settings(), given, tmp_path / "airflow", os.environ)
    done = subprocess.run([sys.executable, "-c", PARSE], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["tasks"] == {name: [5, True] for name in TASK_IDS.split()}
    assert {task: found["upstream"][task] for task in EDGES} == EDGES
    assert found["groups"]["similarity"] == "co-occurrence"
    assert {"day", "force", "algorithm"} <= set(found["params"])
    assert all("backfill" in description for description in found["params"].values())
    assert (found["zone"], found["token"]) == ("Asia/Shanghai", '$HOME %s "x"')
    assert (found["before_the_fork"], found["numba"]) == ([], False)
