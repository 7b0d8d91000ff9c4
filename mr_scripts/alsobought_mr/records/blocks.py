"""A block is the value of a record: some rows, or named columns of any lengths.

Hadoop's cost is per record, so stages pass few large blocks instead of many lines. Many rows are packed as
Parquet, which is small. A few rows, and those in a shuffle, are packed as Arrow, which is quicker.
Columns of different lengths are one Arrow row of lists, so rows themselves may not hold lists.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import numpy as np
import polars as pl

Block = dict[str, pl.Series]
Columns = pl.DataFrame | Mapping[str, pl.Series | np.ndarray]
Compression = Literal["uncompressed", "lz4", "zstd"]

FEW_ROWS = 2_000
GATHERED_ROWS = 100_000
ROW_GROUP = 2**16
"""The ids of so many rows fit in the processor's cache while Parquet's writer looks for repeats."""


def pack(columns: Columns, compression: Compression = "uncompressed") -> bytes:
    buffer = io.BytesIO()
    if not isinstance(columns, pl.DataFrame):
        columns = pl.DataFrame([pl.Series(name, column).implode() for name, column in columns.items()])
    if len(columns) > FEW_ROWS:
        columns.write_parquet(buffer, compression=compression, statistics=False, row_group_size=ROW_GROUP)
    else:  # Arrow's newer layout could keep the text of rows that were filtered out.
        columns.write_ipc_stream(buffer, compression=compression, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def pack_for_shuffle(rows: pl.DataFrame, compression: Compression) -> bytes:
    buffer = io.BytesIO()
    rows.write_ipc_stream(buffer, compression=compression, compat_level=pl.CompatLevel.newest())
    return buffer.getvalue()


def unpack(value: bytes) -> Block:
    columns = _read(value).to_dict()
    return {name: each[0].alias(name) if each.dtype == pl.List else each for name, each in columns.items()}


def frame(value: bytes) -> pl.DataFrame:
    """Unpack a block whose columns are equally long."""
    rows = _read(value)
    return rows.explode(rows.columns, empty_as_null=False) if rows.dtypes[0] == pl.List else rows


def gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small frames with the same columns, so that a shop's many small logs cost no more than a few."""
    held: dict[tuple[str, ...], list[pl.DataFrame]] = defaultdict(list)
    rows: Counter[tuple[str, ...]] = Counter()
    for each in frames:
        held[columns := tuple(each.columns)].append(each)
        rows[columns] += len(each)
        if rows[columns] >= GATHERED_ROWS:
            del rows[columns]
            yield pl.concat(held.pop(columns), rechunk=True)
    yield from (pl.concat(rest, rechunk=True) for rest in held.values())


def _read(value: bytes) -> pl.DataFrame:
    return pl.read_parquet(value) if value.startswith(b"PAR1") else pl.read_ipc_stream(value)
