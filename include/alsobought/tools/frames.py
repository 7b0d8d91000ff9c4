"""Build a model from a data frame in one call, as a notebook wants it."""

import atexit
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from alsobought.core.errors import Refusal
from alsobought.core.files import replacing
from alsobought.core.home import Home
from alsobought.pipeline.steps import run_all
from alsobought.serving.recommender import Recommender
from alsobought.tools import demo
from alsobought.tools.homes import open_home


def build(
    frame: Any,
    *,
    home: Path | str | None = None,
    catalogue: Any = None,
    settings: Mapping[str, object] | None = None,
    force: bool = False,
) -> Recommender:
    """Take in a pandas or polars frame as a log, build the model, and return a reader of it.

    Without `home`, the model lives in a temporary folder until Python exits. With one, the frame's
    events join those that are stored there. `settings` are named as for `--set`, such as
    `{"input.user": "Kunde"}`, and `force` publishes a model even if its volume or quality is poor.
    The `catalogue` is a frame or a file, and a relative path starts in the working folder.
    """
    table = _as_table(frame)
    if home is None:
        home = tempfile.mkdtemp(prefix="alsobought-")
        atexit.register(shutil.rmtree, home, ignore_errors=True)
    settings = dict(settings or {})
    if (catalogue := settings.pop("catalogue.path", None) if catalogue is None else catalogue) is not None:
        settings["catalogue.path"] = _as_file(catalogue, home=Home(Path(home).expanduser().resolve()))
    values = {key: v if isinstance(v, str | Path) else json.dumps(v) for key, v in settings.items()}
    loaded = open_home(home, None, [f"{key}={value}" for key, value in values.items()])
    if demo.is_in(loaded.home):
        raise Refusal(
            f"{loaded.home} holds the demo, which must not mix with your own events. Use another home."
        )
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, log := Path(folder, "frame.parquet"))
        run_all(loaded, [str(log)], force=force)
    return Recommender(loaded)


def _as_file(catalogue: Any, *, home: Home) -> Path | str:
    if isinstance(catalogue, str | Path):
        return (
            Path(catalogue).expanduser().resolve()
            if catalogue and Path(catalogue).expanduser().exists()
            else catalogue
        )
    with replacing(path := home.create() / "catalogue.parquet") as file:
        pq.write_table(_as_table(catalogue), file)
    return path


def _as_table(frame: Any) -> pa.Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().to_arrow()
    pandas = sys.modules.get("pandas")  # Whoever has such a frame has imported it.
    if not pandas or not isinstance(frame, pandas.DataFrame):
        raise TypeError(f"build() takes a pandas or polars DataFrame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return pa.table([_as_array(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def _as_array(column: Any) -> pa.Array:
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):  # It mixes numbers and text, as ids read from Excel do.
        return pa.array(column.astype("string"))
