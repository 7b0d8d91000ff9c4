"""Operators that start a run, do one of its steps, and discard its scratch files."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow.sdk import BaseOperator, BaseOperatorLink, Context, SkipMixin
from airflow.sdk.exceptions import AirflowException, AirflowSkipException
from airflow.sdk.execution_time.xcom import XCom

from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.generations.manifest import StepReport
from alsobought.ingest import arrival
from alsobought.pipeline.publishing import write_back
from alsobought.pipeline.retention import sweep
from alsobought.pipeline.run import Run, RunGone, Step
from alsobought.pipeline.steps import INTAKE, STEPS
from alsobought.settings import Settings
from alsobought.tools import demo
from alsobought_airflow.context import (
    connected,
    explained,
    is_backfill,
    requested_day,
    settings_of,
    with_target_url,
)

log = logging.getLogger(__name__)

START, DISCARD = "start", "discard"
ENDED = ("success", "skipped", "failed", "upstream_failed")


class StartOperator(BaseOperator):
    """This task chooses the logs to take in and makes the run's scratch folder. Its XCom is the run's id."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"task_id": START, "doc_md": self.__doc__, **options})

    def execute(self, context: Context) -> str:
        with explained(context), connected():
            return start_run(context).id


def start_run(context: Context) -> Run:
    settings, params = settings_of(context), context["params"]
    demo.keep_apart(settings)
    day, logs = requested_day(context, settings), []
    if not settings.sql.source_conn_id:
        logs = arrival.logs_to_take(settings, day, wait=params.get("wait", True))
    sweep(settings)
    switches = {name: params.get(name, False) for name in ("force", "replace")}
    run = Run.start(settings, logs=logs, day=day, detached=True, **switches)
    log.info("Run %s is for %s, with %d logs.", run.id, day, len(logs))
    return run


def run_of(context: Context) -> Run:
    return Run(settings_of(context), context["ti"].xcom_pull(task_ids=START))


@contextmanager
def run_for_step(context: Context) -> Iterator[Run]:
    """Yield the run in which a task does its step.

    Clearing only the failed tasks repeats neither `start` nor `discard`, so the steps then stand in for
    both. They start a new run, and discard it when it fails or has no step left. They take turns from
    start to end, so that none discards the run under a task of a parallel branch.
    """
    if task_states(context)[DISCARD] != "success":
        yield run_of(context)
        return
    with Home(settings_of(context).home).locked(Lock.RESTARTING):
        try:
            run = run_of(context)
        except RunGone:
            run = start_run(context)
            replace_xcom(context, task_id=START, value=run.id)
        goes_on = False
        try:
            yield run
            states = task_states(context)
            goes_on = any(states[step.name] not in ENDED for step in undone(run, among=STEPS))
        finally:
            if not goes_on:
                with suppress(Problem):  # The storage is down, and a later run sweeps up.
                    run.discard()


def applies(step: Step, settings: Settings) -> bool:
    """A task can also write back through a connection, which a command does not see."""
    return step.applies(settings) or (step is write_back and bool(settings.sql.target_conn_id))


def undone(run: Run, *, among: Collection[Step]) -> list[Step]:
    """Return, in order, those of these steps that apply to the run and have no result in it."""
    return [step for step in STEPS if step in among and applies(step, run.settings) and not run.result(step)]


def task_states(context: Context) -> dict[str, str | None]:
    ti = context["ti"]
    return ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]


def replace_xcom(context: Context, task_id: str, value: Any) -> None:
    """Give another task the XCom of the work that was done again in its place."""
    ti = context["ti"]
    XCom.delete(XCom.XCOM_RETURN_KEY, dag_id=ti.dag_id, task_id=task_id, run_id=ti.run_id, map_index=-1)
    XCom.set(XCom.XCOM_RETURN_KEY, value, dag_id=ti.dag_id, task_id=task_id, run_id=ti.run_id)


class YarnJobLink(BaseOperatorLink):
    name = "YARN job"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "job_url", None) or ""


class StepOperator(BaseOperator, SkipMixin):
    """This task does one step. Its XCom holds its seconds, its counters and, on Hadoop, its job's id."""

    operator_extra_links = (YarnJobLink(),)

    def __init__(self, *, step: Step, **options: Any) -> None:
        # A step follows one that was skipped, but the first must follow a start that succeeded.
        rule = "none_failed" if step.needs else "all_success"
        super().__init__(**{"task_id": step.name, "doc_md": step.summary, "trigger_rule": rule, **options})
        self.step = step
        self.job_url: str | None = None
        self._run: Run | None = None

    def execute(self, context: Context) -> None:
        with explained(context), connected():
            if not applies(self.step, settings_of(context)):
                raise AirflowSkipException("This step does not apply to the run's settings.")
            with run_for_step(context) as run, run.lock:
                self._run = run
                # A task that was cleared gets a new run, which lacks what the earlier tasks made.
                for step in undone(run, among=self.step.ancestors):
                    replace_xcom(context, task_id=step.name, value=self._do(step, run, context).report())
                result = self._do(self.step, run, context)
        self.job_url = result.url
        context["ti"].xcom_push("return_value", result.report())
        # Skipping from here the steps that do not apply spares a process each.
        idle = [step for step in STEPS if self.step in step.ancestors and not applies(step, run.settings)]
        ready = [step for step in idle if not undone(run, among=step.ancestors)]
        self.skip(context["ti"], [context["dag"].get_task(step.name) for step in ready])

    def _do(self, step: Step, run: Run, context: Context) -> StepReport:
        day = requested_day(context, run.settings)
        if step not in INTAKE and is_backfill(context) and not run.ledger.parts(day, day):
            raise AirflowSkipException(f"The logs have no events on {day}.")
        if step is INTAKE[0] and run.settings.sql.source_conn_id:
            from alsobought_airflow import sql_source

            with sql_source.extracted(run):
                return run.do(step)
        if step is write_back and run.settings.sql.target_conn_id:
            run.settings = with_target_url(run.settings)
        return run.do(step)

    def on_kill(self) -> None:
        if self._run:
            with suppress(Problem):  # If this fails, the next attempt cancels the job.
                self._run.cancel()
            raise AirflowException("The task was told to stop.")


class DiscardOperator(BaseOperator):
    """This task stops any job and removes the run's scratch files, whether or not the run failed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"task_id": DISCARD, "doc_md": self.__doc__, **options})

    def execute(self, context: Context) -> None:
        with explained(context), connected(), suppress(RunGone):
            run_of(context).discard()
