"""Customers' lists in HDFS, as the last stage wrote them.

When HBase serves a large generation, the driver has no use for these, and the home keeps only a sample.
Whatever does need them all at home, such as an export, fetches them first.
"""

import logging
import tempfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import numpy as np

from alsobought.backends import Counters, Entry, output_of, records_in, storage_for
from alsobought.core.errors import Problem
from alsobought.core.home import Home, Lock
from alsobought.generations.generation import Generation
from alsobought.generations.revision import revising
from alsobought.generations.tables import CUSTOMER
from alsobought.ingest.forgotten import Forgotten
from alsobought.models.collectors import CustomerTables
from alsobought.settings import Settings
from alsobought.stores.target import Target
from alsobought_mr.records import keyed, seqfile

log = logging.getLogger(__name__)

FOLDER = "customers"


class Customers(Target):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.storage = storage_for(settings.model_copy(update={"backend": "hadoop"}))

    def keep(self, output: str, id: str) -> None:
        """Take over a stage's output for a generation."""
        self.remove([id])
        self.storage.move(output, f"{FOLDER}/{id}")

    def files(self, id: str) -> list[Entry]:
        return output_of(self.storage, f"{FOLDER}/{id}")

    def all_files(self, generation: Generation) -> list[Entry]:
        """Raise a Problem if any that the manifest counts is missing."""
        files, in_hdfs = self.files(generation.id), generation.manifest.in_hdfs
        if in_hdfs and len(files) != in_hdfs.files:
            raise Problem(
                f"The customers' lists of generation {generation.id} are missing from "
                f"{self.storage.root}/{FOLDER}. Check hadoop.root, or run its day again."
            )
        return files

    def generations(self) -> set[str]:
        paths = (PurePosixPath(entry.path) for entry in self.storage.walk(FOLDER))
        return {path.relative_to(self.storage.root).parts[1] for path in paths}

    def remove(self, ids: Collection[str]) -> Counters:
        for id in ids:
            self.storage.delete(f"{FOLDER}/{id}")
        return {}

    def forget(self, users: Collection[str]) -> set[str]:
        forgotten, rewritten = Forgotten(self.settings.home), set()
        for entry in self.storage.walk(FOLDER):
            if not Path(entry.path).name.startswith("part-"):  # An upload that died left it.
                self.storage.delete(entry.path)
                continue
            with tempfile.TemporaryDirectory(dir=self.settings.home) as folder:
                changed = False
                for label, block in records_in(self.storage, [entry.path]):
                    others = _without(block, forgotten)
                    changed |= others is not block
                    seqfile.append(Path(folder, "others"), (label, others))
                if changed:
                    self.storage.put(Path(folder, "others"), entry.path)
                    rewritten.add(PurePosixPath(entry.path).parent.name)
        return rewritten


def fetch_customers(settings: Settings, generation: Generation) -> None:
    """Bring all of a generation's customers home, unless they are there."""
    if not generation.manifest.in_hdfs:
        return
    with Home(settings.home).locked(Lock.TABLES):
        generation.reopen()  # Another process may have changed it meanwhile.
        if not (in_hdfs := generation.manifest.in_hdfs):
            return
        store, forgotten = Customers(settings), Forgotten(settings.home)
        files = store.all_files(generation)
        log.info("Fetching the customers' lists of generation %s from HDFS, once", generation.id)
        with revising(generation, replacing=[CUSTOMER.dictionary, *in_hdfs.entries], in_hdfs=None) as folder:
            tables = CustomerTables(folder)
            for _, block in records_in(store.storage, (entry.path for entry in files)):
                # `forget` may have done the home, and not yet HDFS.
                tables.add(*keyed.unpack(_without(block, forgotten)))
            tables.close()


def _without(block: bytes, forgotten: Forgotten) -> bytes:
    """Return the same object if the block has none of them."""
    if not len(forgotten.hashes):
        return block
    ids, tables = keyed.unpack(block)
    others = np.flatnonzero(~forgotten.among(ids).to_numpy())
    return block if len(others) == len(ids) else keyed.pack(ids[others], tables, numbers=others)
