"""Commands that look up one list, with all the options of the API."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alsobought.cli.options import AsJson, gathering, with_settings
from alsobought.serving.query import REPEATABLE, Options
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.serving.answers import Answer

app = typer.Typer()

Count = Annotated[int, typer.Option("-n", help="How many items.")]
Explain = Annotated[bool, typer.Option("--explain", help="Add each item's cause to the JSON.")]


def _option(name: str) -> Any:
    """Make a command's option of a field of the query."""
    field, is_list = Options.model_fields[name], name in REPEATABLE
    kind = list[str] if is_list else int if field.annotation is int else str
    return Annotated[kind | None, typer.Option(help=f"{field.description}{' Repeatable.' * is_list}")]


def _with_options(*names: str) -> Any:
    options = {name: _option(name) for name in Options.model_fields if name not in ("n", "explain", *names)}
    return gathering(
        "options", options, lambda **given: {name: value for name, value in given.items() if value}
    )


@app.command()
@with_settings
@_with_options()
def similar(
    settings: Settings,
    options: dict[str, Any],
    item: Annotated[str, typer.Argument(help="The item's id.")],
    n: Count = 10,
    as_json: AsJson = False,
) -> None:
    """Show the items that go with an item."""
    from alsobought import Recommender

    recommender = Recommender(settings)
    answer, product = recommender.similar(item, n, **options), recommender.product(item)
    named = f"{product.name} ({item})" if product and product.name else item
    is_backed = any(each["source"] == "cf" for each in answer["items"])
    _show(f"Customers who chose {named} also chose" if is_backed else f"Shown with {named}", answer, as_json)
    if not product and not is_backed:
        for match in recommender.search(item, 3):
            typer.echo(f"Did you mean the id {match.item_id!r}?", err=True)


@app.command()
@with_settings
@_with_options("user")
def recommend(
    settings: Settings,
    options: dict[str, Any],
    user: Annotated[str, typer.Argument(help="The user's id.")],
    n: Count = 10,
    explain: Explain = False,
    as_json: AsJson = False,
) -> None:
    """Show the items for a user, and which of the user's own items caused each."""
    from alsobought import Recommender

    _show(
        f"For {user}",
        Recommender(settings).recommend(user, n, explain=explain or not as_json, **options),
        as_json,
    )


@app.command()
@with_settings
@_with_options()
def cart(
    settings: Settings,
    options: dict[str, Any],
    items: Annotated[
        list[str] | None, typer.Argument(help="Items that count as bought, oldest first.")
    ] = None,
    viewed: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="An item viewed before those. Repeatable.")
    ] = None,
    candidate: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Order exactly these. Repeatable.")
    ] = None,
    n: Annotated[
        int | None, typer.Option("-n", help="How many items; ten, or all candidates, by default.")
    ] = None,
    explain: Explain = False,
    as_json: AsJson = False,
) -> None:
    """Show the items for a cart or a visit in progress."""
    from alsobought import Recommender

    events: list[Any] = [*({"item_id": id, "behaviour": "click"} for id in viewed or ()), *(items or ())]
    answer = Recommender(settings).cart(
        events, n, candidates=candidate or None, explain=explain or not as_json, **options
    )
    _show("For this visit", answer, as_json)


@app.command()
@with_settings
@_with_options()
def popular(settings: Settings, options: dict[str, Any], n: Count = 10, as_json: AsJson = False) -> None:
    """Show the best-sellers, or with --placement trending the items that are rising."""
    from alsobought import Recommender

    _show("", Recommender(settings).popular(n, **options), as_json)


@app.command()
@with_settings
@_with_options("offset", "fields")
def why(
    settings: Settings,
    options: dict[str, Any],
    wanted: Annotated[str, typer.Argument(metavar="ITEM", help="The item that is, or is not, in the list.")],
    item: Annotated[str | None, typer.Option(help="The item whose page is asked about.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show an item's rank and evidence in the list for an item or a user, or what keeps it out."""
    from alsobought import Recommender

    found = Recommender(settings).why(wanted, item=item, **options)
    place = f"is number {found['rank']:,}" if found["rank"] else "is not in the list"
    print(json.dumps(found) if as_json else f"{wanted} {place}: {found['reason']}.")


def _show(title: str, answer: "Answer", as_json: bool) -> None:
    from alsobought.cli.display import show_answer

    if as_json:
        print(json.dumps(answer))
    else:
        show_answer(title, answer)
