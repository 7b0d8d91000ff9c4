"""The page in Airflow's UI. It is for those who may read the DAG's XComs, and shows users only to its editors."""

from typing import Annotated

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

from alsobought.core.errors import Problem, Refusal
from alsobought.overview.question import Question
from alsobought.settings import Settings
from alsobought_airflow.context import DAG_ID, configured
from alsobought_airflow.runs import latest_runs

app = FastAPI(
    openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM, DAG_ID))]
)
app.state.settings = None


def may_edit(request: Request, user: GetUserDep) -> bool:
    """Airflow's Viewer role may read all there is, so no right to read can guard what people bought."""
    try:
        requires_access_dag("PUT", None, DAG_ID)(request, user)
    except HTTPException:
        return False
    return True


@app.get("/")
def overview(
    question: Annotated[Question, Query()], is_editor: Annotated[bool, Depends(may_edit)]
) -> HTMLResponse:
    from alsobought.overview import render  # This slow import must not block Airflow's event loop.

    try:
        settings, warnings = _last_good_settings()
        html = render.page(
            settings, question, may_show_users=is_editor, runs=latest_runs(), warnings=warnings
        )
    except Problem as problem:
        html = render.problem(str(problem))
    return HTMLResponse(html, headers={"Cache-Control": "no-store"})


@app.exception_handler(RequestValidationError)
def wrong_address(_: Request, error: RequestValidationError) -> HTMLResponse:
    from alsobought.overview import render

    first = error.errors()[0]
    return HTMLResponse(render.problem(f"{first['loc'][1]}: {first['msg']}. Go back, and change it."), 422)


@app.exception_handler(HTTPException)
def refused(_: Request, error: HTTPException) -> HTMLResponse:
    """Airflow also answers 403 to a token that it no longer knows."""
    from alsobought.overview import render

    if error.status_code == 401 or "token" in error.detail.lower():
        return HTMLResponse(render.signed_out(), error.status_code)
    remedy = f"The page is for those who may read the XComs of the DAG {DAG_ID}. Ask Airflow's administrator."
    return HTMLResponse(render.problem(f"{error.detail}. {remedy}"), error.status_code)


def _last_good_settings() -> tuple[Settings, list[str]]:
    """The API serves on with its last good rules when the settings file has a mistake, and so does the page."""
    from alsobought.serving.reloading import newest_readable

    try:
        app.state.settings = configured()
    except Refusal as refusal:
        if not app.state.settings:
            raise
        return newest_readable(app.state.settings)[0], [
            f"{refusal} The rules as last read stay in use, and runs will fail."
        ]
    return app.state.settings, []
