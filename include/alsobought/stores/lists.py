"""Run a script over all of a generation's lists, as the stores do to write them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from alsobought.backends import Counters, Entry, Job, output_of
from alsobought.backends.jobs import Jobs
from alsobought.core.errors import Problem
from alsobought.generations.generation import Generation
from alsobought.generations.tables import CUSTOMER, ITEM, Ids, Table
from alsobought.models import MODELS
from alsobought.stores.customers import Customers
from alsobought_mr.records import arrays, keyed
from alsobought_mr.records.streaming import Record

BLOCK_ENTRIES = 2_000_000


def over_lists(
    jobs: Jobs, generation: Generation, script: str, *, tables: list[Table], **options: Any
) -> tuple[Job, Counters]:
    """The script must count the entries that it meets of each of these tables."""
    customers = _customers_in_storage(jobs, generation)

    def records() -> Iterator[Record]:
        for key in [ITEM] if customers else [ITEM, CUSTOMER]:
            yield from keyed_blocks(generation, key)

    side = (generation.folder / ITEM.dictionary,)
    job = jobs.job(script, inputs=customers, records=records, side=side, **options)
    outcome = jobs.run(job, size=size_of(generation))
    for table in tables if outcome.job_id else ():
        if (met := outcome.counters.get(table.name, 0)) != generation.entries(table):
            raise Problem(
                f"The {job.name} job met {met:,} of the {generation.entries(table):,} entries of {table.name}. "
                "Run the day again."
            )
    return job, outcome.counters


def size_of(generation: Generation) -> float:
    """One whose customers stayed in HDFS was found to be large."""
    return math.inf if generation.manifest.in_hdfs else sum(generation.manifest.files.values())


def _customers_in_storage(jobs: Jobs, generation: Generation) -> list[Entry]:
    """Return the customers' lists as the last stage left them, if they are still there and spare an upload."""
    if generation.manifest.in_hdfs:
        return Customers(jobs.settings).all_files(generation)
    last_stage = MODELS[jobs.settings.model.algorithm].stages[-1].name
    return (
        output_of(jobs.storage, f"{jobs.scratch}/{last_stage}") if jobs.is_large(size_of(generation)) else []
    )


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
