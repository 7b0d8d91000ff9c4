"""How the DAG's latest runs went, from Airflow's database."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from airflow.models import DagRun
from airflow.utils.session import create_session

from alsobought_airflow.context import DAG_ID

RECENT = dt.timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class Runs:
    dag_id: str
    last: Any
    """The `run_id` and `state` of the run that ended last, whichever day it was for and whenever it was due."""
    other_failures: int
    """How many other runs failed lately. One day of a backfill may fail while the next succeeds."""
    under_way: int


def latest_runs() -> Runs:
    runs = sa.select(DagRun.run_id, DagRun.state).where(DagRun.dag_id == DAG_ID)
    ended = runs.where(DagRun.state.in_(["success", "failed"]), DagRun.end_date.is_not(None))
    failed = ended.where(DagRun.state == "failed", DagRun.end_date > dt.datetime.now(dt.UTC) - RECENT)
    with create_session() as session:
        last = session.execute(ended.order_by(DagRun.end_date.desc()).limit(1)).first()
        return Runs(
            dag_id=DAG_ID,
            last=last,
            other_failures=sum(run != last for run in session.execute(failed)),
            under_way=len(session.execute(runs.where(DagRun.state.in_(["queued", "running"]))).all()),
        )
