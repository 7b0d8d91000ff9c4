"""The steps that seal a generation, write it aside in each target, and make it live."""

import datetime as dt
import logging
import shutil
from collections.abc import Callable
from operator import attrgetter

from alsobought.core.home import Lock
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.generations.manifest import Manifest, StepReport
from alsobought.generations.tables import RANKER, RECOMMENDED, TABLES
from alsobought.ingest.clean import rows_of
from alsobought.models.content import BLENDED
from alsobought.pipeline.attribution import attribute
from alsobought.pipeline.building import last_stage
from alsobought.pipeline.intake import Cleaned, Plan, clean, plan
from alsobought.pipeline.judging import Judged, evaluate
from alsobought.pipeline.run import Run, Step, step
from alsobought.pipeline.tuning import Tuned, tune
from alsobought.publishing import switching
from alsobought.publishing.targets import targets_for
from alsobought.settings import Settings

log = logging.getLogger(__name__)

GROUP = "publishing"


@step(
    group=GROUP, inputs={"cleaned": clean, "plan": plan, "tuned": tune, "judged": evaluate}, after=[attribute]
)
def seal(run: Run, cleaned: Cleaned, plan: Plan, tuned: Tuned, judged: Judged) -> StepReport:
    """Makes the tables durable and writes their manifest."""
    for blended in run.tables.glob(BLENDED.format("*")):
        shutil.rmtree(blended.with_suffix(""), ignore_errors=True)
        blended.rename(blended.with_suffix(""))
    lasting = {name for table in TABLES.values() for name in (table.name, table.key.dictionary)}
    for folder in run.tables.iterdir():
        if folder.name not in {*lasting, RANKER, RECOMMENDED}:  # It was only a side table.
            shutil.rmtree(folder)
    # A run that is given no logs, as in a backfill, tells of those that hold its day.
    ids = cleaned.intake.deliveries or {
        id
        for part, holders in run.ledger.holdings().items()
        if part.day == plan.day
        for id in holders.current
    }
    deliveries = [each for id, each in run.ledger.deliveries().items() if id in ids]
    manifest = Manifest(
        id=plan.generation,
        day=plan.day,
        created=dt.datetime.now(dt.UTC),
        backend=run.settings.backend,
        model=tuned.parameters,
        counters=rows_of(deliveries),
        day_events=int(plan.counters["day_events"]),
        rejected=[each.id for each in deliveries if each.tally.get("rejected")],
        stages=run.reports(),
        quality=judged.quality,
        in_hdfs=last_stage(run).in_hdfs,
    )
    return StepReport(counters={"bytes": sum(Generation.seal(run.draft, manifest).manifest.files.values())})


def staging(target: str, summary: str, applies: Callable[[Settings], object]) -> Step[StepReport]:
    def action(run: Run, plan: Plan) -> StepReport:
        # `publish` moves the draft into the archive, and this step may be repeated after that.
        sealed = (
            Generation(run.draft) if run.draft.exists() else Archive(run.settings.home).get(plan.generation)
        )
        targets = targets_for(run.settings, run.jobs)
        return StepReport(counters=targets[target].stage(sealed))

    return Step(
        name=target,
        summary=summary,
        group=GROUP,
        action=action,
        inputs={"plan": plan},
        after=[seal],
        applies=lambda settings: bool(applies(settings)),
    )


STAGING = (
    staging(
        "parquet", "Writes the generation to HDFS as Parquet.", lambda settings: settings.backend == "hadoop"
    ),
    staging("hive", "Creates Hive's tables and loads new and changed events.", attrgetter("has_hive")),
    staging("hbase", "Loads the generation into HBase, beside the live one.", attrgetter("has_hbase")),
)


@step(group=GROUP, inputs={"plan": plan}, after=STAGING)
def publish(run: Run, plan: Plan) -> StepReport:
    """Verifies the generation and makes it live."""
    went_live = switching.publish(run.settings, run.draft, plan.generation, replaces=plan.replaces)
    return StepReport(counters={"live": int(went_live)})


@step(
    group=GROUP,
    inputs={"plan": plan},
    after=[publish],
    applies=lambda settings: bool(settings.sql.targets and settings.sql.target_url),
)
def write_back(run: Run, plan: Plan) -> StepReport:
    """Replaces the rows of the SQL tables in `sql.targets`, in one transaction."""
    with run.home.locked(Lock.GENERATIONS):
        live = Archive(run.settings.home).live()
        if live and live.id == plan.generation:
            return StepReport(counters=targets_for(run.settings)["sql"].switch(live, days=()))
    log.info("Generation %s is not the live one, so the SQL tables stay as they are.", plan.generation)
    return StepReport()
