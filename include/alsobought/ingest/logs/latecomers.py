"""Records of JSON that the sample lacks, although they have keys that matter.

A day may begin with thousands of signed-out views. Its customers would then be stored as visitors, and its
purchases, which list their items under other keys, be lost.
"""

from collections.abc import Iterable

import polars as pl

from alsobought.ingest.logs import text
from alsobought.ingest.logs.vocabulary import CUSTOMERS, behaviours
from alsobought.settings.input import Input
from alsobought_mr.parsing.layout import Layout

ENOUGH = 50
"""So many records of each missing kind join the sample."""


def find(log: text.Text, lines: list[str], settings: Input) -> list[str]:
    """If the first `lines` show no customer, or behaviours but no purchase, return the first records that do."""
    seen, words = pl.Series(lines), behaviours(settings)
    wanted = [] if settings.user else [rf'"{_spelled(CUSTOMERS)}"\s*:\s*[^n\s]']
    if seen.str.contains(_value_among(words)).any():
        wanted.append(_value_among(word for word, meaning in words.items() if meaning == "buy"))
    wanted, found = [pattern for pattern in wanted if not seen.str.contains(pattern).any()], []
    for _, data in text.blocks(log, Layout("json"), 0) if wanted else ():
        block = pl.Series([data]).cast(pl.String)
        for pattern in [pattern for pattern in wanted if block.str.contains(pattern).item()]:
            records = block.str.split("\n")[0]
            found += records.filter(records.str.contains(pattern)).head(ENOUGH).to_list()
            wanted.remove(pattern)
        if not wanted:
            break
    return found


def _value_among(words: Iterable[str]) -> str:
    return rf':\s*"{_spelled(words)}"'


def _spelled(words: Iterable[str]) -> str:
    """Return a pattern by which `userid` is also `userId` and `user_id`."""
    return f"(?i:{'|'.join('[ _.-]?'.join(map(pl.escape_regex, word)) for word in words)})"
