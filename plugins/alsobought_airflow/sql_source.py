"""A table as the source of logs: each day's rows become one Parquet log."""

import datetime as dt
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from alsobought.core import days
from alsobought.core.errors import Refusal
from alsobought.core.home import Lock
from alsobought.ingest import arrival
from alsobought.pipeline.run import Run
from alsobought.publishing.sql import BATCH_ROWS, split, transaction
from alsobought.settings import Settings
from alsobought_airflow.context import sql_engine
from alsobought_mr.named_days import day_in_name

log = logging.getLogger(__name__)

FIRST_DAYS = 365
"""The first run reads back this many days if the model's window has no end."""


class SourceTable:
    def __init__(self, database: sa.Connection, settings: Settings) -> None:
        self.database, self.zone = database, settings.input.timezone
        schema, name = split(settings.sql.source_table)
        self.table = sa.table(name, schema=schema)
        self.column: sa.ColumnClause[Any] = sa.column(settings.sql.day_column)
        self.example = self._any_value(self.column.is_not(None))

    def _any_value(self, condition: Any) -> Any:
        return self.database.scalar(sa.select(self.column).select_from(self.table).where(condition).limit(1))

    def _on(self, day: dt.date) -> Any:
        start, end = (
            sa.bindparam(None, boundary(each, self.example, self.zone), type_=sa.types.NullType())
            for each in (day, day + days.ONE_DAY)
        )
        return sa.and_(self.column >= start, self.column < end)

    def has(self, day: dt.date) -> bool:
        return self.example is not None and self._any_value(self._on(day)) is not None

    def save(self, day: dt.date, file: Path) -> int:
        """Write a day's rows and return their number. Values become text, which is cleaned like any log."""
        query = sa.select(sa.text("*")).select_from(self.table).where(self._on(day))
        count = 0
        with self.database.execute(query, execution_options={"yield_per": BATCH_ROWS}) as result:
            # Hive names a column `table.column`.
            schema = pa.schema((name.rpartition(".")[2], pa.string()) for name in list(result.keys()))
            with pq.ParquetWriter(file, schema) as writer:
                for rows in result.partitions(BATCH_ROWS):
                    columns = [[_text(value) for value in column] for column in zip(*rows, strict=True)]
                    writer.write_table(pa.table(columns, schema=schema))
                    count += len(rows)
        return count


def _text(value: Any) -> str | None:
    """A BINARY column holds text that may be padded with zero bytes, or raw bytes such as a UUID's."""
    if not isinstance(value, bytes | memoryview):
        return None if value is None else str(value)
    with suppress(UnicodeDecodeError):
        if (text := bytes(value).rstrip(b"\0").decode()).isprintable() and text and text == text.strip():
            return text
    return f"0x{value.hex()}"


def boundary(day: dt.date, example: Any, zone: str) -> Any:
    """Return the start of a day in the form of `example`, which is one of the column's values."""
    start = days.start_of(day, zone)
    if isinstance(example, dt.datetime):
        return start if example.tzinfo else start.replace(tzinfo=None)
    if isinstance(example, dt.date):
        return day
    digits = str(example).partition(".")[0]
    like = str if isinstance(example, str) else int
    # Dates go first. As epoch seconds, an hour such as 2024030113 would lie in 2033 or later.
    if found := day_in_name(digits):
        if digits.isdigit() and digits.startswith(f"{found:%Y%m%d}"):
            return like(f"{day:%Y%m%d}".ljust(len(digits), "0"))
        if digits.startswith(found.isoformat()):
            return day.isoformat()
    if digits.isdigit() and len(digits) in (10, 13, 16, 19):  # These are seconds down to nanoseconds.
        return like(int(start.timestamp()) * 10 ** (len(digits) - 10))
    raise Refusal(
        f"sql.day_column holds values such as {example!r}. Choose a column of dates, times, epoch numbers, "
        "or values such as 2024-03-01, 20240301 or 2024030113."
    )


@contextmanager
def events_of(settings: Settings) -> Iterator[SourceTable]:
    engine = sql_engine(settings.sql.source_conn_id, "sql.source_conn_id")
    with transaction(engine, "sql.source_conn_id") as database:
        yield SourceTable(database, settings)


def survey(settings: Settings, day: dt.date) -> arrival.Arrival:
    if reason := arrival.not_over(settings, day):
        return arrival.Arrival(waiting_for=reason)
    with events_of(settings) as events:
        if events.has(day):
            return arrival.Arrival()
    return arrival.Arrival(waiting_for=f"{settings.sql.source_table} has no rows of {day}", absent=True)


@contextmanager
def extracted(run: Run) -> Iterator[None]:
    """Give the run its logs for as long as the upload takes. The ledger knows a day by its file's name."""
    folder = run.home.extracts
    with run.home.locked(Lock.EXTRACTS):
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            run.request.logs = list(map(str, _extract(run, folder)))
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _extract(run: Run, folder: Path) -> list[Path]:
    """Read from a little before the newest day that was read, which makes up for nights that failed."""
    settings, last, files = run.settings, run.request.day, []
    assert last, "The DAG always names the day."
    known = {
        dt.date.fromisoformat(Path(name).stem) for name in run.ledger.logs() if Path(name).parent == folder
    }
    if earlier := [day for day in known if day < last]:
        first = min(max(earlier) + days.ONE_DAY, last) - days.ONE_DAY * settings.sql.late_days
    else:
        first = last - days.ONE_DAY * ((settings.model.window_days or FIRST_DAYS) - 1)
    with events_of(settings) as events:
        for day in days.between(first, last) if events.example is not None else ():
            file = folder / f"{day}.parquet"
            if count := events.save(day, file):  # A day purged from the table keeps its stored events.
                log.info("Read %s rows of %s from %s", f"{count:,}", day, settings.sql.source_table)
                files.append(file)
    return files
