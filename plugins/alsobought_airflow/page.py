"""The page in Airflow's UI. It shows what people bought, so it is for those who may read the DAG's XComs."""

from typing import Annotated, Any, Literal

import sqlalchemy as sa
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, Query
from fastapi.responses import HTMLResponse

from alsobought.core.errors import Problem
from alsobought_airflow.context import DAG_ID, configured

app = FastAPI(
    openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM, DAG_ID))]
)


@app.get("/")
def overview(
    kind: Literal["item", "user"] = "item", q: Annotated[str, Query(max_length=1000)] = ""
) -> HTMLResponse:
    from alsobought.overview import render  # This slow import must not block Airflow's event loop.

    try:
        html = render.page(configured(), kind, q.strip(), _last_run())
    except Problem as problem:
        html = render.problem(str(problem))
    return HTMLResponse(html, headers={"Cache-Control": "no-store"})


def _last_run() -> Any:
    runs = sa.select(DagRun.dag_id, DagRun.run_id, DagRun.state).where(DagRun.dag_id == DAG_ID)
    with create_session() as session:
        return session.execute(runs.order_by(DagRun.run_after.desc()).limit(1)).first()
