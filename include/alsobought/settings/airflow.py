"""Settings for the daily DAG, and for the Airflow that `alsobought up` starts."""

from typing import Any

from pydantic import Field

from alsobought.settings.section import Section


class Airflow(Section):
    logs: str = ""
    """The folder in which logs arrive, local or `hdfs://`; `logs` in the home by default."""
    marker: str = ""
    """A file, such as `_SUCCESS`, without which the logs in a folder are not complete."""
    settle_seconds: float = Field(60, ge=0)
    """The DAG waits until a log has not changed for this long, unless it has a newer marker."""
    grace_minutes: float = Field(60, ge=0)
    """The DAG waits this long after midnight for more logs, unless the day's own folder has a marker."""
    wait_hours: float = Field(12, ge=0)
    """How long a run waits for its day's logs before it fails."""
    retries: int = Field(2, ge=0)
    """How often a failed task is retried. Bad data and bad settings are not retried."""
    retry_seconds: float = Field(120, ge=0)
    """The pause before each retry."""
    notifier: str = ""
    """The Airflow notifier for failures, such as `airflow.providers.smtp.notifications.smtp.SmtpNotifier`."""
    notifier_arguments: dict[str, Any] = Field(default_factory=dict)
    """The notifier's arguments, as in `airflow.notifier_arguments.to=ops@example.com`."""
    hdfs_conn_id: str = ""
    """A `webhdfs` connection through which the DAG reaches HDFS, in place of `hadoop.webhdfs` and `hadoop.user`."""
    hive_conn_id: str = ""
    """A `hiveserver2` connection through which the DAG loads Hive."""
    host: str = "127.0.0.1"
    """The address on which `alsobought up` serves Airflow's UI."""
    port: int = Field(8080, ge=1, le=65_535)
    """The port of Airflow's UI."""
