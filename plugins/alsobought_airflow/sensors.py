"""The sensor that holds a run back until its day is complete."""

import datetime as dt
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowSensorTimeout, AirflowSkipException

from alsobought.core import days
from alsobought.core.errors import Refusal
from alsobought.ingest import arrival
from alsobought.settings import Settings
from alsobought_airflow.context import NOTICE, connected, explained, is_backfill, requested_day, settings_of


class DaySensor(BaseSensorOperator):
    """This task waits for the day's logs without holding a worker, and says what it is waiting for."""

    def __init__(self, *, hours: float, **options: Any) -> None:
        options = {"doc_md": self.__doc__, "mode": "reschedule", "poke_interval": 60, **options}
        super().__init__(timeout=hours * 3600, **options)
        self.waiting_for = ""

    def execute(self, context: Context) -> None:
        with explained(context), connected():
            try:
                super().execute(context)
            except AirflowSensorTimeout:
                raise Refusal(
                    f"The logs were not complete after airflow.wait_hours={self.timeout / 3600:g}: "
                    f"{self.waiting_for}. The live results stay. When the logs are there, clear this task."
                ) from None

    def poke(self, context: Context) -> bool:
        if not context["params"].get("wait", True):
            return True
        settings = settings_of(context)
        day = requested_day(context, settings)
        if day > days.latest(settings.input.timezone):
            raise Refusal(f"{day} is in the future. Trigger the DAG with another Day.")
        found = self.survey(settings, day)
        if found.absent and is_backfill(context):
            raise AirflowSkipException(found.waiting_for)
        by_hand = context["dag_run"].run_type == "manual"
        if found.absent and by_hand and day < days.yesterday(settings.input.timezone):
            raise Refusal(f"{found.waiting_for}. Choose another day, or supply its logs.")
        self.waiting_for = found.waiting_for
        self.log.info("%s", found.waiting_for or f"{day} is complete")
        if found.waiting_for:
            context["ti"].xcom_push(NOTICE, found.waiting_for)
        return not found.waiting_for

    def survey(self, settings: Settings, day: dt.date) -> arrival.Arrival:
        if settings.sql.source_conn_id:
            from alsobought_airflow import sql_source

            return sql_source.survey(settings, day)
        return arrival.survey(settings, day)
