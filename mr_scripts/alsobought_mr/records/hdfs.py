"""A task's own way to HDFS, for files that are not its records. It is Hadoop's shell, so a node needs no library."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from alsobought_mr.records.streaming import read_exactly

JAVA_OPTIONS = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
PATHS_IN_A_COMMAND = 1_000
PIECE = 2**22


def fetch(files: Sequence[tuple[str, int]], folder: Path) -> Iterator[Path]:
    """Yield a local copy of each (URL, size). Starting Java takes seconds, so many files come through one pipe."""
    for first in range(0, len(files), PATHS_IN_A_COMMAND):
        some = files[first : first + PATHS_IN_A_COMMAND]
        literal = (re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", url) for url, _ in some)  # The shell expands patterns.
        with subprocess.Popen(_shell("-cat", *literal), env=_environment(), stdout=subprocess.PIPE) as shell:
            assert shell.stdout
            for number, (_, size) in enumerate(some, first):
                with (copy := folder / str(number)).open("wb") as file:
                    for at in range(0, size, PIECE):
                        file.write(read_exactly(shell.stdout, min(PIECE, size - at)))
                yield copy
            if shell.stdout.read(1) or shell.wait():
                raise OSError("A file in HDFS changed, or could not be read.")


def put_in_output(folder: Path) -> None:
    """Put a local folder in the attempt's own. Hadoop commits those of one attempt that succeeded, by renaming."""
    target = f"{os.environ['mapreduce_task_output_dir']}/{folder}"  # noqa: SIM112
    subprocess.run(_shell("-put", str(folder), target), env=_environment(), stdout=sys.stderr, check=True)


def _shell(*words: str) -> list[str]:
    """Its classes and the job's tokens are in the container's environment. The umask gives WebHDFS's modes."""
    options = ["-conf", "job.xml", "-D", "fs.permissions.umask-mode=022"]
    java = f"{os.environ['JAVA_HOME']}/bin/java"
    return [java, *JAVA_OPTIONS, "org.apache.hadoop.fs.FsShell", *options, *words]


def _environment() -> dict[str, str]:
    """Without Kerberos the shell would act as the NodeManager's user. Without a locale it would garble names."""
    user = os.environ["mapreduce_job_user_name"]  # noqa: SIM112
    return os.environ | {"HADOOP_USER_NAME": user, "LC_ALL": "C.UTF-8"}
