"""A step for each stage of each model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from alsobought.backends import Entry, Job, Runner, Storage, output_of, records_in
from alsobought.backends.protocols import Counters
from alsobought.core.errors import Refusal
from alsobought.generations.manifest import InHdfs, StepReport
from alsobought.ingest.deliveries import volume
from alsobought.models import MODELS
from alsobought.models.collectors import Build, CustomersCollector
from alsobought.models.rankers import Trained
from alsobought.models.sizing import Workload, shard_count
from alsobought.models.stage import Stage
from alsobought.pipeline.customers import collect_or_survey, may_stay_in_hdfs
from alsobought.pipeline.intake import Plan, plan
from alsobought.pipeline.people import Linked, people
from alsobought.pipeline.products import Products, catalogue, opened
from alsobought.pipeline.run import Run, Step
from alsobought.pipeline.tuning import Tuned, tune
from alsobought_mr.records import seqfile

log = logging.getLogger(__name__)


class Built(StepReport):
    in_hdfs: InHdfs | None = None


@dataclass(frozen=True, kw_only=True)
class Builder:
    """This runs stages over the window's events."""

    run: Run
    runner: Runner
    storage: Storage
    events: Sequence[Entry]
    people: tuple[Path, ...] = ()
    """The side tables of the stage that reads the events."""
    volume: int
    build: Build

    def run_stage(self, stage: Stage, source: StepReport | None, joined: StepReport | None = None) -> Built:
        parameters = self.build.parameters if stage.weighted else self.build.parameters.unweighted()
        counted: Counters = source.counters if source else {"interactions": self.volume}
        work = Workload(
            source=counted,
            joined=joined.counters if joined else {},
            tables=self.build.tables,
            parameters=parameters,
            task_memory=self.runner.task_memory,
        )
        collector = stage.collector(self.build) if stage.collector else None
        job = Job(
            name=stage.name,
            script=stage.script,
            inputs=self._inputs(stage),
            output=self._scratch(stage),
            work=self.run.work,
            params={
                **vars(parameters),
                **stage.options(work),
                "histories": work.histories,
                "timezone": self.run.settings.input.timezone,
            },
            side=tuple(self.build.tables / table for table in stage.side(parameters))
            if stage.source or stage.prepare
            else self.people,
            shards=self._shards(needed=stage.shards(work), rows=work.rows) if stage.shards else 0,
            beyond_shard=int(stage.beyond_shard(work)),
            sink=collector.add if collector and not stage.keeps_output else None,
        )
        outcome = (self.run.jobs if stage.light else self.runner).run(job)
        if collector:
            if stage.keeps_output:
                for record in records_in(self.storage, (entry.path for entry in self._output(stage))):
                    collector.add(record)
            collector.close()
        return Built(**vars(outcome))

    def _scratch(self, stage: Stage) -> str:
        return self.run.scratch(stage.name)

    def _inputs(self, stage: Stage) -> list[Entry]:
        if stage.prepare:
            (file := self.run.work / "prepared.seq").unlink(missing_ok=True)
            for record in stage.prepare(self.build):
                seqfile.append(file, record)
            self.storage.put(file, path := f"{self._scratch(stage)}-input/part-00000")
            return self.storage.walk(path)
        inputs = self._output(stage.source) if stage.source else list(self.events)
        return inputs + self._output(stage.joined) if stage.joined else inputs

    def _output(self, stage: Stage) -> list[Entry]:
        return output_of(self.storage, self._scratch(stage))

    def _shards(self, *, needed: float, rows: float) -> int:
        return self.run.settings.resources.shards or shard_count(
            needed=needed, rows=rows, tasks=self.runner.tasks
        )


@cache
def step_of(stage: Stage) -> Step[Built]:
    def action(
        run: Run,
        plan: Plan,
        linked: Linked,
        tuned: Tuned,
        products: Products | None,
        source: StepReport | None = None,
        joined: StepReport | None = None,
    ) -> Built:
        found = opened(products)
        if stage.prepare and not found:
            return Built()
        builder = Builder(
            run=run,
            runner=run.runner,
            storage=run.storage,
            events=[part.entry(run.storage) for part in plan.with_undoing(plan.window)],
            people=linked.side + (products.side if products else ()),
            volume=volume(plan.with_undoing(plan.window)),
            build=Build(
                tables=run.tables,
                parameters=tuned.parameters,
                catalogue=found,
                trained=Trained.read(tuned.trained) if tuned.trained else None,
            ),
        )
        if stage.collector is CustomersCollector and may_stay_in_hdfs(run):
            report = builder.run_stage(replace(stage, collector=None), source, joined)
            output = run.scratch(stage.name)
            report.in_hdfs = collect_or_survey(run, builder.build, output=output, generation=plan.generation)
        else:
            report = builder.run_stage(stage, source, joined)
        if stage.must_count and not report.counters.get(stage.must_count[0]):
            _explain_emptiness(stage, tuned, pairs=source.counters["pairs"] if source else 0)
        return report

    inputs: dict[str, Step] = {"plan": plan, "linked": people, "tuned": tune, "products": catalogue}
    earlier = {"source": stage.source, "joined": stage.joined}
    return Step(
        name=stage.name,
        summary=stage.summary,
        group=stage.group,
        action=action,
        inputs=inputs | {name: step_of(each) for name, each in earlier.items() if each},
        after=[step_of(each) for each in stage.after],
        applies=lambda settings: stage in MODELS[settings.model.algorithm].stages and stage.applies(settings),
    )


def last_stage(run: Run) -> Built:
    """Return the report of the stage that made the customers' lists."""
    report = run.result(step_of(MODELS[run.settings.model.algorithm].stages[-1]))
    assert report
    return report


def _explain_emptiness(stage: Stage, tuned: Tuned, *, pairs: float) -> None:
    """Under `auto`, a shop that is too small for any pair still gets its lists, filled in other ways."""
    assert stage.must_count
    (counter, reason), parameters = stage.must_count, tuned.parameters
    if pairs and parameters.min_shared_users > 1 and stage.weighted:
        reason = f"no two items have model.min_shared_users={parameters.min_shared_users} users in common"
    elif pairs:
        remedy = "Lower it" if parameters.min_similarity else "Try model.similarity=cosine"
        reason = f"none of pairs={pairs:,} scores above model.min_similarity. {remedy}"
    if parameters.preset == "auto" and stage.source:
        log.warning("The lists are thin, and mostly show best-sellers, because %s.", reason)
    else:
        raise Refusal(f"The {stage.name} stage has no output ({counter}=0): {reason}. Nothing was published.")


STAGE_STEPS = tuple(dict.fromkeys(step_of(stage) for model in MODELS.values() for stage in model.stages))
