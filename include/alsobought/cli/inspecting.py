"""The command that shows how logs would be read."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alsobought.cli.options import with_settings
from alsobought.core.errors import Refusal
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.ingest.preview import Preview

app = typer.Typer()

FILES = 10
"""This many logs of a folder are opened, spread from its first to its last."""


@app.command()
@with_settings
def inspect(
    settings: Settings, logs: Annotated[list[str], typer.Argument(help="Files or folders, local or hdfs://.")]
) -> None:
    """Show how logs would be read: the format, the columns, some events and the settings. Stores nothing."""
    from alsobought.ingest.finding import find_all
    from alsobought.ingest.judgement import judge
    from alsobought.ingest.preview import preview
    from alsobought_mr.logs.doubts import Question

    found = []
    for place in logs:
        here = find_all(settings, [place])
        spread = sorted({number * (len(here) - 1) // (FILES - 1) for number in range(FILES)})
        found += [here[number] for number in spread]
        if len(here) > FILES:
            print(f"{place} holds {len(here):,} logs. These are {FILES} of them.\n")

    shown, tallies, refused = [], {}, 0
    for each in found:
        try:
            with tempfile.TemporaryDirectory() as work, each.on_disk(Path(work)) as path:
                seen = preview(path, each.name, settings.input.for_readers())
            if not seen:
                print(f"{each.name} has no rows.\n")
                continue
            print(each.name)
            if (seen.format, seen.columns) not in shown:
                shown.append((seen.format, seen.columns))
                _show_reading(seen)
            _show_outcomes(seen)
            tallies[each.name] = seen.tally
        except Refusal as refusal:
            refused += 1
            print(f"{refusal}".rstrip(), end="\n\n")
            if isinstance(refusal, Question):
                rows = ([c.name, "  ".join(list(dict.fromkeys(c.filled))[:3])] for c in refusal.columns[:100])
                _show_table("The columns and their first values:", rows)
    reasons = judge(tallies, settings.input, clicks_before=False)
    for reason in dict.fromkeys(reasons.values()):
        print(reason, end="\n\n")
    if refused := refused + len(reasons):
        raise Refusal(f"A run would set aside {refused} of the {len(found)} logs that were opened.")


def _show_reading(seen: "Preview") -> None:
    from alsobought_mr.logs.doubts import SETTINGS_FILE, as_toml

    print(f"\nFormat: {seen.format}\n")
    _show_table("Columns:", seen.columns.items())
    if seen.unused:
        print(seen.unused, end="\n\n")
    if len(seen.events):
        _show_table("First events:", [seen.events.columns, *seen.events.fill_null("").rows()])
    if seen.settings:
        print(f"These settings in {SETTINGS_FILE} fix that choice:\n\n{as_toml(seen.settings)}\n")


def _show_outcomes(seen: "Preview") -> None:
    from alsobought.ingest.judgement import outcomes

    rows = [(f"{count:>9,}", text) for count, text in outcomes(seen.tally)]
    _show_table(f"Of {'its' if seen.is_complete else 'its first'} {seen.tally['read']:,} rows:", rows)


def _show_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    """A cell's control characters are shown as escapes, so that a log cannot steer the terminal."""
    cells = [[cell[:70] if cell.isprintable() else ascii(cell[:70]) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in cells)
    print(title, *lines, "", sep="\n")
