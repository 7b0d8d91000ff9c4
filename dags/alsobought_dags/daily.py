"""
### Customers also bought

Each night this DAG waits for the day's logs, builds the model from the window that ends with that
day, and makes it live. A run that fails leaves the earlier results live, and an older day never
replaces a newer one.

- **Trigger** it to build one day, or **backfill** a range. Days without logs are skipped in a backfill.
- Each task's **XCom** holds its counters. On Hadoop, a task's *Details* link to its YARN job.
- Steps that the settings do not call for, such as those of the user-based model, are **skipped**.
- After a failure, read the last lines of the task's log, mend the cause and **clear** the task.
- **Also bought** in the menu shows the live results and their quality.
"""

from typing import Any

from airflow.sdk import DAG, TaskGroup

from alsobought.ingest.finding import HDFS, name_of
from alsobought.pipeline.steps import STEPS
from alsobought_airflow import options
from alsobought_airflow.context import DAG_ID, configured
from alsobought_airflow.operators import DiscardOperator, StartOperator, StepOperator
from alsobought_airflow.sensors import DaySensor

settings = configured()

with DAG(
    DAG_ID,
    description="Recommendations from yesterday's click, cart and buy logs",
    doc_md=__doc__,
    schedule=options.nightly(settings),
    catchup=False,
    params=options.trigger_form(settings),
    default_args=options.task_defaults(settings),
    tags={"recommendations"},
) as dag:
    start, discard = StartOperator(), DiscardOperator()
    waiting: dict[str, Any] = {"task_id": "wait-for-logs", "hours": settings.airflow.wait_hours}
    if settings.airflow.logs.startswith(HDFS) and not settings.sql.source_conn_id:
        from alsobought_airflow.hdfs_sensor import HdfsDaySensor

        folder = name_of(settings.airflow.logs).removeprefix(HDFS)
        HdfsDaySensor(filepath=folder, webhdfs_conn_id=settings.airflow.hdfs_conn_id, **waiting) >> start
    else:
        DaySensor(**waiting) >> start
    groups = {
        name: TaskGroup(name, prefix_group_id=False) for name in dict.fromkeys(step.group for step in STEPS)
    }
    tasks = {
        step: StepOperator(step=step, task_group=groups[step.group], max_active_tis_per_dag=1)
        for step in STEPS
    }
    for step, task in tasks.items():
        # An edge is drawn only where no longer path already implies it.
        implied = set().union(*(each.ancestors for each in step.needs))
        task.set_upstream([tasks[each] for each in step.needs if each not in implied] or start)
    discard.set_upstream([task for task in tasks.values() if not task.downstream_task_ids])
    discard.as_teardown(setups=start)
