"""Write a generation's table as JSON Lines, CSV or Parquet, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FORMULA = r"^[=+\-@\t\r]"
ROW_GROUP = 6_000_000
"""Each row group spells out its ids again, so large groups are quicker and smaller."""


def write_parquet(batches: Iterator[pa.RecordBatch | pa.Table], file: IO[bytes]) -> None:
    """Make the next batch while one is written. Coded ids are stored as they are, and are read back as text."""
    batch: pa.RecordBatch | pa.Table | None = (first := next(batches))
    writer = pq.ParquetWriter(
        file,
        first.schema,
        store_schema=False,
        use_dictionary=[each.name for each in first.schema if not pa.types.is_primitive(each.type)],
        dictionary_pagesize_limit=2**30,
        write_statistics=first.column_names[:1],
        write_batch_size=2**14,
    )
    with writer, ThreadPoolExecutor(1) as maker:
        while batch is not None:
            following = maker.submit(next, batches, None)
            writer.write(batch, row_group_size=2 * ROW_GROUP)
            batch = following.result()


def write(batches: Iterator[pl.DataFrame], format: str, file: IO[bytes]) -> None:
    if format == "parquet":
        write_parquet((batch.to_arrow() for batch in batches), file)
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
