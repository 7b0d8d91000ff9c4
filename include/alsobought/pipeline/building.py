"""A step for each stage of each model."""

import shutil
from functools import cache

from alsobought.backends import Job, output_of
from alsobought.core.errors import Refusal
from alsobought.generations.manifest import StepReport
from alsobought.ingest.ledger import volume
from alsobought.models import MODELS
from alsobought.models.sizing import Workload, shard_count
from alsobought.models.stage import Stage
from alsobought.pipeline.intake import Plan, plan
from alsobought.pipeline.run import Run, Step
from alsobought.pipeline.tuning import Tuned, run_light, tune


@cache
def step_of(stage: Stage) -> Step[StepReport]:
    def action(run: Run, plan: Plan, tuned: Tuned, source: StepReport | None = None) -> StepReport:
        parameters = tuned.parameters if stage.weighted else tuned.parameters.unweighted()
        counted = source.counters if source else {"interactions": volume(plan.window)}
        work = Workload(
            rows=counted["interactions"],
            pairs=counted.get("pairs", 0),
            parameters=parameters,
            task_memory=run.runner.task_memory,
        )
        if stage.collector:
            shutil.rmtree(run.tables / stage.table, ignore_errors=True)
        collector = stage.collector(run.tables / stage.table) if stage.collector else None
        events = [part.entry(run.storage) for part in plan.window]
        job = Job(
            name=stage.name,
            script=stage.script,
            inputs=output_of(run.storage, run.scratch(source.name)) if source else events,
            output=run.scratch(stage.name),
            work=run.work,
            params={
                **vars(parameters),
                **stage.options,
                "histories": counted.get("users") or counted.get("items", 0),
            },
            side=tuple(run.tables / each.table for each in stage.side),
            shards=_shards(run, needed=stage.shards(work), rows=work.rows) if stage.shards else 0,
            sink=collector.add if collector else None,
        )
        outcome = run_light(run, job) if stage.light else run.runner.run(job)
        if stage.must_count and not outcome.counters.get(stage.must_count[0]):
            raise Refusal(_why_empty(stage.name, *stage.must_count, work=work))
        if collector:
            collector.close()
        return StepReport(**vars(outcome))

    return Step(
        name=stage.name,
        summary=stage.summary,
        group=stage.group,
        action=action,
        inputs={"plan": plan, "tuned": tune, **({"source": step_of(stage.source)} if stage.source else {})},
        after=[step_of(each) for each in stage.side],
        applies=lambda settings: stage in MODELS[settings.model.algorithm].stages,
    )


def _shards(run: Run, *, needed: float, rows: float) -> int:
    return run.settings.resources.shards or shard_count(needed=needed, rows=rows, tasks=run.runner.tasks)


def _why_empty(stage: str, counter: str, reason: str, *, work: Workload) -> str:
    if work.pairs:
        remedy = "Lower it" if work.parameters.min_similarity else "Try model.similarity=cosine"
        reason = f"none of pairs={work.pairs:,} scores above model.min_similarity. {remedy}"
    return f"The {stage} stage has no output ({counter}=0): {reason}. Nothing was published."


STAGE_STEPS = tuple(dict.fromkeys(step_of(stage) for model in MODELS.values() for stage in model.stages))
