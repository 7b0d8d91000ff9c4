"""Remove people from everything that is stored, and keep them out of later runs."""

import logging
import os
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from alsobought import publishing
from alsobought.backends import records_in, storage_for
from alsobought.core.errors import Refusal
from alsobought.core.files import replacing
from alsobought.core.home import locked
from alsobought.generations.generation import BATCH_ROWS, Generation, tables_folder
from alsobought.ingest.forgotten import Forgotten, spelled_out
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.rejected import read_rejected, rejected_files
from alsobought.pipeline.tidy import runs_in, under_way
from alsobought.settings import Settings
from alsobought_mr.parsing.text import normalise_id
from alsobought_mr.records import arrays, blocks, seqfile
from alsobought_mr.records.tables import Lists, ListsWriter, Names

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 20 * 60
DISTINCTIVE = 5
"""An id this long is looked for inside words too, since a cut line runs into the id that starts the next."""
PERSONAL = {"customers": ("recommendations", "histories"), "users": ("user-neighbours",)}
"""Each dictionary of people in a generation, and the lists that it numbers."""


def forget(settings: Settings, users: Sequence[str]) -> dict[str, int]:
    """Safe to repeat, which finishes an interrupted call. Says how much was removed."""
    home, users = settings.home, [normalise_id(user) for user in users]
    if not all(users):
        raise Refusal("A user id is empty.")
    backends = [name for name in ("local", "hadoop") if (home / f"ledger-{name}.db").exists()]
    if not backends:
        raise Refusal(f"No logs were ever taken into {home}. Give the shop's home with --home.")
    removed = Counter(events=0, rejected_rows=0, generations=0)
    with locked(home, "forgetting"):
        forgotten = Forgotten(home)
        forgotten.add(users)
        _clear_runs(settings)
        for file in rejected_files(home):
            removed["rejected_rows"] += _from_rejected(file, forgotten, users)
        with locked(home, "generations"):
            for manifest in sorted(home.glob("generations/*/manifest.json")):
                removed["generations"] += _from_generation(Generation(manifest.parent), forgotten)
        for backend in backends:
            here = settings.model_copy(update={"backend": backend})
            removed["events"] += _from_events(here, forgotten)
            publishing.forget(here, users)
    return dict(removed)


def _clear_runs(settings: Settings) -> None:
    """Scratch files hold raw logs. New runs wait for us; those under way may finish first."""
    for run in runs_in(settings):
        if under_way(run, PATIENCE_SECONDS):
            log.info("Waiting for run %s to end", run.id)
        while under_way(run, PATIENCE_SECONDS):
            time.sleep(1)
        run.discard()


def _from_rejected(file: Path, forgotten: Forgotten, users: Sequence[str]) -> int:
    rows = read_rejected(file)
    others = forgotten.from_rejected(rows)
    if distinctive := [user for user in users if len(user) >= DISTINCTIVE]:
        others = others.filter(~spelled_out(others["text"]).str.contains_any(distinctive).fill_null(False))
    if len(others) < len(rows):
        read_at = file.stat().st_mtime
        with replacing(file) as rewritten:
            rewritten.write(others.write_ndjson().encode())
        os.utime(file, (read_at, read_at))
    return len(rows) - len(others)


def _from_events(settings: Settings, forgotten: Forgotten) -> int:
    storage, removed = storage_for(settings), 0
    ledger = Ledger(settings, storage)
    rewritten = settings.home / "forgetting.seq"
    with locked(settings.home, "events"):
        for part in (stray := ledger.stray_parts()):
            storage.delete(part.path)
        ledger.drop(stray)
        for part in ledger.parts():
            rewritten.unlink(missing_ok=True)
            events = 0
            try:
                for key, value in records_in(storage, [part.path]):
                    value, _ = forgotten.from_events(value)
                    events += len(blocks.unpack(value)["time"])
                    seqfile.append(rewritten, (key, value))
            except (EOFError, FileNotFoundError) as error:
                raise ledger.damaged(part.entry(storage).path) from error
            if events != part.events:
                size = rewritten.stat().st_size
                storage.put(rewritten, part.path)
                ledger.note([replace(part, events=events, size=size)])
                removed += part.events - events
        rewritten.unlink(missing_ok=True)
    return removed


def _from_generation(generation: Generation, forgotten: Forgotten) -> bool:
    """Write the next revision of its tables beside the present one, and move the manifest to it."""
    _keep_only(generation)
    dictionaries = {table: generation.names(table) for table in PERSONAL if generation.has(table)}
    gone = {
        t: names.columns["number"][forgotten.among(names.ids).to_numpy()] for t, names in dictionaries.items()
    }
    if not any(map(len, gone.values())):
        return False
    revision = generation.manifest.revision + 1
    tables = tables_folder(generation.path, revision)
    personal = {name for table, lists in PERSONAL.items() for name in (table, *lists)}
    shutil.copytree(
        generation.tables, tables, copy_function=os.link, ignore=shutil.ignore_patterns(*personal)
    )
    for table, names in dictionaries.items():
        stays = names.columns["position"] >= 0
        stays[gone[table]] = False
        (tables / table).mkdir()
        ids = pl.repeat(None, len(names), dtype=pl.String, eager=True)
        Names.write(tables / table, ids.scatter(np.flatnonzero(stays), names.text(np.flatnonzero(stays))))
        for lists in PERSONAL[table]:
            _copy_lists(generation.lists(lists), tables / lists, stays, of_people=table == "users")
    _keep_only(
        Generation.seal(generation.path, generation.manifest.model_copy(update={"revision": revision}))
    )
    return True


def _copy_lists(lists: Lists, folder: Path, stays: np.ndarray, of_people: bool) -> None:
    writer = ListsWriter(folder)
    for some in arrays.batches(lists.size, BATCH_ROWS):
        numbers = np.arange(some.start, some.stop)
        entries, size = lists.rows(numbers), lists.size[some]
        keep = np.repeat(stays[some], size)
        if of_people:
            keep &= stays[entries["number"]]
        kept_size = np.diff(arrays.offsets(keep)[arrays.offsets(size)])
        writer.add(numbers, kept_size, {name: column[keep] for name, column in entries.items()})
    writer.close(len(stays))


def _keep_only(generation: Generation) -> None:
    for folder in generation.path.glob("tables-*"):
        if folder != generation.tables:
            shutil.rmtree(folder)
