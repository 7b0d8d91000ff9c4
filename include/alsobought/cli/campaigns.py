"""Commands that write lists for mail campaigns and other systems."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alsobought.cli.options import with_settings
from alsobought.core.errors import Problem
from alsobought.generations.tables import PLACEMENTS, exported
from alsobought.settings import Settings

if TYPE_CHECKING:
    import polars as pl

    from alsobought.generations.generation import Generation

app = typer.Typer()

Format = Annotated[
    Literal["jsonl", "csv", "parquet"] | None,
    typer.Option(help="jsonl, csv or parquet; by default from --out's ending, else jsonl."),
]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of to stdout.")]


@app.command()
@with_settings
def export(
    settings: Settings,
    table: Annotated[str, typer.Argument(help=f"A placement, or one of the tables {', '.join(exported())}.")],
    format: Format = None,
    out: Out = None,
) -> None:
    """Write the live generation's lists, with the catalogue's names and the rules applied."""
    from alsobought.serving import campaigns

    if table not in (known := {**exported(), **PLACEMENTS, **settings.placements}):
        raise typer.BadParameter(f"Choose from {', '.join(known)}.", param_hint="TABLE")
    _write(campaigns.batches(settings, _live(settings), table), format=format, out=out)


@app.command()
@with_settings
def buyers(
    settings: Settings,
    item: str,
    n: Annotated[int, typer.Option("-n", min=1, help="At most so many.")] = 1_000,
    format: Format = None,
    out: Out = None,
) -> None:
    """Write the customers who are likeliest to buy an item."""
    from alsobought.serving import campaigns

    _write(iter([campaigns.buyers(_live(settings), item, n)]), format=format, out=out)


def _live(settings: Settings) -> "Generation":
    from alsobought.generations.archive import Archive

    if not (live := Archive(settings.home).live()):
        raise Problem(f"There is no generation in {settings.home}. Build one with `alsobought run LOGS`.")
    return live


def _write(batches: Iterator["pl.DataFrame"], *, format: str | None, out: Path | None) -> None:
    from alsobought.core.files import replacing
    from alsobought.generations.export import write

    if not out:
        write(batches, format or "jsonl", sys.stdout.buffer)
        return
    ending = out.suffix.lower().removeprefix(".")
    if not format and ending in ("gz", "tsv", "xls", "xlsx", "zip"):
        raise Problem(f"Cannot write a .{ending} file. End the name with .jsonl, .csv or .parquet.")
    with replacing(out) as file:
        write(batches, format or ending, file)
