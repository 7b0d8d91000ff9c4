"""A Parquet or ORC log as blocks of the columns that are needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from alsobought_mr.errors import Refusal
from alsobought_mr.logs import sample
from alsobought_mr.logs.compression import refusing_damage
from alsobought_mr.parsing.layout import EACH, Layout
from alsobought_mr.records.blocks import pack

ROWS = 100_000
KEY_LIMIT = 200
"""The keys of one map that are offered as columns."""


def columns(path: Path, format: str) -> list[sample.Column]:
    """The table's columns with their first values. There are none if it has no rows."""
    with refusing_damage(f"{format} file"):
        batch = next(filter(len, _batches(path, format, sample.ROWS, None)), None)
        if batch is None:
            return []
        if {"operation", "originalTransaction", "rowId", "row"} <= set(batch.schema.names):
            raise Refusal(
                "this belongs to a transactional Hive table, whose files hold deleted rows too. "
                "Copy the table with CREATE EXTERNAL TABLE ... AS SELECT, and give that folder."
            )
        return list(_leaves(batch.to_struct_array(), ()))


def blocks(path: Path, format: str, layout: Layout) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first row. Each entry of the items' list counts as a row."""
    row = 1
    with refusing_damage(f"{format} file"):
        # Spark and Hive write instants as INT96, which carries no mark of being UTC.
        stored = pq.ParquetFile(path).schema if format == "Parquet" else ()
        instants = {column.name for column in stored if column.physical_type == "INT96"}
        for batch in _batches(path, format, ROWS, sorted({keys[0] for keys in layout.keys.values()})):
            block = {}
            for role, array in _picked(batch.to_struct_array(), layout).items():
                name = layout.keys[role][-1]
                values = pl.Series(name, _plain(array))
                if role == "time" and "clock" not in layout.keys and isinstance(values.dtype, pl.Datetime):
                    block[role] = values.dt.replace_time_zone("UTC") if name in instants else values
                else:
                    block[role] = _as_text(values, role)
            if len(batch):
                yield row, pack(block, "lz4")
                row += len(values)


def _batches(path: Path, format: str, rows: int, names: list[str] | None) -> Iterator[pa.RecordBatch]:
    if format == "Parquet":
        with pq.ParquetFile(
            path, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20
        ) as file:
            yield from file.iter_batches(rows, columns=names)
    else:
        with pa.OSFile(str(path)) as source:
            orc = ds.OrcFileFormat().make_fragment(source)
            yield from orc.to_batches(columns=names, batch_size=rows, batch_readahead=1, use_threads=False)


def _leaves(array: pa.Array, path: tuple[str, ...]) -> Iterator[sample.Column]:
    kind = array.type
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, array.flatten(), strict=True):
            yield from _leaves(inner, (*path, field.name))
    elif pa.types.is_map(kind):
        for key in array.keys.unique()[:KEY_LIMIT].to_pylist():
            if isinstance(key, str):
                yield from _leaves(_follow(array, [key]), (*path, key))
    elif not pa.types.is_nested(kind):
        try:
            cells = _as_text(pl.Series(_plain(array)), "sample").to_list()
        except (Refusal, pa.ArrowException):
            cells = [None] * len(array)
        yield sample.at_path(path, cells)
    elif EACH not in path and hasattr(kind, "value_type"):
        yield from _leaves(pc.list_element(_padded(array), 0), (*path, EACH))


def _picked(rows: pa.StructArray, layout: Layout) -> dict[str, pa.Array]:
    """Each role's values, with a row for each entry of the list that the layout enters."""
    outer = next((keys[: keys.index(EACH)] for keys in layout.keys.values() if EACH in keys), None)
    if outer is None:
        return {role: _follow(rows, keys) for role, keys in layout.keys.items()}
    lists = _padded(_follow(rows, outer))
    entries, parents = lists.flatten(), pc.list_parent_indices(lists)
    return {
        role: _follow(entries, keys[len(outer) + 1 :]) if EACH in keys else _follow(rows, keys).take(parents)
        for role, keys in layout.keys.items()
    }


def _follow(array: pa.Array, keys: Sequence[str]) -> pa.Array:
    for key in keys:
        if pa.types.is_map(array.type):
            array = pc.map_lookup(array, pa.scalar(key, array.type.key_type), "first")
        else:
            array = pc.struct_field(array, [array.type.get_all_field_indices(key)[0]])
    return array


def _padded(lists: pa.Array) -> pa.Array:
    """The lists, with one null entry in each that was empty, so that its row is still accounted for."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    sizes = lengths.clip(min=1)
    is_padding = (lengths == 0).repeat(sizes)
    entries = lists.flatten().take(pa.array((~is_padding).cumsum() - 1, mask=is_padding))
    return pa.LargeListArray.from_arrays([0, *sizes.cumsum()], entries)


def _plain(column: pa.Array) -> pa.Array:
    """Types that polars would refuse, or spell in a way of its own."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    if kind in (pa.string(), pa.large_string()):
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            # Hive stores any bytes as text. As in a text log, they spoil only their cell.
            cells = column.cast(pa.large_binary()).to_pylist()
            return pa.array([None if cell is None else cell.decode(errors="replace") for cell in cells])
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return column.storage
    return column.cast(pa.string()) if pa.types.is_time(kind) or pa.types.is_decimal256(kind) else column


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
        if role.startswith(("amount", "price")):  # Kafka Connect writes sums as raw bytes, which say nothing.
            return pl.Series(values.name, dtype=pl.String).extend_constant(None, len(values))
        raise Refusal(
            f"the column {values.name!r} holds {values.dtype}, which cannot be the {role}. "
            f"Export it as text or numbers, or set input.{role} to another column."
        ) from None
