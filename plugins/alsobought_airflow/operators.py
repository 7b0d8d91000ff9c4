"""Operators that start a run, do one of its steps, and discard its scratch files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from airflow.sdk import BaseOperator, BaseOperatorLink, Context, SkipMixin
from airflow.sdk.exceptions import AirflowException, AirflowSkipException

from alsobought.core.errors import Problem, Refusal
from alsobought.generations.generation import StageResult
from alsobought.ingest import arrival
from alsobought.pipeline import tidy
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import INTAKE, Step
from alsobought.settings import Settings
from alsobought.tools import demo
from alsobought_airflow.context import day_of, explained, hive_connection, is_backfill, settings_of

START = "start"


class StartOperator(BaseOperator):
    """Chooses the logs to take in and makes the run's scratch folder. Its XCom is the run's id."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"task_id": START, "doc_md": self.__doc__, **options})

    def execute(self, context: Context) -> str:
        with explained():
            settings, params = settings_of(context), context["params"]
            demo.keep_apart(settings)
            day, logs = day_of(context, settings), []
            if not settings.sql.source_conn_id:
                logs = arrival.logs_to_take(settings, day, wait=params.get("wait", True))
            tidy.sweep(settings)
            run = Run.start(settings, logs, day, params.get("force", False), detached=True)
        self.log.info("Run %s is for %s, with %d logs.", run.id, day, len(logs))
        return run.id


def run_of(context: Context) -> Run:
    return Run(settings_of(context), context["ti"].xcom_pull(task_ids=START))


class YarnJobLink(BaseOperatorLink):
    name = "YARN job"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "job_url", None) or ""


class StepOperator(BaseOperator, SkipMixin):
    """One step of the pipeline. Its XCom holds its seconds, its counters and, on Hadoop, its job's id."""

    operator_extra_links = (YarnJobLink(),)

    def __init__(self, *, step: Step, after: Sequence[Step], **options: Any) -> None:
        # A step follows one that was skipped, but the first must follow a start that succeeded.
        rule = "none_failed" if after else "all_success"
        super().__init__(**{"task_id": step.name, "doc_md": step.summary, "trigger_rule": rule, **options})
        self.step, self.after = step, after
        self.job_url: str | None = None
        self._run: Run | None = None

    def execute(self, context: Context) -> None:
        with explained():
            if not self.step.applies(settings_of(context)):
                raise AirflowSkipException("This step does not apply to the run's settings.")
            run = self._run = run_of(context)
            # Clearing one task also clears `start`, whose new run lacks what the earlier tasks made.
            for step in self.after:
                if step.applies(run.settings) and step.name not in run.state.stages:
                    self._do(step, run, context)
            result = self._do(self.step, run, context)
        self.job_url = result.url
        context["ti"].xcom_push("return_value", result.model_dump(exclude_none=True))
        self.skip(context["ti"], list(self._idle_followers(run.settings)))

    def _idle_followers(self, settings: Settings) -> Iterator["StepOperator"]:
        """The steps straight after this one that do not apply. Skipping them from here spares a process each."""
        for task in self.downstream_list:
            if isinstance(task, StepOperator) and not task.step.applies(settings):
                yield task
                yield from task._idle_followers(settings)

    def _do(self, step: Step, run: Run, context: Context) -> StageResult:
        if step not in INTAKE and is_backfill(context) and not run.ledger.parts(run.day, run.day):
            raise AirflowSkipException(f"The logs have no events on {run.day}.")
        if step is INTAKE[0] and run.settings.sql.source_conn_id:
            from alsobought_airflow.sql import source

            with source.extracted(run):
                return step(run)
        with hive_connection(run.settings):
            return step(run)

    def on_kill(self) -> None:
        if self._run:
            with suppress(Problem):  # the next attempt cancels the job too
                self._run.cancel()
            raise AirflowException("The task was told to stop.")


class DiscardOperator(BaseOperator):
    """Stops any job and removes the run's scratch files, whether or not the run failed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"task_id": "discard", "doc_md": self.__doc__, **options})

    def execute(self, context: Context) -> None:
        with explained(), suppress(Refusal):  # they are gone already
            run_of(context).discard()
