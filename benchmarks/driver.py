"""Print the bytes that the driver moves to and from the cluster, by step, for logs of several sizes.

The logs lie in HDFS and have the same items. Start the cluster first, with `alsobought cluster up --home CLUSTER_HOME`.
"""

import tempfile
import uuid
from pathlib import Path
from typing import Annotated

import typer
from generate import generate

from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.pipeline.steps import run_all
from alsobought.settings import load

EVENTS_OF_A_USER = 8


def main(
    cluster_home: Path,
    sizes: Annotated[list[int], typer.Argument(help="The number of events in each run.")],
    items: int = 500_000,
    overrides: Annotated[list[str] | None, typer.Option("--set", help="A setting for alsobought.")] = None,
) -> None:
    for events in sizes:
        name = f"benchmark_{uuid.uuid4().hex[:10]}"
        site = [f"cluster.home={cluster_home.resolve()}", "backend=hadoop"]
        corner = [f"hadoop.root=/{name}", f"hive.database={name}", f"hbase.prefix={name}_"]
        with tempfile.TemporaryDirectory() as scratch:
            generate(
                logs := Path(scratch, "logs"), events=events, users=events // EVENTS_OF_A_USER, items=items
            )
            settings = load(Path(scratch, "home"), overrides=[*site, *corner, *(overrides or ())])
            hdfs = Hdfs(settings)
            for file in logs.glob("*.csv"):
                hdfs.put(file, f"logs/{file.name}")
            stages = run_all(settings, [hdfs.url("logs")])["stages"]
        moved = [stage["counters"].get("driver_bytes", 0) / 1e6 for stage in stages]
        print(f"{events:,} events: {sum(moved):,.1f} MB")
        for stage, megabytes in zip(stages, moved, strict=True):
            print(f"  {stage['name']:16}{stage['seconds']:8.1f} s{megabytes:10,.1f} MB", flush=True)


if __name__ == "__main__":
    typer.run(main)
