"""The step that measures the new model and passes it through the quality gate."""

import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from alsobought.backends.local.disk import Disk
from alsobought.backends.local.runner import LocalRunner
from alsobought.core import remedies
from alsobought.core.errors import Refusal
from alsobought.core.files import sync
from alsobought.evaluation.sample import user_share
from alsobought.generations.archive import Archive
from alsobought.generations.manifest import Quality, StepReport
from alsobought.models.collectors import Build
from alsobought.models.item_based import HISTORIES, POPULARITY, RECOMMEND, SIMILARITY
from alsobought.models.rankers import Taught
from alsobought.pipeline.building import STAGE_STEPS, Builder, last_stage
from alsobought.pipeline.intake import Plan, plan
from alsobought.pipeline.jobs import local_runner
from alsobought.pipeline.run import Run, step
from alsobought.pipeline.tuning import Sampled, Tuned, sample, tune
from alsobought_mr.model.parameters import Parameters
from alsobought_mr.records import blocks, seqfile

if TYPE_CHECKING:  # This loads numba, which Airflow's DAG parser must not.
    from alsobought.evaluation.evaluate import Evaluation

log = logging.getLogger(__name__)


class Judged(StepReport):
    quality: Quality


def measure(run: Run, sampled: Sampled, tuned: Tuned) -> tuple[Quality, "Evaluation | None"]:
    from alsobought.evaluation.evaluate import Evaluation

    quality = Quality(settings=run.settings.model.model_dump(mode="json"), evaluation=[], holdout={})
    if tuned.tuning:
        quality["tuning"] = tuned.tuning
    events, threads = pl.read_ipc(sampled.file), local_runner(run).tasks
    trees = Taught.read(tuned.taught).trees if tuned.taught else {}
    if evaluation := Evaluation.of(
        events, tuned.parameters, tuned=bool(tuned.tuning.get("trials")), trees=trees, threads=threads
    ):
        quality["evaluation"] = evaluation.figures()
        quality["holdout"] = {**evaluation.holdout(), "user_share": user_share(sum(sampled.volumes.values()))}
    if tuned.parameters.placements:
        quality["placements"] = _backtest_placements(run, events, tuned.parameters)
    return quality, evaluation


def _backtest_placements(
    run: Run, events: pl.DataFrame, parameters: Parameters
) -> dict[str, dict[str, int | float]]:
    """Build the tables from the sample's past, by the stages themselves, and ask each placement its own question."""
    from alsobought.evaluation import holdout, placements

    if (cut := holdout.cut_of(events)) is None:
        return {}
    past, storage = events.filter(pl.col("time") < cut), Disk(run.settings.home)
    with tempfile.TemporaryDirectory(dir=run.work) as folder:
        for some in past.iter_slices(100_000):
            seqfile.append(Path(folder, "past.seq"), (b"events", blocks.pack(some)))
        builder = Builder(
            run=run,
            runner=LocalRunner(run.settings.resources, storage),
            storage=storage,
            events=storage.walk(f"{folder}/past.seq"),
            volume=len(past),
            build=Build(
                tables=Path(folder),
                parameters=replace(parameters, now=cut, sample_share=1, ranker=False),
                catalogue=None,
            ),
            prefix="backtest-",
        )
        histories = builder.run_stage(HISTORIES, source=None)
        for stage in (POPULARITY, SIMILARITY, RECOMMEND):
            builder.run_stage(stage, source=histories)
        return placements.figures(Path(folder), past=past, future=events.filter(pl.col("time") >= cut))


@step(group="publishing", inputs={"plan": plan, "sampled": sample, "tuned": tune}, after=STAGE_STEPS)
def evaluate(run: Run, plan: Plan, sampled: Sampled, tuned: Tuned) -> Judged:
    """Measures the model on a holdout, and stops one that is clearly worse than the live one."""
    from alsobought.evaluation.gate import Gate, coverage

    # The tables go to disk meanwhile, so that `seal` need not wait for it.
    with ThreadPoolExecutor(1) as disk:
        synced = disk.map(sync, run.tables.rglob("*.bin"))
        quality, evaluation = measure(run, sampled, tuned)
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
