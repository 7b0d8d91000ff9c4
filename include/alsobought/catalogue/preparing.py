"""Turn the shop's catalogue file into the prepared one, once for each change and for all processes."""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic import BaseModel

from alsobought.catalogue import reading
from alsobought.catalogue.products import Catalogue, hash_of
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replacing, stamp
from alsobought.core.home import Home, Lock
from alsobought.settings import Settings
from alsobought.settings.serving import Catalogue as Options

FORMAT = 4
KNOWN_IDS = 1_000
"""So many of the logs' most used ids are looked for in the catalogue."""
LARGE_BYTES = 1_000_000
"""A larger file is read by a process of its own, whose memory is then given back."""
POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.5
"""A file that changed more lately than this may still be being written."""
RESTLESS_SECONDS = 5
"""A file that has not settled after this long is reported."""
FEWEST_TO_COMPARE = 100
"""A catalogue with fewer items than this may lose any share of them."""
FAILURES = {3: Refusal, 4: Problem}
"""The exit codes of that process."""


class PreparedCatalogue:
    """The prepared file holds the last good content of `catalogue.path`. It can be deleted at any time."""

    def __init__(self, settings: Settings) -> None:
        assert settings.catalogue.path
        self.home, self.options = Home(settings.home), settings.catalogue
        self.source = settings.home / settings.catalogue.path.expanduser()
        read_as = f"{FORMAT} {self.source} {self.options.model_dump_json(exclude={'path', 'show_missing'})}"
        self.file = self.home.catalogue / f"{hashlib.sha256(os.fsencode(read_as)).hexdigest()[:16]}.arrow"

    def last_good(self) -> Catalogue | None:
        return _opened(self.file)

    def refresh(self, known_ids: Sequence[str]) -> Catalogue:
        """Return the catalogue as its file now stands. `known_ids` come from the logs, and may be none."""
        if fresh := self._if_fresh(known_ids):
            return fresh
        with self.home.locked(Lock.CATALOGUE):
            if fresh := self._if_fresh(known_ids):
                return fresh
            job = Job(source=self.source, options=self.options, known_ids=list(known_ids), target=self.file)
            if self.source.is_file() and self.source.stat().st_size > LARGE_BYTES:
                job.run_apart()
            else:
                job.run()
            return Catalogue(self.file)

    def _if_fresh(self, known_ids: Sequence[str]) -> Catalogue | None:
        if not (found := self.last_good()):
            return None
        facts = found.table.schema.metadata
        is_fresh = facts[b"stamp"].decode() == str(stamp(self.source))
        return found if is_fresh and (facts[b"ids_checked"] == b"True" or not known_ids) else None


class Job(BaseModel):
    source: Path
    options: Options
    known_ids: list[str]
    target: Path

    def run(self) -> None:
        facts = {"stamp": str(stamp(self.source)), "ids_checked": str(bool(self.known_ids))}
        items = reading.read(self.source, self.options, known_ids=self.known_ids, fetch=_settled_content)
        self._check_size(len(items.table))
        facts |= {"summary": items.summary, "roles": json.dumps(items.roles)}
        table = _prepared(items.table).replace_schema_metadata(facts)
        with replacing(self.target) as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)

    def _check_size(self, items: int) -> None:
        """A file that was cut between two lines looks whole, and would take the missing items off every list."""
        before = last.missing if (last := _opened(self.target)) else 0
        if before >= FEWEST_TO_COMPARE and items < before / 2:
            raise Refusal(
                f"The catalogue {self.source} has shrunk from {before:,} items to {items:,}, as if its export was "
                f"cut short. Export it again, or if it is right, delete {self.target}."
            )

    def run_apart(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        done = subprocess.run(
            command, input=self.model_dump_json().encode(), capture_output=True, check=False
        )
        if done.returncode in FAILURES:
            raise FAILURES[done.returncode](done.stdout.decode())
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Refusal(f"Reading the catalogue {self.source} ended with status {done.returncode}. {cause}")


def _opened(file: Path) -> Catalogue | None:
    try:
        return Catalogue(file)
    except (OSError, pa.ArrowInvalid):
        return None


def _prepared(items: pl.DataFrame) -> pa.Table:
    hashes = np.fromiter(map(hash_of, items["item_id"]), np.uint32, len(items))
    blank = items.clear(1).with_columns(in_stock=True, is_published=True).fill_null("")
    items = pl.concat([items[np.argsort(hashes, kind="stable")], blank])

    def texts(name: str) -> pa.Array:
        return items[name].rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())

    own = {
        "_hash": np.append(np.sort(hashes), np.uint32(0)),
        "_id": texts("item_id"),
        "_name": texts("name"),
        "_in_stock": items["in_stock"].cast(pl.UInt8).to_numpy(),
        "_published": items["is_published"].cast(pl.UInt8).to_numpy(),
    }
    further = items.drop("item_id", "name", "in_stock", "is_published").columns
    return pa.table(own | {name: texts(name).dictionary_encode() for name in further})


def _settled_content(path: Path) -> bytes:
    """The open file is watched, not its name, so it settles even if others are renamed over it meanwhile."""
    with path.open("rb", buffering=0) as file:

        def written() -> tuple[float, int]:
            status = os.fstat(file.fileno())
            return status.st_ctime, status.st_size

        began = still_since = time.monotonic()
        seen = written()
        still_since -= min(max(time.time() - seen[0], 0), SETTLE_SECONDS)
        while still_since - began < RESTLESS_SECONDS:
            if (now := written()) != seen:
                seen, still_since = now, time.monotonic()
            elif time.monotonic() - still_since >= SETTLE_SECONDS:
                file.seek(0)
                content = file.read()
                if written() == seen:
                    return content
            time.sleep(POLL_SECONDS)
    raise Problem(f"The catalogue {path} keeps being written to. Write it aside and rename it.")


if __name__ == "__main__":
    try:
        Job.model_validate_json(sys.stdin.buffer.read()).run()
    except Problem as problem:
        sys.stdout.buffer.write(str(problem).encode(errors="replace"))
        sys.exit(next(code for code, kind in FAILURES.items() if isinstance(problem, kind)))
