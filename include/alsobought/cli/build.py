"""Commands that take in logs and build generations."""

import datetime as dt
import json
from pathlib import Path
from typing import Annotated

import typer

from alsobought.cli.campaigns import export_all
from alsobought.cli.options import AsJson, with_settings, without_demo
from alsobought.core.errors import Refusal
from alsobought.core.process import prepare_for_a_run
from alsobought.settings import Settings

app = typer.Typer()

DAY_FORMATS = ["%Y-%m-%d"]
Force = Annotated[
    bool,
    typer.Option("--force", help="Go on even if columns seem swapped, or the volume or quality is poor."),
]


@app.command()
@with_settings
def run(
    settings: Settings,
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
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Let each log replace its earlier versions, on the days that it covers."
        ),
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            file_okay=False,
            help="Also write the new lists here, a Parquet file for each table.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Take in logs, build the model and publish it: the DAG's stages without Airflow."""
    prepare_for_a_run()
    from alsobought.pipeline.steps import run_all

    if replace and not logs:
        raise Refusal("--replace needs the logs that are to replace their earlier versions.")
    settings = without_demo(settings, logs) if logs else settings
    report = run_all(settings, logs or (), day=day and day.date(), force=force, replace=replace)
    if export:
        export_all(settings, report["generation"], export)
    if as_json:
        print(json.dumps(report))
        return
    print(f"Built generation {report['generation']} for {report['day']}.")
    from alsobought.cli.samples import show_samples

    show_samples(settings, report["generation"])
