"""Events from a SQL database or Hive, and results to a SQL database, through Airflow's connections."""

from alsobought.backends import Counters
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import Step


def _write_back(run: Run) -> Counters:
    from alsobought_airflow.sql import target

    return target.write_back(run.settings, run.state.generation)


WRITE_BACK = Step(
    "write-back",
    "Replaces the rows of the SQL tables in `sql.targets`, in one transaction.",
    _write_back,
    lambda settings: bool(settings.sql.targets),
)
