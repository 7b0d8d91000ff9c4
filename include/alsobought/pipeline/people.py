"""The step that finds out which guests are known to be someone else."""

import shutil
from pathlib import Path

import polars as pl

from alsobought.backends import Job, Outcome
from alsobought.generations.manifest import StepReport
from alsobought.models import sizing
from alsobought.pipeline.intake import GROUP, Plan, plan
from alsobought.pipeline.run import Run, step
from alsobought_mr.events import EVENTS, PURCHASES
from alsobought_mr.model.people import AFTER, BEFORE, TABLE, WITHIN, People
from alsobought_mr.records import blocks


class Linked(StepReport):
    side: tuple[Path, ...] = ()
    """The side table for the stages that read events."""


@step(group=GROUP, inputs={"plan": plan})
def people(run: Run, plan: Plan) -> Linked:
    """Joins visitors to the customers they signed in as, and an order's rows to its customer."""
    links, outcome = [pl.DataFrame(schema={"guest": pl.String, "person": pl.String})], Outcome({})
    tallies = (each.tally for each in run.ledger.deliveries().values() if each.state != "withdrawn")
    parts = [part for part in (*plan.window, *plan.context) if part.kind != EVENTS]
    if parts and any(each.get("sign_ins") or each.get("with_order", True) for each in tallies):
        rows = sum(part.events for part in parts)
        job = Job(
            name="people",
            script="people",
            inputs=[part.entry(run.storage) for part in parts],
            output=run.scratch("people"),
            work=run.work,
            params={"timezone": run.settings.input.timezone},
            shards=sizing.shard_count(
                needed=rows * sizing.EVENT_BYTES / run.runner.task_memory, rows=rows, tasks=run.runner.tasks
            ),
            sink=lambda record: links.append(blocks.frame(record[1])),
        )
        outcome = run.jobs.run(job)
    periods = {
        part.name: BEFORE if part.day < plan.day else AFTER for part in plan.context if part.kind == PURCHASES
    }
    shutil.rmtree(folder := run.work / TABLE, ignore_errors=True)
    People.write(
        folder,
        links=pl.concat(links, rechunk=True),
        parts={name: (arrival, periods.get(name, WITHIN)) for name, arrival in plan.arrivals.items()},
    )
    return Linked(side=(folder,), **vars(outcome))
