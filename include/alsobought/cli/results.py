"""Commands that serve generations, list them and go back to one."""

import json
from typing import Annotated

import typer

from alsobought.cli.options import AsJson, with_settings
from alsobought.core.errors import Refusal
from alsobought.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def serve(
    settings: Settings,
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help="api.port by default.")] = None,
    host: Annotated[str | None, typer.Option(help="api.host by default.")] = None,
) -> None:
    """Serve the REST API until interrupted."""
    from alsobought.serving.server import serve

    serve(settings, host or settings.api.host, port or settings.api.port)


@app.command()
@with_settings
def results(settings: Settings, as_json: AsJson = False) -> None:
    """Show what each placement earned and how the experiments stand, as of the last run."""
    from alsobought.cli.display import show_table
    from alsobought.core.home import Home
    from alsobought.feedback.results import HOW_TO, Results

    found = Results.of(Home(settings.home)) or Results()
    if as_json:
        print(found.model_dump_json())
        return
    if not found.placements and not found.experiments:
        print(HOW_TO)
        return
    show_table(
        ["placement", "day", "lists", "people", "clicks", "orders", "revenue"],
        [
            [name, str(day or "all"), *counts, f"{revenue:,.2f}"]
            for name, day, *counts, revenue in found.frame().rows()
        ],
    )
    print(
        found.note, f"{found.dropped_lists:,} more lists could not be recorded." * bool(found.dropped_lists)
    )
    for name, outcome in found.experiments.items():
        print(f"\nExperiment {name}: {outcome.verdict}")
        show_table(
            ["arm", "people", "buyers", "revenue", outcome.measure, "over the control"],
            [
                [arm, each.people, each.buyers, f"{each.revenue:,.2f}", f"{each.per_person:.4g}", each.range]
                for arm, each in outcome.arms.items()
            ],
        )
        if outcome.in_several_arms:
            print(f"{outcome.in_several_arms:,} more people met several arms, and are left out.")


@app.command()
@with_settings
def generations(settings: Settings, as_json: AsJson = False) -> None:
    """List the generations that are kept, newest first."""
    from alsobought.cli.display import show_table
    from alsobought.generations.archive import Archive

    listed = Archive(settings.home).listing(settings.retention.generation_hours)
    if as_json:
        print(json.dumps({"generations": listed}))
    elif listed:
        show_table(list(listed[0]), [list(row.values()) for row in listed])
    else:
        print(f"There is no generation in {settings.home}.")


@app.command()
@with_settings
def rollback(
    settings: Settings,
    generation: Annotated[str | None, typer.Argument(help="The one before the live one by default.")] = None,
) -> None:
    """Make an earlier generation live again, in every store."""
    from alsobought.publishing import switching

    live = switching.rollback(settings, generation)
    print(f"Generation {live.id} for {live.day} is live.")


@app.command()
@with_settings
def hive_report(
    settings: Settings,
    name: Annotated[str | None, typer.Argument(help="Without one, the reports are listed.")] = None,
    n: Annotated[int, typer.Option("-n", min=1, max=100_000, help="At most so many rows.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Run one of the Hive reports."""
    import alsobought_hql
    from alsobought.cli.display import show_table
    from alsobought.stores.hive_session import session

    known = alsobought_hql.reports()
    if not name:
        header, rows = ["report", "shows"], list(known.items())
    elif name not in known:
        raise Refusal(f"There is no report {name!r}. Choose from {', '.join(known)}.")
    else:
        with session(settings) as warehouse:
            rows = warehouse.run(f"reports/{name}.hql", limit=n)
            header = [column[0].rpartition(".")[2] for column in warehouse.cursor.description]
    if as_json:
        print(json.dumps({"rows": [dict(zip(header, row, strict=True)) for row in rows]}))
    else:
        show_table(header, rows)
