"""Collect the output of a model's last stage on Hadoop: all of it, or a survey if HBase will serve it from HDFS."""

from alsobought.backends import Job, output_of, records_in
from alsobought.generations.manifest import InHdfs
from alsobought.generations.tables import ITEM, TABLES
from alsobought.models.collectors import Build, CustomersCollector
from alsobought.pipeline.run import Run
from alsobought.stores.customers import Customers
from alsobought_mr.records.tables import Dictionary


def may_stay_in_hdfs(run: Run) -> bool:
    return run.settings.api.store != "embedded" and run.settings.has_hbase


def collect_or_survey(run: Run, build: Build, *, output: str, generation: str) -> InHdfs | None:
    """Return what stays in HDFS. Nothing does if the generation is so small that the driver will store it."""
    collector, files = CustomersCollector(build), output_of(run.storage, output)
    size = sum(entry.size for entry in files)
    at_home = sum(file.stat().st_size for file in build.tables.rglob("*") if file.is_file())
    if not run.jobs.is_large(size + at_home):
        for record in records_in(run.storage, (entry.path for entry in files)):
            collector.add(record)
        collector.close()
        return None
    job = Job(
        name="survey",
        script="survey",
        inputs=files,
        output=run.scratch("survey"),
        work=run.work,
        params={"items": len(Dictionary(build.tables / ITEM.dictionary))},
        sink=collector.add_survey,
    )
    counters = run.runner.run(job).counters
    collector.close()
    Customers(run.settings).keep(output, generation)
    entries = {name: int(counters.get(name, 0)) for name in TABLES if name in collector.tables.writers}
    return InHdfs(files=len(files), entries=entries)
