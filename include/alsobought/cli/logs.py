"""The command that lists, withdraws and restores the logs that were taken in."""

import json
from typing import Annotated

import typer

from alsobought.cli.options import AsJson, with_settings
from alsobought.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def logs(
    settings: Settings,
    withdraw: Annotated[
        list[str] | None,
        typer.Option(metavar="LOG", help="Remove this log's events, by its path or id. Repeatable."),
    ] = None,
    restore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LOG",
            help="Bring back a replaced delivery's events, or let a withdrawn log be read again. Repeatable.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the logs that were taken in or set aside, or withdraw or restore one."""
    from alsobought.cli.display import show_table
    from alsobought.ingest import inventory

    if withdraw:
        removed = inventory.withdraw(settings, withdraw)
        typer.echo(f"Withdrew {removed:,} events. `alsobought run` builds the model without them.", err=True)
    if restore:
        restored, needs_log = inventory.restore(settings, restore)
        if restored or not needs_log:
            typer.echo(
                f"Restored {restored:,} events. `alsobought run` builds the model with them.", err=True
            )
        if needs_log:
            typer.echo("Give the log to `alsobought run`, or leave it where the DAG finds it.", err=True)
    rows = inventory.listing(settings)
    if as_json:
        print(json.dumps({"logs": rows}))
    elif rows and not (withdraw or restore):
        show_table([name.replace("_", " ") for name in rows[0]], [list(row.values()) for row in rows])
