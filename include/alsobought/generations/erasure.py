"""Remove people from a generation's personal tables."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from alsobought.generations.generation import BATCH_ROWS, Generation, tables_folder
from alsobought.generations.tables import Table
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary, Lists, ListsWriter


def erase(generation: Generation, is_forgotten: Callable[[pl.Series], pl.Series]) -> bool:
    """Write the next revision beside the present one and move the manifest to it. Tell whether anyone was there."""
    _remove_other_revisions(generation)
    personal = [table for table in generation.tables if table.people]
    dictionaries = {table.key.dictionary: generation.dictionary(table.key.dictionary) for table in personal}
    gone = {
        name: each.columns["number"][is_forgotten(each.ids).to_numpy()] for name, each in dictionaries.items()
    }
    if not any(map(len, gone.values())):
        return False
    revision = generation.manifest.revision + 1
    folder = tables_folder(generation.path, revision)
    rewritten = shutil.ignore_patterns(*dictionaries, *(table.name for table in personal))
    shutil.copytree(generation.folder, folder, copy_function=os.link, ignore=rewritten)
    stays = {}
    for name, dictionary in dictionaries.items():
        stays[name] = dictionary.columns["position"] >= 0
        stays[name][gone[name]] = False
        numbers, ids = (
            np.flatnonzero(stays[name]),
            pl.repeat(None, len(dictionary), dtype=pl.String, eager=True),
        )
        Dictionary.write(folder / name, ids.scatter(numbers, dictionary.text(numbers)))
    for table in personal:
        _copy(table, generation.lists(table), folder / table.name, stays)
    manifest = generation.manifest.model_copy(update={"revision": revision})
    _remove_other_revisions(Generation.seal(generation.path, manifest))
    return True


def _copy(table: Table, lists: Lists, folder: Path, stays: arrays.Arrays) -> None:
    """`stays` has a flag for each number of each dictionary of people."""
    writer = ListsWriter(folder)
    for some in arrays.batches(lists.size, BATCH_ROWS):
        numbers = np.arange(some.start, some.stop)
        entries, size = lists.rows(numbers), lists.size[some]
        keep = np.repeat(stays[table.key.dictionary][some], size)
        if table.entry and table.entry.are_people:
            keep &= stays[table.entry.dictionary][entries["number"]]
        kept_size = np.diff(arrays.offsets(keep)[arrays.offsets(size)])
        writer.add(numbers, kept_size, {name: column[keep] for name, column in entries.items()})
    writer.close(len(lists.size))


def _remove_other_revisions(generation: Generation) -> None:
    for folder in generation.path.glob("tables-*"):
        if folder != generation.folder:
            shutil.rmtree(folder)
