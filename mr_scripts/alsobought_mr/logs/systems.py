"""What a shop system's layout says of a log's columns."""

import re
from collections.abc import Mapping
from itertools import count

from alsobought_mr.errors import Refusal
from alsobought_mr.layouts import LogLayout, fold_name
from alsobought_mr.logs.columns import OPTIONAL
from alsobought_mr.logs.sample import Column
from alsobought_mr.logs.vocabulary import CUSTOMERS

SETTINGS = {"undone": "quantity", "cancelled": "status"}
"""The setting that stands for a role, where it has another name."""


def wishes(layout: LogLayout, columns: list[Column], asked: Mapping[str, str]) -> dict[str, str]:
    """Return the header of each role. Where the settings ask for another, all that goes with the role gives way."""
    if layout.instead and "item" not in asked:
        raise Refusal(f"this is {layout.name}, which has no row for each item. {layout.instead}.")
    headers = {fold_name(column.name): column.name for column in reversed(columns)}
    found = (
        {}
        if layout.is_open or layout.instead
        else dict.fromkeys(("user", "behaviour", "amount", *OPTIONAL), "none")
    )
    for role, spellings in layout.columns.items():
        for number in count(1):
            names = [*map(fold_name, spellings.format(n=number).split("|")), *CUSTOMERS * (role == "user")]
            header = next((headers[name] for name in names if name in headers), None)
            if header and not (role == "item 2" and header in found.values()):
                found[role if number == 1 else f"{role}#{number}"] = header
            if not header or "{n}" not in spellings:
                break
    overruled = {role for role, name in asked.items() if fold_name(name) != fold_name(found.get(role, ""))}
    if "item" in overruled and "item#2" in found:
        raise Refusal(f"this is {layout.name}, with several items side by side. Leave input.item unset.")
    return {role: name for role, name in found.items() if _setting(role) not in overruled} | dict(asked)


def _setting(role: str) -> str:
    stem = re.split("[ #]", role)[0]
    return SETTINGS.get(stem, stem)
