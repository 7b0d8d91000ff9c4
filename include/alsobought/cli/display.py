"""Tables for a terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from alsobought.serving.answers import Answer


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Columns with nothing in them are left out. In a pipe, a row is always one line."""
    listed = list(rows)
    shown = [at for at in range(len(header)) if not listed or any(row[at] is not None for row in listed)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at in shown:
        numeric = any(isinstance(row[at], int | float) for row in listed)
        table.add_column(header[at], justify="right" if numeric else "left", overflow="fold")
    for row in listed:
        table.add_row(*(_cell(row[at]) for at in shown))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(_cell(title), style="bold")
    console.print(table)


def show_answer(title: str, answer: Answer) -> None:
    fields = list(answer["items"][0].get("fields", ())) if answer["items"] else []
    rows = (
        (
            *(rank, item["item_id"], item.get("name"), item.get("category"), item["score"], item["source"]),
            item.get("because_name") or item.get("because"),
            *item.get("fields", {}).values(),
        )
        for rank, item in enumerate(answer["items"], 1)
    )
    if title and {item["source"] for item in answer["items"]} == {"popular"}:
        title = f"{title}: the model has nothing to show, so these are popular items"
    show_table(("#", "item", "name", "category", "score", "source", "because of", *fields), rows, title)


def _cell(value: object) -> Text:
    """Names come from the shop's files, so neither markup nor control characters in them take effect."""
    if isinstance(value, float):
        value = f"{value:.{max(4, 2 - Decimal(value).adjusted())}f}"  # at least three significant digits
    text = "" if value is None else str(value)
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))
