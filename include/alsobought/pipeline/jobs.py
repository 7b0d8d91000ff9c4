"""This machine's share of a run."""

from alsobought.backends.local.runner import LocalRunner
from alsobought.pipeline.run import Run


def local_runner(run: Run) -> LocalRunner:
    return LocalRunner(run.settings.resources, run.storage)
