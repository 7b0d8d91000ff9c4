"""Rejected rows: JSON Lines with `file`, `line`, `reason`, `text` and `user`, one file for each delivery."""

from pathlib import Path

import polars as pl

from alsobought.core.home import Home

SCHEMA = {"file": pl.String, "line": pl.Int64, "reason": pl.String, "text": pl.String, "user": pl.String}


def rejected_file(home: Path, source: str) -> Path:
    return Home(home).rejected / f"{source}.jsonl"


def rejected_files(home: Path) -> list[Path]:
    return sorted(Home(home).rejected.glob("*.jsonl"))


def read_rejected(file: Path, rows: int | None = None) -> pl.DataFrame:
    return pl.read_ndjson(file.read_bytes() if rows is None else file, schema=SCHEMA, n_rows=rows)
