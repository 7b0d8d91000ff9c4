"""The people to keep out of later runs. Only a hash of each id is stored."""

import json
import re
from functools import reduce
from operator import or_
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from alsobought.core.documents import Document
from alsobought.core.home import Home
from alsobought_mr.parsing import guests
from alsobought_mr.parsing.ids import normalise
from alsobought_mr.records import blocks

JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\/)+")
FIELDS = (r"[^,;|\t\x01\"]+", r"[^,;|\s\x01\"':={}\[\]]+")
"""A rejected row may not have parsed, so any of its fields or words could be the user."""


class Hashes(Document):
    hashes: list[str] = []


class Forgotten:
    def __init__(self, home: Path) -> None:
        self.file = Home(home).forgotten
        self.hashes = np.array([int(text, 16) for text in Hashes.read_or_new(self.file).hashes], np.uint64)

    def add(self, users: list[str]) -> None:
        self.hashes = np.union1d(self.hashes, _hash(pl.Series(users, dtype=pl.String)))
        Hashes(hashes=[f"{each:x}" for each in self.hashes]).write(self.file)

    def among(self, ids: pl.Series) -> pl.Series:
        """Tell which of these users are forgotten. Customer `1001` and the guest `order~1001` are two people."""
        return pl.Series(_hash(ids.fill_null(""))).is_in(pl.Series(self.hashes).implode())

    def from_events(self, block: bytes) -> tuple[bytes, int]:
        """Return the block without their events, and how many those were."""
        if not len(self.hashes):
            return block, 0
        events = blocks.frame(block)
        gone = self.among(events["user"])
        return (blocks.pack(events.filter(~gone), "lz4") if gone.any() else block), int(gone.sum())

    def from_rejected(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rejected rows that name none of them."""
        if not len(self.hashes):
            return rows
        texts = pl.col("text"), pl.lit(spelled_out(rows["text"]))
        fields = pl.concat_list(
            "user", *(text.str.extract_all(pattern) for text in texts for pattern in FIELDS)
        )
        words = rows.select(pl.row_index("row"), word=fields).explode("word")
        logged = words.select(normalise(pl.col("word"))).to_series()
        # Nothing says of a word whether it is a customer's id or a guest's, so it is tried as each.
        named = (self.among(prefix + logged) for prefix in ("", *guests.PREFIXES))
        theirs = words["row"].filter(reduce(or_, named))
        return rows.filter(~pl.row_index().is_in(theirs.implode()))


def spelled_out(lines: pl.Series) -> pl.Series:
    """Undo the escapes of JSON and of URLs, behind which an id may hide in a line that did not parse."""

    def plain(line: str) -> str:
        text = unquote(JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), line))
        return text.encode(errors="replace").decode()

    escaped = lines.str.contains(r"[\\%]").arg_true()
    unescaped = [plain(line) for line in lines.gather(escaped)]
    return lines.clone().scatter(escaped, unescaped).str.normalize("NFC")


def _hash(ids: pl.Series) -> np.ndarray:
    from alsobought_mr.kernels.hashing import hash_ids  # This loads numba, which most homes can spare.

    return hash_ids(ids)
