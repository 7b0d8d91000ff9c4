"""Where the stages run and their files lie: on this machine, or on Hadoop."""

from alsobought.backends.protocols import (
    Counters,
    Entry,
    Job,
    Outcome,
    Runner,
    Storage,
    download,
    output_of,
    records_in,
)
from alsobought.settings import Settings

__all__ = ["Counters", "Entry", "Job", "Outcome", "Runner", "Storage", "download", "output_of", "records_in"]


def storage_for(settings: Settings) -> Storage:
    if settings.backend == "hadoop":
        from alsobought.backends.hadoop.hdfs import Hdfs

        return Hdfs(settings)
    from alsobought.backends.local.disk import Disk

    return Disk(settings.home)


def runner_for(settings: Settings) -> Runner:
    if settings.backend == "hadoop":
        from alsobought.backends.hadoop.runner import HadoopRunner

        return HadoopRunner(settings)
    from alsobought.backends.local.runner import LocalRunner

    return LocalRunner(settings.resources, storage_for(settings))
