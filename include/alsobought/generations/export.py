"""Write a generation's table as JSON Lines, CSV or Parquet, a batch at a time."""

import itertools
from collections.abc import Iterator
from typing import IO

import polars as pl
import pyarrow.parquet as pq

FORMULA = r"^[=+\-@\t\r]"


def write(batches: Iterator[pl.DataFrame], format: str, file: IO[bytes]) -> None:
    if format == "parquet":
        tables = (batch.to_arrow() for batch in batches)
        first = next(tables)
        with pq.ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
        return
    for number, batch in enumerate(batches):
        if format == "csv":
            file.write(_as_text(batch).write_csv(include_header=not number).encode())
        else:
            file.write(batch.write_ndjson().encode())


def _as_text(batch: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet would run an id such as =1+1 as a formula. A whole number is harmless."""
    ids = pl.col(pl.String)
    risky = ids.str.contains(FORMULA) & ~ids.str.contains(r"^-\d+$")
    return batch.with_columns(pl.when(risky).then("'" + ids).otherwise(ids).name.keep())
