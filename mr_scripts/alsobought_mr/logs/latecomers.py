"""Records of JSON that the sample lacks, although they have keys that matter.

A day may begin with thousands of signed-out views. Its customers would then be stored as visitors, its purchases,
which list their items under other keys, be lost, and a cancelled order count.
"""

from collections.abc import Collection, Iterable

import polars as pl

from alsobought_mr.layouts import fold_name
from alsobought_mr.logs import text
from alsobought_mr.logs.vocabulary import COLUMNS, CUSTOMERS, behaviours
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import STATUSES, Layout

ENOUGH = 50
"""So many records of each missing kind join the sample."""
FACTS = [
    name
    for role in ("order", "quantity", "price", "amount", *STATUSES)
    for rank in COLUMNS[role]
    for name in rank
]


def find(log: text.Text, lines: list[str], settings: Input) -> list[str]:
    """Return the first records with each known key that the first `lines` lack, and with a purchase if they do."""
    seen, words = pl.Series(lines), behaviours(settings)
    keys = {*FACTS, *CUSTOMERS * (not settings.user)}
    keys -= _filled(keys, seen)
    purchase = _value_among(word for word, meaning in words.items() if meaning == "buy")
    lacks_purchase = seen.str.contains(_value_among(words)).any() and not seen.str.contains(purchase).any()
    found = []
    for _, data in text.blocks(log, Layout("json"), 0):
        block = pl.Series([data]).cast(pl.String)
        late = _filled(keys, block)
        patterns, keys = [_key_among([key]) for key in sorted(late)], keys - late
        if lacks_purchase and block.str.contains(purchase).any():
            patterns, lacks_purchase = [*patterns, purchase], False
        for pattern in patterns:
            records = block.str.split("\n")[0]
            found += records.filter(records.str.contains(pattern)).head(ENOUGH).to_list()
    return list(dict.fromkeys(found))


def _filled(keys: Collection[str], texts: pl.Series) -> set[str]:
    """Return those of the keys that have a value somewhere in the texts."""
    matches = texts.str.extract_all(_key_among(keys)).explode(empty_as_null=True).drop_nulls().unique()
    return {fold_name(match.split('"')[1]) for match in matches}


def _key_among(names: Iterable[str]) -> str:
    return rf'"{_spelled(names)}"\s*:\s*[^n\s]'


def _value_among(words: Iterable[str]) -> str:
    return rf':\s*"{_spelled(words)}"'


def _spelled(words: Iterable[str]) -> str:
    """Return a pattern by which `userid` is also `userId` and `user_id`."""
    return f"(?i:{'|'.join('[ _.-]?'.join(map(pl.escape_regex, word)) for word in words)})"
