"""`alsobought cluster` and `alsobought doctor`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from alsobought.cli.options import AsJson, with_settings
from alsobought.core.errors import Problem
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.cluster.local import Status

app = typer.Typer()
group = typer.Typer(help="Real HDFS, YARN, Hive, HBase and Phoenix on this machine.", no_args_is_help=True)
app.add_typer(group, name="cluster")


@group.command()
@with_settings
def up(
    settings: Settings,
    parts: Annotated[
        list[str] | None, typer.Argument(help="Any of hadoop, hive, hbase and phoenix; all by default.")
    ] = None,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay until interrupted or a daemon stops, then stop all.")
    ] = False,
) -> None:
    """Start the cluster, or whichever of its daemons have stopped. Needs a JDK 17 and Maven."""
    from alsobought.cluster import LocalCluster
    from alsobought.cluster.daemons import PARTS

    cluster = LocalCluster(settings)
    cluster.up(parts or PARTS)
    _show(cluster.status())
    if foreground:
        cluster.watch()


@group.command()
@with_settings
def down(settings: Settings) -> None:
    """Stop the cluster and any job on it. Its data stays."""
    from alsobought.cluster import LocalCluster

    cluster = LocalCluster(settings)
    cluster.down()
    typer.echo(f"No cluster is running in {cluster.home} now.", err=True)


@group.command()
@with_settings
def status(settings: Settings, as_json: AsJson = False) -> None:
    """List the daemons. Fails unless all of them are running."""
    from alsobought.cluster import LocalCluster

    cluster = LocalCluster(settings)
    entries = cluster.status()
    if as_json:
        typer.echo(json.dumps({"daemons": [asdict(entry) for entry in entries]}))
    else:
        _show(entries)
    if not entries:
        raise Problem(f"{cluster.home} has no cluster. Start one with `alsobought cluster up`.")
    if any(entry.state != "running" for entry in entries):
        raise Problem(
            f"Not every daemon is running. `alsobought cluster up` starts those that have stopped; "
            f"their logs are in {cluster.folder / 'logs'}."
        )


@app.command()
@with_settings
def doctor(settings: Settings, as_json: AsJson = False) -> None:
    """Try everything that a run depends on, and give the remedy for each failure."""
    from alsobought.tools.doctor import examine

    findings = []
    for finding in examine(settings):
        findings.append(finding)
        if not as_json:
            detail = finding.detail.replace("\n", "\n" + " " * 21)
            typer.echo(f"{finding.check:<12}{finding.state:<9}{detail}")
    if as_json:
        typer.echo(json.dumps({"checks": [asdict(finding) for finding in findings]}))
    if failed := [finding.check for finding in findings if finding.state == "failed"]:
        raise Problem(f"These checks failed: {', '.join(failed)}.")


def _show(entries: "list[Status]") -> None:
    for entry in entries:
        pid = f"pid {entry.pid}" if entry.pid else ""
        typer.echo(f"{entry.daemon:<17}{entry.state:<10}{entry.address:<17}{pid}".rstrip())
