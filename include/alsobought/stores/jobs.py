"""Hand a large generation's lists to the cluster's tasks, so that storing them takes less time with more nodes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alsobought.backends import Counters, Entry, Job, Runner, Storage
from alsobought.backends.errands import warn_of_failed_job
from alsobought.core.errors import Problem
from alsobought.generations.generation import Generation
from alsobought.generations.tables import ITEM, Ids, Table
from alsobought_mr.records import arrays, keyed, seqfile
from alsobought_mr.records.streaming import Record

BLOCK_ENTRIES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Jobs:
    """A run lends this to a target. Whatever the tasks leave undone, the target does on the driver."""

    generation: Generation
    runner: Runner
    storage: Storage
    work: Path
    scratch: str
    """This is a folder in the storage that goes when the run does."""
    customers: list[Entry]
    """These files hold the customers' lists, as the run's last stage left them in the storage."""

    def over_lists(self, script: str, **options: Any) -> Counters:
        """Run a script over the lists of all items and customers. It counts the entries of each table."""
        path = f"{self.scratch}/items"
        items = self.storage.walk(path) or self._upload(path, keyed_blocks(self.generation, ITEM))
        side = (self.generation.folder / ITEM.dictionary,)
        return self._run(script, inputs=[*items, *self.customers], side=side, **options)

    def over_shards(self, script: str, records: list[Record], **options: Any) -> Counters:
        inputs = self._upload(f"{self.scratch}/shards", records)
        return self._run(script, inputs=inputs, shards=len(records), **options)

    def took_whole(self, table: Table, counters: Counters) -> bool:
        """Tell whether a job's tasks met as many entries as the generation has in a table of lists."""
        return bool(table.entry) and counters.get(table.name) == self.generation.entries(table)

    def output(self, script: str) -> str:
        return f"{self.scratch}/{script}"

    def _run(self, script: str, **options: Any) -> Counters:
        """A job that fails has no counters. The nodes may simply be unable to reach the store."""
        job = Job(name=script, script=script, output=self.output(script), work=self.work, **options)
        try:
            return self.runner.run(job).counters
        except Problem as problem:
            warn_of_failed_job(problem)
            return {}

    def _upload(self, path: str, records: Iterable[Record]) -> list[Entry]:
        (file := self.work / "upload.seq").write_bytes(b"")
        for record in records:
            seqfile.append(file, record)
        if not file.stat().st_size:
            return []
        self.storage.put(file, path)
        return self.storage.walk(path)


def keyed_blocks(generation: Generation, key: Ids) -> Iterator[Record]:
    """Yield the lists of items or of customers. They come by number, which is unrelated to the order of the ids."""
    keys = generation.dictionary(key.dictionary)
    tables = {each.name: generation.lists(each) for each in lists_of(generation, key)}
    sizes = np.sum([lists.size for lists in tables.values()], axis=0)
    numbers = np.flatnonzero((sizes > 0) & (keys.columns["position"] >= 0))
    for some in arrays.batches(sizes[numbers], BLOCK_ENTRIES):
        ids = keys.text(numbers[some]).alias(key.column)
        yield key.dictionary.encode(), keyed.pack(ids, tables, numbers=numbers[some])


def lists_of(generation: Generation, key: Ids) -> list[Table]:
    return [table for table in generation.tables if table.key == key and table.entry]
