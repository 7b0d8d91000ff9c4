"""Commands that show and erase what is stored about people."""

import json
from typing import Annotated

import typer

from alsobought.cli.options import AsJson, with_settings
from alsobought.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def person(
    settings: Settings,
    user: Annotated[str, typer.Argument(help="Their id. A guest is visitor~ID, session~ID or order~ID.")],
    as_json: AsJson = False,
) -> None:
    """Show everything that is stored about a person: their events, visitor ids and lists."""
    from alsobought.cli.display import show_table
    from alsobought.pipeline.person import person

    found = person(settings, user)
    if as_json:
        print(json.dumps(found))
        return
    if events := found["events"]:
        names = [name for name in events[0] if any(event[name] for event in events)]
        show_table(names, [[event[name] for name in names] for event in events])
    else:
        print("No event of theirs is stored.")
    rows = {
        "joined visitors": found["visitors"],
        "shared visitors": found["shared_visitors"],
        **found["lists"],
        **{f"shown {each['time']}": each["items"] for each in found["shown"]},
        **{f"rejected line {row['line']}": [row["text"]] for row in found["rejected_rows"]},
    }
    if filled := [[name, ", ".join(values)] for name, values in rows.items() if values]:
        show_table(["also stored", ""], filled)


@app.command()
@with_settings
def forget(
    settings: Settings,
    users: Annotated[
        list[str],
        typer.Argument(metavar="USER...", help="Their ids. A guest is visitor~ID, session~ID or order~ID."),
    ],
) -> None:
    """Remove people and their visitor ids from stored events, rejected rows and every store, for good."""
    from alsobought.pipeline.forget import forget

    removed = forget(settings, users)
    print(
        f"Removed {removed['events']:,} events and {removed['rejected_rows']:,} rejected rows, "
        f"and rewrote {removed['generations']:,} generations. The shop's own log files were not touched."
    )
