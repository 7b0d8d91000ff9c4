"""Decide whether the cluster's tasks do some work, or the driver does."""

from alsobought.backends import Job, Outcome, output_of
from alsobought.backends.local.runner import LocalRunner
from alsobought.generations.generation import Generation
from alsobought.models import MODELS
from alsobought.pipeline.run import Run
from alsobought.stores.customers import Customers
from alsobought.stores.jobs import Jobs


def local_runner(run: Run) -> LocalRunner:
    return LocalRunner(run.settings.resources, run.storage)


def run_light(run: Run, job: Job) -> Outcome:
    """Run a job on this machine, whatever the back end, unless its input is large and outweighs its side tables."""
    side_bytes = sum(file.stat().st_size for table in job.side for file in table.iterdir())
    input_bytes = sum(entry.size for entry in job.inputs)
    here = run.settings.backend != "local" and input_bytes < max(run.settings.hadoop.driver_limit, side_bytes)
    return (local_runner(run) if here else run.runner).run(job)


def jobs_for(run: Run, generation: Generation | None) -> Jobs | None:
    """Return None if the generation is so small that the driver is done before a job would have started."""
    settings = run.settings
    if settings.backend != "hadoop" or not generation:
        return None
    if (
        not generation.manifest.in_hdfs
        and sum(generation.manifest.files.values()) < settings.hadoop.driver_limit
    ):
        return None
    output = run.scratch(MODELS[settings.model.algorithm].stages[-1].name)
    return Jobs(
        generation=generation,
        runner=run.runner,
        storage=run.storage,
        work=run.work,
        scratch=run.scratch("stores"),
        customers=Customers(settings).files(generation.id) or output_of(run.storage, output),
    )
