"""Change some of a sealed generation's tables. A reader sees all of the change or none."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from alsobought.generations.generation import Generation, tables_folder


@contextmanager
def revising(generation: Generation, *, replacing: Collection[str], **changes: object) -> Iterator[Path]:
    """Yield the next revision's folder, which has all tables but those named, and then move the manifest to it.

    Hold the TABLES lock. The `changes` are made to the manifest. The old revision stays for those who read it.
    """
    remove_other_revisions(generation)
    revision = generation.manifest.revision + 1
    folder = tables_folder(generation.path, revision)
    shutil.copytree(
        generation.folder, folder, copy_function=os.link, ignore=shutil.ignore_patterns(*replacing)
    )
    yield folder
    Generation.seal(generation.path, generation.manifest.model_copy(update={"revision": revision, **changes}))
    generation.reopen()


def remove_other_revisions(generation: Generation) -> None:
    for folder in generation.path.glob("tables-*"):
        if folder != generation.folder:
            shutil.rmtree(folder)
