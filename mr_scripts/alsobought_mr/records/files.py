"""Jobs over whole files: their input records name the files, and their tasks make files besides records.

A value is JSON: `orders`, each with a `number` and its `files` as [path, size], and anything that they share.
"""

import datetime as dt
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alsobought_mr.records.streaming import Files, Record, Task, read_exactly

FOLDER = "files"
"""The files that tasks make are in this folder of the job's output."""
LEAN_JAVA = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:CompressedClassSpaceSize=64m")
"""Such a JVM starts quickly, and reserves little of the virtual memory that YARN allows."""
PATHS_IN_A_COMMAND = 1_000
PIECE = 2**22

Work = Callable[[dict[str, Any], list[Path], Path], object]
"""It is given an order, local copies of its files and a folder for new ones. Its result goes back as JSON."""


def each_order(task: Task, values: Iterable[bytes], work: Work) -> Iterator[Record]:
    """Yield each order's number and result. Its new files go in a folder that is named by that number."""
    orders = [shard["shared"] | order for shard in map(json.loads, values) for order in shard["orders"]]
    with making(task) as made, tempfile.TemporaryDirectory(dir=made.parent) as inbox:
        copies = _files_of(task).fetch([file for order in orders for file in order["files"]], Path(inbox))
        for order in orders:
            (folder := made / str(order["number"])).mkdir()
            own = list(itertools.islice(copies, len(order["files"])))
            yield folder.name.encode(), json.dumps(work(order, own, folder), default=_plain).encode()
            for file in own:
                file.unlink()
        next(copies, None)  # This lets the last shell go.


def _plain(value: object) -> object:
    """Spell out a set, a date or a dataclass."""
    if isinstance(value, set):
        return sorted(value)
    return value.isoformat() if isinstance(value, dt.date) else vars(value)


@contextmanager
def making(task: Task) -> Iterator[Path]:
    """Yield an empty folder, whose files then become part of the job's output."""
    with tempfile.TemporaryDirectory(dir=task.params.get("scratch", ".")) as scratch:
        (folder := Path(scratch, FOLDER)).mkdir()
        yield folder
        if any(file.is_file() for file in folder.rglob("*")):
            _files_of(task).keep(folder)


def _files_of(task: Task) -> Files:
    return task.files or (InHdfs(task.params["filesystem"]) if "filesystem" in task.params else InPipe())


class InPipe:
    """In a shell pipe the paths are local, and new files go in `files/` in the working folder."""

    def fetch(self, files: Sequence[tuple[str, int]], folder: Path) -> Iterator[Path]:
        return (Path(shutil.copy(path, folder / str(number))) for number, (path, _) in enumerate(files))

    def keep(self, folder: Path) -> None:
        shutil.copytree(folder, folder.name, dirs_exist_ok=True)


class InHdfs:
    """A task's own way to HDFS is Hadoop's shell, so a node needs no library."""

    def __init__(self, filesystem: str) -> None:
        self.filesystem = filesystem

    def fetch(self, files: Sequence[tuple[str, int]], folder: Path) -> Iterator[Path]:
        """Starting Java takes seconds, so many files come through one pipe."""
        for first in range(0, len(files), PATHS_IN_A_COMMAND):
            some = files[first : first + PATHS_IN_A_COMMAND]
            # The shell expands patterns.
            urls = (self.filesystem + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path) for path, _ in some)
            with subprocess.Popen(_shell("-cat", *urls), env=_environment(), stdout=subprocess.PIPE) as shell:
                assert shell.stdout
                for number, (_, size) in enumerate(some, first):
                    with (copy := folder / str(number)).open("wb") as file:
                        for at in range(0, size, PIECE):
                            file.write(read_exactly(shell.stdout, min(PIECE, size - at)))
                    if number == first + len(some) - 1 and (shell.stdout.read(1) or shell.wait()):
                        raise OSError("A file in HDFS changed, or could not be read.")
                    yield copy

    def keep(self, folder: Path) -> None:
        """Put it in the attempt's own folder. Hadoop commits those of one attempt that succeeded, by renaming."""
        target = f"{os.environ['mapreduce_task_output_dir']}/{folder.name}"  # noqa: SIM112
        source = os.path.relpath(folder)
        subprocess.run(_shell("-put", source, target), env=_environment(), stdout=sys.stderr, check=True)


def _shell(*words: str) -> list[str]:
    """Its classes and the job's tokens are in the container's environment. The umask gives WebHDFS's modes."""
    options = ["-conf", "job.xml", "-D", "fs.permissions.umask-mode=022"]
    java = f"{os.environ['JAVA_HOME']}/bin/java"
    return [java, "-Xmx128m", *LEAN_JAVA, "org.apache.hadoop.fs.FsShell", *options, *words]


def _environment() -> dict[str, str]:
    """Without Kerberos the shell would act as the NodeManager's user. Without a locale it would garble names."""
    user = os.environ["mapreduce_job_user_name"]  # noqa: SIM112
    return os.environ | {"HADOOP_USER_NAME": user, "LC_ALL": "C.UTF-8"}
