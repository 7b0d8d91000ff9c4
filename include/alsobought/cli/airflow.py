"""The demo, Airflow itself, backfills and the report."""

import datetime as dt
import sys
from pathlib import Path
from typing import Annotated

import typer

from alsobought.cli.build import DAY_FORMATS, Force
from alsobought.cli.options import is_missing, with_settings, without_demo
from alsobought.settings import Settings
from alsobought.tools.airflow.environment import SettingsOptions

app = typer.Typer()


def _options(context: typer.Context) -> SettingsOptions:
    return SettingsOptions(context.params["config"], context.params["overrides"] or ())


@app.command()
@with_settings
def demo(
    settings: Settings,
    context: typer.Context,
    remove: Annotated[bool, typer.Option("--remove", help="Take the demo out of the home.")] = False,
) -> None:
    """Run the Airflow DAG on real grocery purchases, and show what goes with what."""
    from alsobought.tools import demo
    from alsobought.tools.demo import show

    if not remove:
        show.tell(show.build(settings, _options(context)), context.params["home"])
    elif demo.is_in(settings.home):
        demo.remove(settings.home)
        print(f"Removed the demo from {settings.home}.")
    else:
        print(f"There is no demo in {settings.home}.")


@app.command()
@with_settings
def up(
    settings: Settings,
    context: typer.Context,
    foreground: Annotated[bool, typer.Option("--foreground", help="Stay until Airflow stops.")] = False,
) -> None:
    """Start Airflow with its UI, and the DAG loaded and unpaused."""
    from alsobought.ingest.finding import place_of_logs
    from alsobought.tools.airflow.local import USER, LocalAirflow

    settings = without_demo(settings)
    airflow = LocalAirflow(settings)
    airflow.up(_options(context))
    if not settings.airflow.logs:
        Path(place_of_logs(settings)).mkdir(exist_ok=True)
    source = settings.sql.source_table or place_of_logs(settings)
    if not settings.sql.source_table and is_missing(source):
        source += ", which does not exist yet"
    password = f"the password {airflow.password}, which is" if sys.stdout.isatty() else "the password"
    print(f"Airflow is at {airflow.url}")
    print(f"Sign in as {USER} with {password} in {airflow.passwords}")
    print(f"Each night the DAG reads {source}")
    print("Trigger it to build now. The results are under 'Also bought' in the menu.", flush=True)
    if foreground:
        airflow.watch()


@app.command()
@with_settings
def down(settings: Settings) -> None:
    """Stop Airflow. A task that was running is tried again after the next `up`."""
    from alsobought.tools.airflow.local import LocalAirflow

    print("Airflow has stopped." if LocalAirflow(settings).down() else "Airflow was not running.")


@app.command()
@with_settings
def backfill(
    settings: Settings,
    first: Annotated[dt.datetime, typer.Argument(formats=DAY_FORMATS, metavar="FROM", help="The first day.")],
    last: Annotated[dt.datetime, typer.Argument(formats=DAY_FORMATS, metavar="TO", help="The last day.")],
    logs: Annotated[
        list[str] | None, typer.Argument(help="Files or folders to take in first; airflow.logs by default.")
    ] = None,
    force: Force = False,
) -> None:
    """Build each day from FROM to TO that has events, without Airflow. A newer live day stays live."""
    from alsobought.pipeline.backfill import backfill

    settings = without_demo(settings, logs or ())
    for report in backfill(settings, first.date(), last.date(), logs or (), force):
        print(f"Built generation {report['generation']} for {report['day']}.", flush=True)


@app.command()
@with_settings
def report(
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
) -> None:
    """Write an overview of the live generation as one HTML file that works offline."""
    from alsobought.core.files import replace_text
    from alsobought.overview import render

    replace_text(out, render.report(settings))
    typer.echo(f"Wrote {out}", err=True)
