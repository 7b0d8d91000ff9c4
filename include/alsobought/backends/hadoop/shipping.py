"""Send the scripts and their packages to the nodes, so that nothing has to be installed there.

Each archive is named by a hash of its content. It is uploaded once, and YARN unpacks it once a node.
"""

import hashlib
import importlib.metadata
import logging
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

import alsobought_mr
from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.core.errors import Refusal

log = logging.getLogger(__name__)

CODE = Path(alsobought_mr.__file__).parent
PACKAGES = ("llvmlite", "numba", "numpy", "polars", "polars-runtime-32")
UNUSED = {"tests", "include", "cuda", "f2py", "_examples"}
"""Folders that the scripts never load. YARN spends milliseconds on every file that it unpacks."""
PORTABLE = {
    "NUMBA_CPU_NAME": "x86-64-v2" if platform.machine() == "x86_64" else "generic",
    "NUMBA_CPU_FEATURES": "",
}
TASK_SCRIPT = f"""#!/bin/sh
# task.sh MODULE map|reduce. numba reads its compiled kernels only from a folder that it could write to.
set -e
echo "node: $(uname -m) $(getconf GNU_LIBC_VERSION) avx2 $(grep -cwm1 avx2 /proc/cpuinfo)" >&2
[ -d own ] || {{ mkdir own && cp -RL code/alsobought_mr own && chmod -R u+w own; }}
# A packed environment's own packages come before the driver's, which may not load on this node.
for packed in "$PWD"/environment/lib/python3*/site-packages; do :; done
export PYTHONPATH="$PWD/own:$packed:$PWD/packages:$PWD/clients" PYTHONNOUSERSITE=1
export POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
# YARN limits virtual memory too, and the allocators would reserve gigabytes of it.
export MALLOC_ARENA_MAX=1 ARROW_DEFAULT_MEMORY_POOL=system
export {" ".join(f"{name}={value}" for name, value in PORTABLE.items())}
exec "$STAGE_PYTHON" -m "$1" "$2"
"""


def archives(hdfs: Hdfs, clients: Sequence[str] = ()) -> list[str]:
    """The value of `-archives`: each archive in HDFS, and the name under which a task finds it."""
    packages = _version(PACKAGES)
    texts = (f"{name} {file.read_text('utf-8')}" for name, file in _sources().items())
    shipped = {"code": _once(hdfs, f"code-{_hash(packages, TASK_SCRIPT, *texts)}.tar", _pack_code)}
    if clients:
        shipped["clients"] = _once(hdfs, f"clients-{_version(clients)}.tar", partial(_pack_packages, clients))

    environment = hdfs.site.hadoop.environment
    if not environment:
        shipped["packages"] = _once(hdfs, f"packages-{packages}.tar", partial(_pack_packages, PACKAGES))
    elif environment.startswith("hdfs://"):
        shipped["environment"] = environment
    else:
        file = Path(environment).expanduser()
        if not file.is_file():
            raise Refusal(f"hadoop.environment: there is no file {file}. Make one with conda-pack.")
        with file.open("rb") as packed:
            digest = hashlib.file_digest(packed, "sha256").hexdigest()[:16]
        ending = next((e for e in (".tar.gz", ".tgz", ".tar", ".zip") if file.name.endswith(e)), None)
        if not ending:
            raise Refusal(f"hadoop.environment: YARN unpacks .tar.gz, .tgz, .tar and .zip, not {file.name}.")
        shipped["environment"] = _once(
            hdfs, f"environment-{digest}{ending}", lambda to: shutil.copy(file, to)
        )
    return [f"{url}#{name}" for name, url in shipped.items()]


def _sources() -> dict[Path, Path]:
    """Map the name of each source file in the archive to the file."""
    return {file.relative_to(CODE.parent): file for file in sorted(CODE.rglob("*.py"))}


def _installed(names: Sequence[str]) -> list[importlib.metadata.Distribution]:
    """A package that is not installed is one that the installed versions of the others do not need."""
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in names)
    return list(filter(None, found))


def _version(names: Sequence[str]) -> str:
    records = (each.read_text("RECORD") or each.version for each in _installed(names))
    return _hash(sys.implementation.cache_tag, *records)


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _once(hdfs: Hdfs, name: str, make: Callable[[Path], object]) -> str:
    path = f"/user/{hdfs.site.user}/.alsobought/{name}"
    if not hdfs.walk(path):
        workshop = user_cache_path("alsobought") / "shipping"
        with FileLock(workshop / "lock"):
            if not hdfs.walk(path):
                log.info("Sending %s to HDFS, once", name)
                make(workshop / "archive")
                hdfs.put(workshop / "archive", path)
    return hdfs.url(path)


def _pack_code(archive: Path) -> None:
    """The kernels are compiled here, for any processor of this family, so that no task has to."""
    folder = archive.parent / "code"
    for old in folder.rglob("*.py"):
        old.unlink()
    for name, file in _sources().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, folder / name)
    (folder / "task.sh").write_text(TASK_SCRIPT)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    imports = "; ".join(f"import alsobought_mr.kernels.{file.stem}" for file in CODE.glob("kernels/[!_]*.py"))
    subprocess.run([sys.executable, "-c", imports], cwd=folder, env=environment | PORTABLE, check=True)
    with tarfile.open(archive, "w") as tar:
        tar.add(folder, ".")


def _pack_packages(names: Sequence[str], archive: Path) -> None:
    def used(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if UNUSED & set(member.name.split("/")[1:]) or member.name.endswith(".pyi") else member

    with tarfile.open(archive, "w", dereference=True) as tar:
        for each in _installed(names):
            for top in sorted({file.parts[0] for file in each.files or ()} - {".."}):
                tar.add(str(each.locate_file(top)), top, filter=used)
