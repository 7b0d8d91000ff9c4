"""The steps that take logs in and choose the events for the model."""

import datetime as dt
import logging
import secrets

from alsobought.backends import Job, Outcome, output_of
from alsobought.core.errors import Refusal
from alsobought.core.home import Home, Lock
from alsobought.feedback import collecting
from alsobought.generations.archive import Archive
from alsobought.generations.manifest import StepReport
from alsobought.ingest import window
from alsobought.ingest.clean import Intake, store
from alsobought.ingest.deliveries import Part, volume, volume_by_day
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.in_place import clean_in_place
from alsobought.ingest.output import CleanOutput
from alsobought.ingest.upload import Upload, upload_logs
from alsobought.pipeline.run import Run, step
from alsobought.stores import gathered
from alsobought_mr import logs
from alsobought_mr.events import PURCHASES, SIGN_INS, UNDOING

log = logging.getLogger(__name__)

GROUP = "logs"


class Uploaded(StepReport):
    upload: Upload


class Cleaned(StepReport):
    intake: Intake


class Collected(StepReport):
    intake: Intake | None


class Plan(StepReport):
    day: dt.date
    window_days: int
    window: list[Part]
    context: list[Part] = []
    """The parts of any day that say whether the window's events stand, and whose they are."""
    arrivals: dict[str, int] = {}
    """For each part of purchases or undoing, by its name, the arrival of the latest delivery that has it."""
    generation: str
    replaces: str | None
    """A live generation that this one replaces whatever its day."""

    def with_undoing(self, parts: list[Part]) -> list[Part]:
        """Return all that a stage must read to tell which events of some parts stand."""
        return [*parts, *(part for part in self.context if part.kind != SIGN_INS)]


@step(group=GROUP)
def upload(run: Run) -> Uploaded:
    """Puts new and changed logs in the storage, unless they are large and lie there already."""
    done = upload_logs(
        run.settings,
        run.request.logs,
        ledger=run.ledger,
        jobs=run.jobs,
        folder=run.scratch("upload"),
        scratch=run.work,
        replace=run.request.replace,
    )
    new_files = len(done.in_place or done.unread)
    return Uploaded(
        upload=done, counters={"files": len(done.logs), "new_files": new_files, "bytes": done.size}
    )


@step(group=GROUP, inputs={"uploaded": upload})
def clean(run: Run, uploaded: Uploaded) -> Cleaned:
    """Parses the logs, keeps rejected rows aside and stores each new event once."""
    given, folder, outcome = uploaded.upload, run.work / "cleaned", Outcome({})
    if given.in_place:
        given, output, outcome = clean_in_place(
            run.settings, given, ledger=run.ledger, jobs=run.jobs, folder=folder
        )
    else:
        output = CleanOutput(given, folder=folder, forgotten=Forgotten(run.settings.home))
    if chunks := output_of(run.storage, run.scratch("upload")):
        job = Job(
            name="clean",
            script="clean",
            inputs=chunks,
            output=run.scratch("clean"),
            work=run.work,
            params=logs.clean_params(run.settings.input.for_readers()),
            sink=output.add,
        )
        outcome = run.runner.run(job)
        output.close()
    counted = output.counters()
    intake = store(run.settings, given, output, run.ledger, jobs=run.jobs, force=run.request.force)
    counters = {**outcome.counters, **counted, **intake.rows, **intake.changes}
    return Cleaned(intake=intake, counters=counters, job_id=outcome.job_id, url=outcome.url)


@step(
    group=GROUP,
    after=[clean],
    applies=lambda settings: Home(settings.home).journal.exists() or settings.has_hbase,
)
def collect(run: Run) -> Collected:
    """Stores the events that the API has collected, and the lists that it has recorded."""
    if not gathered(run.settings):
        return Collected(intake=None)
    intake, lists = collecting.collect(run.settings, run.ledger, jobs=run.jobs, folder=run.work / "collected")
    return Collected(
        intake=intake, counters={**(intake.rows | intake.changes if intake else {}), "lists": lists}
    )


@step(group=GROUP, inputs={"cleaned": clean, "collected": collect})
def plan(run: Run, cleaned: Cleaned, collected: Collected | None) -> Plan:
    """Chooses the day and the window of events, and refuses a day whose volume collapsed."""
    settings, intake, live = run.settings, cleaned.intake, Archive(run.settings.home).live()
    if intake.deliveries and not intake.has_rows:
        if not intake.rows["read"]:
            name = run.ledger.deliveries()[intake.deliveries[0]].log
            raise Refusal(f"The logs have no usable event: {name} is empty, or has only a header.")
        counters = ", ".join(f"{name}={count:,}" for name, count in intake.rows.items())
        raise Refusal(
            f"The logs have no usable event: {counters}. Check the input settings against the logs."
        )
    with run.home.locked(Lock.EVENTS):
        from_api = collected.intake.deliveries if collected and collected.intake and intake.deliveries else []
        at_least = live.day if live and (intake.amends or from_api) else None
        day = run.request.day or window.newest_day(
            run.ledger, intake.deliveries + from_api, at_least=at_least
        )
        window_days = window.length(day, run.ledger, settings)
        parts = window.ending_on(day, run.ledger, settings, days=window_days)
        # The live model goes even if its day is later, where that day's log was withdrawn or its date was wrong.
        is_rebuild = not (run.request.logs or run.request.day)
        is_stray = live and live.day - window.STRAY_GAP > day >= window.shops_day(run.ledger)
        deliveries = run.ledger.deliveries()
        if not run.request.force:
            zone, share = settings.input.timezone, settings.quality.min_volume_share
            judged = run.request.day or window.last_whole_day(
                run.ledger, intake.deliveries, until=day, timezone=zone
            )
            window.check_volume(judged, run.ledger, live=live, share=share, timezone=zone)
        days, now = volume_by_day(parts), f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S%f}"[:-3]
        chosen = Plan(
            day=day,
            window_days=window_days,
            window=parts,
            context=window.context_of(parts, run.ledger, with_earlier=settings.model.preset == "auto"),
            arrivals={
                part.name: max(deliveries[id].arrival for id in holders.current)
                for part, holders in run.ledger.holdings().items()
                if part.kind in (PURCHASES, UNDOING) and holders.current
            },
            generation=f"{day:%Y%m%d}-{now}-{secrets.token_hex(2)}",
            replaces=live.id
            if live and (is_rebuild or is_stray) and live.manifest.backend == settings.backend
            else None,
            counters={"days": len(days), "events": volume(parts), "day_events": days[day]},
        )
        run.save(plan, chosen)  # From here on, other runs leave these parts alone when they tidy.
    amends = intake.amends or intake.is_reread or (collected and collected.intake and collected.intake.amends)
    earlier = [each.counters for each in live.manifest.stages if each.name == plan.name] if live else []
    if live and run.request.logs and day == live.day and not amends and earlier == [chosen.counters]:
        log.warning("Nothing is new since generation %s: the logs add no event to its window.", live.id)
    return chosen
