"""Job: write a generation's lists to HDFS as Parquet, in `tables/TABLE/` under the job's output.

A task puts its files in its attempt's folder, and Hadoop commits them by renaming those of one attempt that
succeeded. A file is named after the block that it was made from, so every attempt gives it the same name.
"""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from alsobought_mr.records import arrays, keyed
from alsobought_mr.records.streaming import Record, Task, main
from alsobought_mr.records.tables import Dictionary

FOLDER = "tables"
JAVA_OPTIONS = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def mapper(task: Task, records: Iterator[Record]) -> Iterable[Record]:
    """The parameter `tables` gives the name of each table's `entry` column, and its further `columns`."""
    items, folder = Dictionary(task.side / "items"), Path(FOLDER)
    folder.mkdir()
    for _, block in records:
        ids, tables = keyed.unpack(block)
        file = f"part-{hashlib.sha256(block).hexdigest()[:24]}.parquet"
        for name, lists in tables.items():
            if (shown := task.params["tables"].get(name)) and lists.size.any():
                rows = pl.DataFrame(
                    [
                        ids.gather(np.repeat(np.arange(len(ids)), lists.size)),
                        pl.Series("rank", arrays.spans(np.ones_like(lists.size), lists.size), pl.Int32),
                        items.text(lists.columns["number"]).alias(shown["entry"]),
                        *(pl.Series(column, lists.columns[column]) for column in shown["columns"]),
                    ]
                )
                rows.write_parquet(folder / name / file, compression="snappy", statistics=False, mkdir=True)
                task.counters[name] += len(rows)
    _put_in_attempt_folder(folder)
    return ()


def _put_in_attempt_folder(folder: Path) -> None:
    """Hadoop's shell finds its classes and the job's tokens in the container's environment.

    Without Kerberos it would act as the NodeManager's user. The umask gives files the modes that WebHDFS gives.
    """
    java = Path(os.environ["JAVA_HOME"], "bin/java")
    options = ["-conf", "job.xml", "-D", "fs.permissions.umask-mode=022"]
    user, attempt = (os.environ[name] for name in ("mapreduce_job_user_name", "mapreduce_task_output_dir"))
    subprocess.run(
        [
            java,
            *JAVA_OPTIONS,
            "org.apache.hadoop.fs.FsShell",
            *options,
            "-put",
            folder,
            f"{attempt}/{folder}",
        ],
        env=os.environ | {"HADOOP_USER_NAME": user},
        stdout=sys.stderr,
        check=True,
    )


if __name__ == "__main__":
    main(mapper)
