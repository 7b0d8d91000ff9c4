"""Job: write each stored part's events as Parquet, with the columns of Hive's `events` table."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from alsobought_mr.events import FIELDS, NAMES
from alsobought_mr.records import blocks, files, seqfile
from alsobought_mr.records.streaming import Record, Task, already_sharded, main

MADE = "events.parquet"
TYPES: dict[str, pl.DataType] = {
    "STRING": pl.String(),
    "DOUBLE": pl.Float64(),
    "TIMESTAMP": pl.Datetime("us"),
}

mapper = already_sharded


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    return files.each_order(task, values, _convert)


def _convert(order: dict[str, Any], copies: list[Path], folder: Path) -> None:
    tables = (_as_columns(blocks.frame(block)).to_arrow() for block in seqfile.values_in(copies[0]))
    write_events(folder / MADE, next(tables), tables)


def _as_columns(events: pl.DataFrame) -> pl.DataFrame:
    events = events.with_columns(
        pl.col("behaviour").replace_strict(dict(enumerate(NAMES)), return_dtype=pl.String)
    )
    return events.select(
        (pl.col(field) if field in events else pl.lit(None)).cast(TYPES[type]).alias(column)
        for field, (column, type) in FIELDS.items()
    )


def write_events(file: Path, first: pa.Table, others: Iterable[pa.Table]) -> None:
    """Hive 3 reads times only as INT96, and moves them to its own zone unless the file names the writer's."""
    with pq.ParquetWriter(file, first.schema, use_deprecated_int96_timestamps=True) as writer:
        writer.add_key_value_metadata({"writer.time.zone": "UTC"})
        for table in itertools.chain([first], others):
            writer.write_table(table)


if __name__ == "__main__":
    main(mapper, reducer)
