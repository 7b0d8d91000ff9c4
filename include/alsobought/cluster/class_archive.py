"""A class data archive for the JVMs of each job, which would otherwise spend half of their time loading classes."""

import hashlib
import logging
import os
import re
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

log = logging.getLogger(__name__)

SECONDS = 300
JAVA_OPTIONS = (
    "yarn.app.mapreduce.am.command-opts",
    "mapreduce.map.java.opts",
    "mapreduce.reduce.java.opts",
)


def archive_classes(folder: Path, *, jdk: Path, bundle: Path) -> None:
    """Link the archive into the running cluster's folder. It is made once for each JDK, and jobs also run without."""
    version = hashlib.sha256((jdk / "release").read_bytes()).hexdigest()[:12]
    archive, link = bundle / f"classes-{version}.jsa", folder / "conf/hadoop/classes.jsa"
    link.unlink(missing_ok=True)
    with FileLock(bundle.with_suffix(".lock")):
        if not archive.exists():
            log.info("Running a first job, to make later ones start sooner; this happens once.")
            try:
                with tempfile.TemporaryDirectory(dir=bundle) as work:
                    _dump(_classes_of_a_job(folder, Path(work)), jdk=jdk, bundle=bundle).rename(archive)
            except subprocess.SubprocessError as error:
                log.warning("Jobs will start slowly, and `alsobought doctor` may say why. %s", error)
                return
    link.symlink_to(archive)


def _classes_of_a_job(folder: Path, work: Path) -> Path:
    """Run a job of one line, and return the list of all that its client, its master and its tasks loaded."""
    listing, remote = f"-XX:DumpLoadedClassList={work}/%p.list", f"/tmp/{work.name}"
    job = [f"-D{name}={listing}" for name in JAVA_OPTIONS]
    job += ["-input", f"{remote}/in", "-output", f"{remote}/out", "-mapper", "cat", "-reducer", "cat"]
    for words in (["fs", "-put", "-", f"{remote}/in"], ["streaming", *job], ["fs", "-rm", "-r", remote]):
        _run(folder / "bin/hadoop", *words, env=os.environ | {"HADOOP_OPTS": listing})
    lines = (line for file in work.glob("*.list") for line in file.read_text().splitlines())
    # Each JVM numbers its classes in its own way, and only those of other loaders need their numbers.
    classes = dict.fromkeys(re.sub(r" id: \d+$", "", line) for line in lines if " source: " not in line)
    (merged := work / "classes").write_text("\n".join(classes) + "\n")
    return merged


def _dump(classes: Path, *, jdk: Path, bundle: Path) -> Path:
    archive = classes.with_suffix(".jsa")
    files = f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={archive}"
    _run(jdk / "bin/java", "-Xshare:dump", "-XX:+UseSerialGC", *files, "-cp", f"{bundle}/lib/*")
    return archive


def _run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, env=env, input=b"a\n", capture_output=True, timeout=SECONDS, check=True)
