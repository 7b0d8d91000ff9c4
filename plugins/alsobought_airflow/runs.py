"""How the DAG's latest runs went, from Airflow's database."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from airflow.models import DagModel, DagRun, TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session

from alsobought_airflow.context import DAG_ID, NOTICE

RECENT = dt.timedelta(days=1)
MOST_TASKS = 5


@dataclass(frozen=True, kw_only=True)
class Runs:
    dag_id: str
    last: Any
    """The `run_id` and `state` of the run that ended last, whichever day it was for and whenever it was due."""
    other_failures: int
    """How many other runs failed lately. One day of a backfill may fail while the next succeeds."""
    under_way: int
    is_paused: bool
    failures: list[Any]
    """The `run_id`, `task_id` and `notice`, if it left one, of each task that failed in the last run."""
    waiting: list[Any]
    """The same of the tasks that wait for logs, or to be tried again."""


def latest_runs() -> Runs:
    runs = sa.select(DagRun.run_id, DagRun.state).where(DagRun.dag_id == DAG_ID)
    ended = runs.where(DagRun.state.in_(["success", "failed"]), DagRun.end_date.is_not(None))
    failed = ended.where(DagRun.state == "failed", DagRun.end_date > dt.datetime.now(dt.UTC) - RECENT)
    task = TaskInstance
    its_notice = sa.and_(
        XComModel.dag_id == task.dag_id,
        XComModel.run_id == task.run_id,
        XComModel.task_id == task.task_id,
        XComModel.key == NOTICE,
    )
    tasks = (
        sa.select(task.run_id, task.task_id, XComModel.value.label("notice"))
        .outerjoin(XComModel, its_notice)
        .where(task.dag_id == DAG_ID)
        .order_by(task.start_date)
        .limit(MOST_TASKS)
    )
    with create_session() as session:
        last = session.execute(ended.order_by(DagRun.end_date.desc()).limit(1)).first()
        return Runs(
            dag_id=DAG_ID,
            last=last,
            other_failures=sum(run != last for run in session.execute(failed)),
            under_way=len(session.execute(runs.where(DagRun.state.in_(["queued", "running"]))).all()),
            is_paused=bool(session.scalar(sa.select(DagModel.is_paused).where(DagModel.dag_id == DAG_ID))),
            failures=list(
                session.execute(tasks.where(task.state == "failed", task.run_id == (last and last.run_id)))
            ),
            waiting=list(session.execute(tasks.where(task.state.in_(["up_for_reschedule", "up_for_retry"])))),
        )
