"""The step that works out what the recorded lists earned."""

import math
from collections import defaultdict

import polars as pl

from alsobought.backends import Job
from alsobought.core.home import Home
from alsobought.feedback.journal import Journal
from alsobought.feedback.results import Results
from alsobought.generations.manifest import StepReport
from alsobought.ingest.ledger import Ledger
from alsobought.models import sizing
from alsobought.pipeline.people import Linked, people
from alsobought.pipeline.products import Products, catalogue
from alsobought.pipeline.run import Run, step
from alsobought_mr.events import EVENTS, LISTS, PURCHASES, UNDOING
from alsobought_mr.records import blocks


@step(
    group="results",
    inputs={"linked": people, "products": catalogue},
    applies=lambda settings: Home(settings.home).journal.exists(),
)
def attribute(run: Run, linked: Linked, products: Products | None) -> StepReport:
    """Credits clicks and orders to the lists that were recorded, and judges the experiments."""
    if not (lists := run.ledger.parts(kinds=[LISTS])):
        run.home.results.unlink(missing_ok=True)
        return StepReport()
    # A return may be of a purchase from before the first list.
    events = [*run.ledger.parts(lists[0].day, kinds=[EVENTS]), *run.ledger.parts(kinds=(PURCHASES, UNDOING))]
    rows = sum(part.events for part in events) + _weight(run.ledger) * sum(part.events for part in lists)
    needed = math.ceil(rows / min(sizing.MOST_EVENTS, run.runner.task_memory / sizing.EVENT_BYTES))
    shares: dict[str, list[pl.DataFrame]] = defaultdict(list)
    job = Job(
        name="attribute",
        script="attribution",
        inputs=[part.entry(run.storage) for part in (*lists, *events)],
        output=run.scratch("attribute"),
        work=run.work,
        params={"timezone": run.settings.input.timezone},
        side=linked.side + (products.side if products else ()),
        shards=sizing.shard_count(needed=needed, rows=rows, tasks=run.runner.tasks),
        sink=lambda record: shares[record[0].decode()].append(blocks.frame(record[1])),
    )
    outcome = run.jobs.run(job)
    Results.add_up(
        {name: pl.concat(found) for name, found in shares.items()},
        declared=run.settings.experiments,
        dropped=Journal(run.home).counter("dropped"),
    ).write(run.home.results)
    return StepReport(**vars(outcome))


def _weight(ledger: Ledger) -> float:
    """Return how many events take as much memory as a list: one for each item, and two for the list itself."""
    tallies = [each.tally for each in ledger.deliveries().values()]
    listed, lists = (sum(each.get(name, 0) for each in tallies) for name in ("listed", LISTS))
    return 2 + listed / max(lists, 1)
