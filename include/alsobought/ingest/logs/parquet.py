"""A Parquet log as blocks of the columns that are needed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from alsobought.core.errors import Refusal
from alsobought.ingest.logs import columns
from alsobought.ingest.logs.sniff import SAMPLE_ROWS
from alsobought.settings.input import Input
from alsobought_mr.parsing.layout import Layout
from alsobought_mr.records.blocks import pack

ROWS = 250_000


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            yield file
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise Refusal(f"it cannot be read as Parquet ({cause}). If it is truncated, copy it again.") from None


def sniff(path: Path, folders: Mapping[str, str], settings: Input) -> Layout | None:
    """None if the file has no rows."""
    with _opened(path) as file:
        batch = next(file.iter_batches(SAMPLE_ROWS), None)
        if not batch:
            return None
        table = _flat(batch)
        sample = [_words(column) for column in table.columns]
    found, constants = columns.by_name(table.column_names, sample, folders, settings)
    return Layout(
        "table", keys={role: [table.column_names[at]] for role, at in found.items()}, constants=constants
    )


def blocks(path: Path, layout: Layout) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first row."""
    names, row = {role: name for role, (name,) in layout.keys.items()}, 1
    with _opened(path) as file:
        # Spark and Hive write instants as INT96, which carries no mark of being UTC.
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        for batch in file.iter_batches(ROWS, columns=list(dict.fromkeys(names.values()))):
            table, block = _flat(batch), {}
            for role, name in names.items():
                values = pl.Series(name, _plain(table[name]))
                if role == "time" and "clock" not in names and isinstance(values.dtype, pl.Datetime):
                    block[role] = values.dt.replace_time_zone("UTC") if name in instants else values
                else:
                    block[role] = _as_text(values, role)
            yield row, pack(block, "lz4")
            row += len(batch)


def _flat(batch: pa.RecordBatch) -> pa.Table:
    table = pa.Table.from_batches([batch])
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Types that polars would refuse, or spell in a way of its own."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.cast(pa.string()) if pa.types.is_time(kind) else column


def _words(column: pa.ChunkedArray) -> list[str]:
    if pa.types.is_time(column.type):
        column = _plain(column)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return (
        column.drop_null().to_pylist() if kind in (pa.string(), pa.large_string(), pa.string_view()) else []
    )


def _as_text(values: pl.Series, role: str) -> pl.Series:
    if values.dtype.is_float():
        # Past this size a float stands for several whole numbers. Such ids are rejected as damaged.
        exact = 2**24 if values.dtype == pl.Float32 else 2**53
        texts, rounded = (
            values.cast(pl.String),
            (values.abs() >= exact).fill_null(False) & values.is_not_nan(),
        )
        digits = 16 if role == "time" and values.dtype == pl.Float64 else 5
        return texts.scatter(rounded.arg_true(), [f"{value:.{digits}e}" for value in values.filter(rounded)])
    if values.dtype.is_decimal():
        return values.cast(pl.String).str.replace(r"\.0+$", "")
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise Refusal(
            f"the column {values.name!r} holds {values.dtype}, which cannot be the {role}. "
            f"Export it as text or numbers, or set input.{role} to another column."
        ) from None
