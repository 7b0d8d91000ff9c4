"""Take forgotten people out of blocks of events and of rejected rows, by the hashes of their ids."""

import json
import re
from urllib.parse import unquote

import numpy as np
import polars as pl

from alsobought_mr.events import SIGN_IN
from alsobought_mr.model.people import guest_ids, order_rows
from alsobought_mr.parsing import guests
from alsobought_mr.parsing.text import INVISIBLE, NO_BREAK_SPACE
from alsobought_mr.records import blocks

JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\/)+")


class Forgetting:
    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes = hashes

    def among(self, ids: pl.Series) -> pl.Series:
        """Tell which of these users are forgotten. Customer `1001` and the guest `order~1001` are two people."""
        return pl.Series(hash_ids(ids.fill_null(""))).is_in(pl.Series(self.hashes).implode())

    def guests_in(self, sign_ins: bytes) -> set[str]:
        """Return the guests in a block who were seen with a forgotten customer, and are not forgotten yet."""
        if not len(self.hashes):
            return set()
        rows = blocks.frame(sign_ins)
        return set(rows["item"].filter(self.among(rows["user"]) & ~self.among(rows["item"])))

    def from_events(self, block: bytes) -> tuple[bytes, int]:
        """Return the block without their events and their visitor ids, and how many events those were."""
        if not len(self.hashes):
            return block, 0
        events = kept = blocks.frame(block)
        gone = self.among(events["user"])
        if "order" in events:
            gone |= self.among(order_rows(events))
        if (is_sign_in := events["behaviour"] == SIGN_IN).any():
            gone |= is_sign_in & self.among(events["item"])
        if "visitor" in events and (theirs := self.among(guests.VISITOR + events["visitor"])).any():
            gone |= self.among(events.select(guest_ids(events)).to_series())
            # A cell that is only marked as null would keep its bytes.
            kept = events.with_columns(events["visitor"].set(theirs, "").set(theirs, None))
        if kept is events and not gone.any():
            return block, 0
        return blocks.pack(kept.filter(~gone), "lz4"), int(gone.sum())

    def from_rejected(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rejected rows that name none of them. A row may not have parsed, so any word could be the user."""
        if not len(self.hashes):
            return rows
        from alsobought_mr.kernels.hashing import mentions

        theirs = self.among(rows["user"]).to_numpy()
        for texts in (rows["text"].fill_null(""), spelled_out(rows["text"].fill_null(""))):
            # Nothing says of a word whether it is a customer's id or a guest's, so it is tried as each.
            theirs = theirs | mentions(texts, self.hashes, prefixes=("", *guests.PREFIXES))
        return rows.filter(~theirs)


def spelled_out(lines: pl.Series) -> pl.Series:
    """Undo the escapes of JSON and of URLs, behind which an id may hide in a line that did not parse."""

    def plain(line: str) -> str:
        text = unquote(JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), line))
        return text.encode(errors="replace").decode()

    escaped = lines.str.contains(r"[\\%]").arg_true()
    unescaped = [plain(line) for line in lines.gather(escaped)]
    return (
        lines.clone()
        .scatter(escaped, unescaped)
        .str.normalize("NFC")
        .str.replace_all(INVISIBLE, "")
        .str.replace_all(NO_BREAK_SPACE, " ")
    )


def hash_ids(ids: pl.Series) -> np.ndarray:
    from alsobought_mr.kernels import hashing  # This loads numba, which most homes can spare.

    return hashing.hash_ids(ids)
