"""The steps that take logs in."""

from dataclasses import replace

from alsobought.backends import Counters, Job, Outcome, output_of
from alsobought.ingest import logs
from alsobought.ingest import upload as uploading
from alsobought.ingest.clean import CleanOutput, store
from alsobought.pipeline.run import Run


def upload(run: Run) -> Counters:
    run.state.upload = uploading.upload(
        run.settings, run.state.logs, ledger=run.ledger, folder=run.scratch("upload"), scratch=run.work
    )
    return {**run.state.upload.counters}


def clean(run: Run) -> Outcome:
    output, outcome = CleanOutput(run.settings, run.state.upload, run.work), Outcome({})
    if inputs := output_of(run.storage, run.scratch("upload")):
        params = logs.clean_params(run.settings.input)
        outcome = run.runner.run(
            Job("clean", "clean", inputs, run.scratch("clean"), run.work, params, sink=output.add)
        )
    intake = run.state.intake = store(run.settings, run.state.upload, output, run.ledger)
    counters: Counters = {
        **outcome.counters,
        **intake.rows,
        "repeated": intake.repeated,
        "corrected": intake.corrected,
    }
    return replace(outcome, counters=counters)
