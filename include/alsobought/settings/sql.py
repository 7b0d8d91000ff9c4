"""Settings for reading events from a database and writing results to one."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from alsobought.settings.section import Section


class Sql(Section):
    source_conn_id: str = ""
    """The Airflow connection of a SQL database or of Hive, to read events from in place of `airflow.logs`."""
    source_table: str = ""
    """The table or view of events, as `name` or `schema.name`. The `input` settings apply to its columns."""
    day_column: str = ""
    """The column that selects a day's rows: a date, a time, an epoch number or a partition such as `dt`."""
    late_days: int = Field(2, ge=0)
    """Earlier days that each run reads again, so that late rows reach the next model."""
    target_conn_id: str = ""
    """The Airflow connection of a SQL database to write results to."""
    target_url: SecretStr = SecretStr("")
    """That database's SQLAlchemy URL, which commands need. Best given as `ALSOBOUGHT_SQL_TARGET_URL`."""
    targets: dict[str, str] = Field(default_factory=dict)
    """The SQL table for each table or placement to export, as in `sql.targets.recommendations=shop.recommendations`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        missing = [
            name for name in ("source_conn_id", "source_table", "day_column") if not getattr(self, name)
        ]
        if 0 < len(missing) < 3:
            raise ValueError(f"set sql.{' and sql.'.join(missing)} as well")
        if self.target_conn_id and not self.targets:
            raise ValueError("set sql.targets as well")
        if self.targets and not (self.target_conn_id or self.target_url):
            raise ValueError("set sql.target_conn_id or sql.target_url as well")
        if len(set(self.targets.values())) < len(self.targets):
            raise ValueError("give each of sql.targets a table of its own")
        return self
