"""A block is the value of a record: many rows as Parquet, or named columns of any lengths as Arrow.

Hadoop's cost is per record, so stages pass few large blocks instead of many lines.
"""

import io
from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

Block = dict[str, pl.Series]
Columns = pl.DataFrame | Mapping[str, pl.Series | np.ndarray]
Compression = Literal["uncompressed", "lz4", "zstd"]


def pack(columns: Columns, compression: Compression = "uncompressed") -> bytes:
    buffer = io.BytesIO()
    if isinstance(columns, pl.DataFrame):
        columns.write_parquet(buffer, compression=compression, statistics=False, row_group_size=2**20)
    else:
        row = pl.DataFrame([pl.Series(name, column).implode() for name, column in columns.items()])
        row.write_ipc_stream(buffer, compression=compression, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def unpack(value: bytes) -> Block:
    if value.startswith(b"PAR1"):
        return pl.read_parquet(value).to_dict()
    return {column.name: column[0].alias(column.name) for column in pl.read_ipc_stream(value)}


def frame(value: bytes) -> pl.DataFrame:
    """Unpack a block whose columns are equally long."""
    return pl.DataFrame(unpack(value))
