"""The step that measures the new model and passes it through the quality gate."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import polars as pl

from alsobought.core import remedies
from alsobought.core.errors import Refusal
from alsobought.core.files import sync
from alsobought.evaluation.sample import user_share
from alsobought.generations.archive import Archive
from alsobought.generations.manifest import Quality, StepReport
from alsobought.models.rankers import Trained
from alsobought.pipeline.building import STAGE_STEPS, last_stage
from alsobought.pipeline.intake import Plan, plan
from alsobought.pipeline.jobs import local_runner
from alsobought.pipeline.products import Products, catalogue, opened
from alsobought.pipeline.run import Run, step
from alsobought.pipeline.tuning import Sampled, Tuned, sample, tune

if TYPE_CHECKING:  # This loads numba, which Airflow's DAG parser must not.
    from alsobought.evaluation.evaluate import Evaluation

log = logging.getLogger(__name__)


class Judged(StepReport):
    quality: Quality


def measure(
    run: Run, sampled: Sampled, tuned: Tuned, products: Products | None
) -> tuple[Quality, "Evaluation | None"]:
    from alsobought.evaluation import placements
    from alsobought.evaluation.evaluate import Evaluation
    from alsobought.evaluation.split import splits

    quality = Quality(settings=run.settings.model.model_dump(mode="json"), evaluation=[], holdout={})
    if tuned.tuning:
        quality["tuning"] = tuned.tuning
    events, threads = pl.read_ipc(sampled.file), local_runner(run).tasks
    if not (split := next(splits(events, threads=threads, catalogue=opened(products)), None)):
        return quality, None
    trees = Trained.read(tuned.trained).trees if tuned.trained else {}
    evaluation = Evaluation.of(
        split, tuned.parameters, trees=trees, is_varied=bool(tuned.tuning.get("weights"))
    )
    if evaluation:
        quality["evaluation"] = evaluation.figures()
        quality["holdout"] = {**evaluation.holdout(), "user_share": user_share(sum(sampled.volumes.values()))}
    if tuned.parameters.placements:
        quality["placements"] = placements.figures(split, tuned.parameters)
    return quality, evaluation


@step(
    group="publishing",
    inputs={"plan": plan, "sampled": sample, "tuned": tune, "products": catalogue},
    after=STAGE_STEPS,
)
def evaluate(run: Run, plan: Plan, sampled: Sampled, tuned: Tuned, products: Products | None) -> Judged:
    """Measures the model on a holdout, and stops one that is clearly worse than the live one."""
    from alsobought.evaluation.gate import Gate, coverage

    # The tables go to disk meanwhile, so that `seal` need not wait for it.
    with ThreadPoolExecutor(1) as disk:
        synced = disk.map(sync, run.tables.rglob("*.bin"))
        quality, evaluation = measure(run, sampled, tuned, products)
        list(synced)
    counted = last_stage(run).counters
    quality["coverage"] = coverage(run.tables, users=counted["users"], lists=counted.get("lists", 0))
    quality["gate"] = "Not judged, since it replaces no generation."
    if (live := Archive(run.settings.home).live()) and plan.day >= live.day:
        gate = Gate(
            limits=run.settings.quality,
            live=live.manifest,
            parameters=tuned.parameters,
            quality=quality,
            evaluation=evaluation,
        )
        if not (faults := "; ".join(gate.faults())):
            quality["gate"] = f"Passed, against generation {live.id}."
        elif run.request.force:
            quality["gate"] = f"Published by force, though {faults}."
            log.warning(quality["gate"])
        else:
            raise Refusal(
                f"The quality gate stopped the new generation: {faults}. Generation {live.id} stays live. "
                f"Check the newest logs and the model settings, or publish anyway with {remedies.control('force')}."
            )
    counters = {"users": quality["holdout"].get("users", 0), **quality["coverage"]}
    for row in quality["evaluation"]:
        name = f"{row['model']}_{row['metric']}"
        counters |= {name: row["value"], f"{name}_low": row["low"], f"{name}_high": row["high"]}
    return Judged(quality=quality, counters=counters)
