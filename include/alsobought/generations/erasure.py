"""Remove people from a generation's personal tables."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from alsobought.generations.generation import BATCH_ROWS, Generation
from alsobought.generations.revision import remove_other_revisions, revising
from alsobought.generations.tables import Table
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Dictionary, Lists, ListsWriter


def erase(generation: Generation, is_forgotten: Callable[[pl.Series], pl.Series]) -> bool:
    """Tell whether the home's tables had any of them. Hold the TABLES lock."""
    generation = generation.at_home()
    remove_other_revisions(generation)
    personal = [table for table in generation.tables if table.people]
    dictionaries = {table.key.dictionary: generation.dictionary(table.key.dictionary) for table in personal}
    gone = {
        name: each.columns["number"][is_forgotten(each.ids).to_numpy()] for name, each in dictionaries.items()
    }
    if not any(map(len, gone.values())):
        return False
    with revising(generation, replacing=[*dictionaries, *(table.name for table in personal)]) as folder:
        stays = {}
        for name, dictionary in dictionaries.items():
            stays[name] = dictionary.columns["position"] >= 0
            stays[name][gone[name]] = False
            numbers = np.flatnonzero(stays[name])
            ids = pl.repeat(None, len(dictionary), dtype=pl.String, eager=True)
            Dictionary.write(folder / name, ids.scatter(numbers, dictionary.text(numbers)))
        for table in personal:
            _copy(table, generation.lists(table), folder / table.name, stays)
    remove_other_revisions(generation)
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
