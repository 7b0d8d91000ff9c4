"""Commands that look up one list, with all the options of the API."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alsobought.cli.options import AsJson, gathering, with_settings
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.serving.answers import Answer

app = typer.Typer()

Count = Annotated[int, typer.Option("-n", help="How many items.")]
Explain = Annotated[bool, typer.Option("--explain", help="Add each item's cause to the JSON.")]
LIST_OPTIONS = {
    "placement": Annotated[
        str | None, typer.Option(help="A built-in placement, or one that the settings name.")
    ],
    "offset": Annotated[int | None, typer.Option(help="Skip this many items.")],
    "exclude": Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Leave this out. Repeatable.")],
    "category": Annotated[list[str] | None, typer.Option(help="Only items of this category. Repeatable.")],
    "filter": Annotated[list[str] | None, typer.Option(help="A condition, such as brand=Acme. Repeatable.")],
    "pin": Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Put this first. Repeatable.")],
    "boost": Annotated[
        list[str] | None,
        typer.Option(help="A condition and a factor for the score, such as brand=Acme*1.5. Repeatable."),
    ],
    "max_per_category": Annotated[int | None, typer.Option(help="At most so many of one category.")],
    "one_per": Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Show one item for each value in this column.")
    ],
}
with_list_options = gathering(
    "options", LIST_OPTIONS, lambda **given: {name: value for name, value in given.items() if value}
)


@app.command()
@with_settings
@with_list_options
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
@with_list_options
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
@with_list_options
def cart(
    settings: Settings,
    options: dict[str, Any],
    items: Annotated[
        list[str] | None, typer.Argument(help="Items that count as bought, oldest first.")
    ] = None,
    viewed: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="An item viewed before those. Repeatable.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="This user's stored history comes first.")] = None,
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
        events, n, user=user, candidates=candidate or None, explain=explain or not as_json, **options
    )
    _show("For this visit", answer, as_json)


@app.command()
@with_settings
@with_list_options
def popular(settings: Settings, options: dict[str, Any], n: Count = 10, as_json: AsJson = False) -> None:
    """Show the best-sellers, or with --placement trending the items that are rising."""
    from alsobought import Recommender

    _show("", Recommender(settings).popular(n, **options), as_json)


def _show(title: str, answer: "Answer", as_json: bool) -> None:
    from alsobought.cli.display import show_answer

    if as_json:
        print(json.dumps(answer))
    else:
        show_answer(title, answer)
