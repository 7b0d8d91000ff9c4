"""The command that says how good the recommendations are."""

import datetime as dt
import json
from typing import Annotated, Any

import typer

from alsobought.cli.build import DAY_FORMATS
from alsobought.cli.options import AsJson, with_settings
from alsobought.settings import Settings

app = typer.Typer()

METRICS = {
    "ndcg": "NDCG",
    "recall": "recall",
    "hit_rate": "hit rate",
    "coverage": "coverage",
    "popularity_bias": "popularity bias",
}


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
    from alsobought.pipeline.steps import findings

    found = findings(settings, day and day.date())
    if as_json:
        print(json.dumps(found))
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    from alsobought.cli.display import show_table

    subject = f"Generation {found['generation']}" if found["generation"] else "These settings (not published)"
    print(f"{subject}, for {found['day']}, with the {found['model']['preset']} preset.")
    if holdout := found["holdout"]:
        carts = ", newcomers among them shown half of their items" if holdout["carts"] else ""
        print(f"\nTop ten of {holdout['users']:,} users after {holdout['cut']}{carts}; 95% intervals.")
        rows = (
            [name, *(_interval(row) for row in found["evaluation"] if row["metric"] == metric)]
            for metric, name in METRICS.items()
        )
        show_table(["metric", *dict.fromkeys(row["model"] for row in found["evaluation"])], rows)
    else:
        print(
            "There is nothing to measure: in the newest tenth of the events, no user goes on to a known item."
        )
    if placements := found.get("placements"):
        print("\nEach placement on its own question, as NDCG@10.")
        figures = [
            [name, each["questions"], each["ndcg"], each["popular"]] for name, each in placements.items()
        ]
        show_table(["placement", "questions", "model", "best-sellers"], figures)
    if learned := found.get("tuning", {}).get("ranker"):
        print("\nNDCG@10 with and without the ranker, on the newest tenth of its training sample.")
        show_table(
            ["asked for", "questions", "ranked", "unranked", "ranker"],
            (
                [
                    kind,
                    f"{each['questions']:,}",
                    f"{each['ranked']:.4f}",
                    f"{each['unranked']:.4f}",
                    "used" if each["used"] else "not used",
                ]
                for kind, each in learned.items()
            ),
        )
    if "gate" in found:
        print(f"\nQuality gate: {found['gate']}")


def _interval(row: dict[str, Any]) -> str:
    return "{value:.4f} ({low:.4f} to {high:.4f})".format(**row)
