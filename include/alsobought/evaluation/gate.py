"""The `evaluate` step: measure the new model, and refuse it if it is clearly worse than the live one."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from alsobought.backends import Counters
from alsobought.core.errors import Refusal
from alsobought.evaluation import sample
from alsobought.evaluation.presets import CLASSIC, same
from alsobought.evaluation.tune import threads
from alsobought.generations.generation import Manifest
from alsobought.pipeline.run import Run
from alsobought.stores.embedded import EmbeddedStore
from alsobought_mr.records import arrays
from alsobought_mr.records.tables import Lists

if TYPE_CHECKING:
    from alsobought.evaluation.evaluate import Evaluation

log = logging.getLogger(__name__)

FEWEST_USERS = 100
FEWEST_ITEMS = 20
"""With fewer held-out users, or fewer items in the live generation's lists, a fall may well be chance."""
COVERAGE = {
    "users_with_list": "the share of users with recommendations",
    "items_with_list": "the share of items with neighbours",
    "items_recommended": "the number of items that are recommended to anyone",
}


def measure(run: Run) -> "Evaluation | None":
    """Put the model's figures in the run's state."""
    from alsobought.evaluation import holdout  # these load the kernels, which Airflow's DAG parser must not
    from alsobought.evaluation.evaluate import MOST_USERS, Evaluation

    model, quality = run.state.model, run.state.quality
    quality.update(settings=run.settings.model.model_dump(), evaluation=[], holdout={})
    whole = holdout.split(sample.sampled(run), model)
    searched = quality.get("tuning", {}).get("trials")
    judges = whole and whole.among(holdout.RESERVED if searched else True, MOST_USERS)
    if not judges or not judges.users:
        return None
    evaluation = Evaluation(judges, model, threads(run))
    quality["evaluation"] = evaluation.rows()
    user_share = sample.user_share(sum(sample.window_volumes(run).values()))
    quality["holdout"] = {**evaluation.holdout(), "user_share": user_share}
    return evaluation


def evaluate(run: Run) -> Counters:
    evaluation, quality = measure(run), run.state.quality
    quality["coverage"] = _coverage(run)
    live = EmbeddedStore(run.settings.home).current()
    if not live or run.day < live.day:
        quality["gate"] = "Not judged, since it replaces no generation."
    elif not (faults := [*_collapses(run, live.manifest), *_falls(run, live.manifest, evaluation)]):
        quality["gate"] = f"Passed, against generation {live.id}."
    elif run.state.force:
        quality["gate"] = f"Published by force, though {'; '.join(faults)}."
        log.warning(quality["gate"])
    else:
        raise Refusal(
            f"The quality gate stopped the new generation: {'; '.join(faults)}. Generation {live.id} stays live. "
            "Check the newest logs and the model settings, or publish anyway with --force."
        )
    counters = {"users": quality["holdout"].get("users", 0), **quality["coverage"]}
    for row in quality["evaluation"]:
        name = f"{row['model']}_{row['metric']}"
        counters |= {name: row["value"], f"{name}_low": row["low"], f"{name}_high": row["high"]}
    return counters


def _coverage(run: Run) -> dict[str, float]:
    """Of the tables themselves, not of a sample."""
    similar, recommended = Lists(run.tables / "neighbours"), Lists(run.tables / "recommendations")
    listed = np.zeros(len(similar.size), bool)
    listed[recommended.columns["number"]] = True
    items = np.count_nonzero(arrays.load(run.tables / "items")["users"])
    return {
        "users_with_list": round(float(np.mean(recommended.size > 0)), 6),
        "items_with_list": round(float(np.count_nonzero(similar.size) / items), 6),
        "items_recommended": int(listed.sum()),
    }


def _collapses(run: Run, live: Manifest) -> Iterator[str]:
    share, now = run.settings.quality.min_coverage_share, run.state.quality["coverage"]
    before = live.quality.get("coverage", {})
    if before.get("items_recommended", 0) < FEWEST_ITEMS:
        return
    for key, what in COVERAGE.items():
        # Another model may rightly keep to fewer items. Its accuracy judges that.
        if now[key] < share * before[key] and (
            key != "items_recommended" or same(run.state.model, live.model)
        ):
            yield (
                f"coverage collapsed: {what} fell from {before[key]:,g} to {now[key]:,g}, "
                f"below quality.min_coverage_share={share}"
            )


def _falls(run: Run, live: Manifest, evaluation: "Evaluation | None") -> Iterator[str]:
    from alsobought.evaluation.metrics import AT, Estimate

    share, quality = run.settings.quality.min_ndcg_share, run.state.quality
    if not evaluation or evaluation.lab.users < FEWEST_USERS:
        return
    now, limit = _ndcg(quality), f"clearly below quality.min_ndcg_share={share} of it"

    # Poor logs: the same settings do far worse than they did.
    then = live.quality.get("holdout", {})
    if (
        live.quality.get("settings") == quality["settings"]
        and then.get("users", 0) >= FEWEST_USERS
        and then["carts"] == quality["holdout"]["carts"]
        and now["high"] < share * (before := _ndcg(live.quality))["low"]
    ):
        yield f"NDCG@10 is {now['value']:.4f} where the live generation had {before['value']:.4f}, {limit}"

    # Poor settings: they do far worse than the live ones on the same users. Going back to classic is allowed.
    ours, classic = (evaluation.hits(evaluation.lists[name]).ndcg() for name in ("model", "classic"))
    if Estimate.of(ours - share * classic).high < 0 and not same(run.state.model, live.model):
        theirs = evaluation.hits(evaluation.lab.recommend(CLASSIC | live.model, AT)).ndcg()
        if Estimate.of(ours - share * theirs).high < 0:
            yield f"NDCG@10 is {ours.mean():.4f} where the live model now has {theirs.mean():.4f}, {limit}"


def _ndcg(quality: dict[str, Any]) -> dict[str, Any]:
    return next(row for row in quality["evaluation"] if (row["model"], row["metric"]) == ("model", "ndcg"))
