"""The command that says how good the recommendations are."""

import datetime as dt
import json
from typing import Annotated

import typer

from alsobought.cli.build import DAY_FORMATS
from alsobought.cli.options import AsJson, with_settings
from alsobought.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def evaluate(
    settings: Settings,
    day: Annotated[
        dt.datetime | None,
        typer.Option(formats=DAY_FORMATS, metavar="DAY", help="The model's day; the live one by default."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the live model's accuracy beside classic and popular items, or try other model settings."""
    from alsobought.evaluation import report

    found = report.findings(settings, day and day.date())
    if as_json:
        print(json.dumps(found))
    else:
        report.show(found)
