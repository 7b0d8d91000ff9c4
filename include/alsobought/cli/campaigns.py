"""Commands that write lists for mail campaigns and other systems."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from alsobought.cli.options import with_settings
from alsobought.core.errors import Problem
from alsobought.core.files import replacing
from alsobought.generations.tables import PLACEMENTS, Table, exported
from alsobought.settings import Settings

if TYPE_CHECKING:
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
    guests: Annotated[
        bool, typer.Option("--guests", help="Also write the lists of visitors and guests.")
    ] = False,
) -> None:
    """Write the live generation's lists, with the catalogue's names and the rules applied."""
    from alsobought.serving import campaigns

    if table not in (known := {**exported(), **PLACEMENTS, **settings.placements}):
        raise typer.BadParameter(f"Choose from {', '.join(known)}.", param_hint="TABLE")
    live = _live(settings)
    with _output(format=format, out=out) as (chosen, file):
        campaigns.write(settings, live, table, format=chosen, file=file, with_guests=guests)


def export_all(settings: Settings, generation: str, folder: Path) -> None:
    """Write the table of each placement that a generation has, side by side, as TABLE.parquet."""
    from alsobought.generations.archive import Archive
    from alsobought.serving import campaigns
    from alsobought.stores.customers import fetch_customers

    fetch_customers(settings, built := Archive(settings.home).get(generation))

    def write(table: Table) -> None:
        path = folder / f"{table.name}.parquet"
        if table not in built.tables:  # An earlier model's lists must not pass for this one's.
            path.unlink(missing_ok=True)
            return
        with replacing(path) as file:
            campaigns.write(settings, built, table.name, format="parquet", file=file)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, PLACEMENTS.values()))


@app.command()
@with_settings
def buyers(
    settings: Settings,
    item: Annotated[str, typer.Argument(help="The item's id.")],
    n: Annotated[int, typer.Option("-n", min=1, help="At most so many.")] = 1_000,
    format: Format = None,
    out: Out = None,
) -> None:
    """Write the customers who are likeliest to buy an item."""
    from alsobought.generations.export import write
    from alsobought.serving import campaigns
    from alsobought.stores.customers import fetch_customers

    fetch_customers(settings, live := _live(settings))
    found = campaigns.buyers(settings, live, item, n)
    with _output(format=format, out=out) as (chosen, file):
        write(iter([found]), chosen, file)


def _live(settings: Settings) -> "Generation":
    from alsobought.generations.archive import Archive

    if not (live := Archive(settings.home).live()):
        raise Problem(f"There is no generation in {settings.home}. Build one with `alsobought run LOGS`.")
    return live


@contextmanager
def _output(*, format: str | None, out: Path | None) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the format and the file to write to."""
    if not out:
        yield format or "jsonl", sys.stdout.buffer
        return
    ending = out.suffix.lower().removeprefix(".")
    if not format and ending in ("gz", "tsv", "xls", "xlsx", "zip"):
        raise Problem(f"Cannot write a .{ending} file. End the name with .jsonl, .csv or .parquet.")
    with replacing(out) as file:
        yield format or ending, file
