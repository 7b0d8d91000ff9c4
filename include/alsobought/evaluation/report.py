"""What `alsobought evaluate` shows."""

import datetime as dt
from typing import Any

from alsobought.core.errors import Refusal
from alsobought.evaluation.gate import measure
from alsobought.evaluation.sample import sample
from alsobought.evaluation.tune import tune
from alsobought.pipeline.plan import plan
from alsobought.pipeline.run import Run
from alsobought.serving.display import show_table
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedStore

METRICS = {
    "ndcg": "NDCG",
    "recall": "recall",
    "hit_rate": "hit rate",
    "coverage": "coverage",
    "popularity_bias": "popularity bias",
}


def findings(settings: Settings, day: dt.date | None) -> dict[str, Any]:
    """Those of the live generation or, for another day or other model settings, fresh ones."""
    if not settings.home.is_dir():
        raise Refusal(f"There is no generation in {settings.home}. Build one with `alsobought run LOGS`.")
    live = EmbeddedStore(settings.home).current()
    if live and day in (None, live.day) and "evaluation" in (quality := live.manifest.quality):
        asked = settings.model.model_dump(exclude_unset=True)
        if asked.items() <= quality["settings"].items():
            return {"generation": live.id, "day": str(live.day), "model": live.manifest.model, **quality}
    run = Run.start(settings, [], day or (live.day if live else None), force=True)
    try:
        for step in (plan, sample, tune, measure):
            step(run)
    finally:
        run.discard()
    return {"generation": None, "day": str(run.day), "model": run.state.model, **run.state.quality}


def show(found: dict[str, Any]) -> None:
    subject = f"Generation {found['generation']}" if found["generation"] else "These settings (not published)"
    print(f"{subject}, for {found['day']}, with the {found['model']['preset']} preset.")
    if "tuning" in found:
        print(found["tuning"]["reason"])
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
    if "gate" in found:
        print(f"\nQuality gate: {found['gate']}")


def _interval(row: dict[str, Any]) -> str:
    return "{value:.4f} ({low:.4f} to {high:.4f})".format(**row)
