"""Decide whether the cluster's tasks store a generation, or the driver does."""

from alsobought.backends import output_of
from alsobought.generations.generation import Generation
from alsobought.models import MODELS
from alsobought.pipeline.run import Run
from alsobought.stores.customers import Customers
from alsobought.stores.jobs import Jobs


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
