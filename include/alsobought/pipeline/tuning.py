"""The steps that draw a sample, and choose the weights and train the ranker on it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from alsobought.backends import Job, Outcome
from alsobought.backends.protocols import Sink
from alsobought.core.days import start_of
from alsobought.evaluation.sample import Sample, Volumes, draw
from alsobought.generations.manifest import StepReport
from alsobought.ingest.deliveries import Part, volume_by_day
from alsobought.models import MODELS
from alsobought.models.presets import CLASSIC, resolve, varied
from alsobought.models.rankers import ItemModels, Trained
from alsobought.pipeline.intake import Plan, plan
from alsobought.pipeline.jobs import local_runner
from alsobought.pipeline.people import Linked, people
from alsobought.pipeline.products import Products, catalogue, opened, products_in
from alsobought.pipeline.run import Run, step
from alsobought_mr.model.histories import Histories
from alsobought_mr.model.parameters import Parameters

GROUP = "tuning"


class Sampled(StepReport):
    file: Path
    volumes: Volumes


class Tuned(StepReport):
    parameters: Parameters
    tuning: dict[str, Any] = {}
    """What came of choosing the weights and training a ranker, if that was tried."""
    trained: Path | None = None
    """The file with the ranker's trees and item models, if it has any."""


def _draw(run: Run, parts: list[Part], *, plan: Plan, linked: Linked) -> Sample:
    def run_job(params: dict[str, Any], sink: Sink) -> Outcome:
        job = Job(
            name="sample",
            script="sample",
            inputs=[part.entry(run.storage) for part in plan.with_undoing(parts)],
            output=run.scratch("sample"),
            work=run.work,
            params={**params, "timezone": run.settings.input.timezone},
            side=linked.side,
            sink=sink,
        )
        return run.jobs.run(job)

    drawn = draw(run_job, volume_by_day(parts), timezone=run.settings.input.timezone)
    if not (products := products_in(run)):
        return drawn
    return replace(
        drawn,
        events=drawn.events.with_columns(products.get(drawn.events["item"]).fill_null(drawn.events["item"])),
    )


@step(group=GROUP, inputs={"plan": plan, "linked": people}, after=[catalogue])
def sample(run: Run, plan: Plan, linked: Linked) -> Sampled:
    """Draws all events of some of the users, for training and evaluation."""
    drawn = _draw(run, plan.window, plan=plan, linked=linked)
    drawn.events.write_ipc(file := run.work / "sample.arrow")
    return Sampled(file=file, volumes=drawn.volumes, **vars(drawn.outcome))


@step(group=GROUP, inputs={"plan": plan, "linked": people, "sampled": sample, "products": catalogue})
def tune(run: Run, plan: Plan, linked: Linked, sampled: Sampled, products: Products | None) -> Tuned:
    """Chooses the weights and trains the ranker, or reuses this week's."""
    settings = run.settings.model.model_copy(update={"window_days": plan.window_days})
    events = pl.read_ipc(sampled.file)
    now = int(
        events["time"].to_numpy().max(initial=0)
        or start_of(plan.day, run.settings.input.timezone).timestamp() * 1e6
    )
    trending_days = min(CLASSIC.trending_days, ((plan.day - plan.window[0].day).days + 1) / 2)
    pools_variants = bool(products_in(run))

    def model(preset: Parameters) -> Parameters:
        return replace(resolve(settings, preset), ranker=False, pools_variants=pools_variants)

    if settings.preset != "auto" or not MODELS[settings.algorithm].has_weights:
        return Tuned(parameters=replace(model(CLASSIC), now=now, trending_days=trending_days))

    # These load numba, which Airflow's DAG parser must not.
    from alsobought.evaluation import learning, tune, weighing
    from alsobought_mr.ranking.ranker import Trees

    days = tune.tuning_days(sampled.volumes, plan.day, plan.window_days)
    parts, volume = [part for part in plan.window if part.day in days], sum(days.values())
    learns = settings.ranker is not False and volume >= learning.FEWEST_EVENTS

    def learn() -> tune.Choice:
        if not learns and volume < weighing.FEWEST_EVENTS:
            return tune.Choice()
        drawn = events if days == sampled.volumes else _draw(run, parts, plan=plan, linked=linked).events
        threads = local_runner(run).tasks
        choice = tune.Choice(weights=weighing.choose(drawn, settings, threads=threads))
        if learns:
            weighted = model(varied(choice.weights))
            choice.ranker = learning.learn(drawn, weighted, threads=threads, catalogue=opened(products))
        return choice

    key = (
        settings.model_dump(mode="json", exclude={"top_n", "borrowing"}),
        [(part.path, part.events) for part in parts],
        volume,
        pools_variants,
        bool(products and products.file),
    )
    choice, is_new = tune.remembered(run.home, key=key, make=learn)
    parameters = replace(model(varied(choice.weights)), now=now, trending_days=trending_days)
    file = run.work / "trained.json"
    if trees := {kind: each.trees for kind, each in choice.ranker.items() if each.trees}:
        features = {name for each in trees.values() for name in Trees.of(each).features}
        models = ItemModels.fit(Histories.of(events, cap=0), parameters, features=features)
        Trained(trees=trees, models=models).write(file)
    return Tuned(
        parameters=replace(parameters, ranker=bool(trees)),
        trained=file if trees else None,
        tuning={
            "weights": choice.weights,
            "ranker": {kind: each.figures() for kind, each in choice.ranker.items()},
            "day": str(max(days, default=plan.day)),
        },
        counters={"queries": sum(each.questions for each in choice.ranker.values()) * is_new},
    )
