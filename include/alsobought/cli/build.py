"""Commands that take in logs and build generations."""

import datetime as dt
import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from alsobought.cli.options import AsJson, with_settings, without_demo
from alsobought.core.errors import Problem
from alsobought.generations.tables import exported
from alsobought.settings import Settings

app = typer.Typer()

DAY_FORMATS = ["%Y-%m-%d"]
Force = Annotated[bool, typer.Option("--force", help="Publish even if the day's volume or quality is poor.")]


@app.command()
@with_settings
def run(
    settings: Settings,
    context: typer.Context,
    logs: Annotated[
        list[str] | None,
        typer.Argument(help="Files or folders, local or hdfs://. Without any, the stored events are used."),
    ] = None,
    day: Annotated[
        dt.datetime | None,
        typer.Option(
            formats=DAY_FORMATS, metavar="DAY", help="The model's day; the newest in the logs by default."
        ),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Take in logs, build the model and publish it: the DAG's stages without Airflow."""
    from alsobought.pipeline.steps import run_all

    settings = without_demo(context, settings, logs) if logs else settings
    report = run_all(settings, logs or (), day=day and day.date(), force=force)
    print(json.dumps(report) if as_json else f"Built generation {report['generation']} for {report['day']}.")


@app.command()
@with_settings
def export(
    settings: Settings,
    table: Annotated[str, typer.Argument(help=f"One of {', '.join(exported())}.")],
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        typer.Option(help="jsonl, csv or parquet; by default from --out's ending, else jsonl."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of to stdout.")] = None,
) -> None:
    """Write a table of the live generation."""
    import sys

    from alsobought.core.files import replacing
    from alsobought.generations.archive import Archive
    from alsobought.generations.export import write

    if table not in exported():
        raise typer.BadParameter(f"Choose from {', '.join(exported())}.", param_hint="TABLE")
    live = Archive(settings.home).live()
    if not live:
        raise Problem(f"There is no generation in {settings.home}. Build one with `alsobought run LOGS`.")
    if not out:
        write(live.batches(exported()[table]), format or "jsonl", sys.stdout.buffer)
        return
    ending = out.suffix.lower().removeprefix(".")
    if not format and ending in ("gz", "tsv", "xls", "xlsx", "zip"):
        raise Problem(f"Cannot write a .{ending} file. End the name with .jsonl, .csv or .parquet.")
    with replacing(out) as file:
        write(live.batches(exported()[table]), format or ending, file)


@app.command()
@with_settings
def forget(
    settings: Settings,
    users: Annotated[
        list[str], typer.Argument(metavar="USER...", help="Their customer, visitor, session or order ids.")
    ],
) -> None:
    """Remove people from stored events, rejected rows and every store, and keep them out of later runs."""
    from alsobought.pipeline.forget import forget

    removed = forget(settings, users)
    print(
        f"Removed {removed['events']:,} events and {removed['rejected_rows']:,} rejected rows, "
        f"and rewrote {removed['generations']:,} generations. The shop's own log files were not touched."
    )
