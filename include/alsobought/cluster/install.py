"""Finding Java, and fetching Apache's jars into one cache that all homes share."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from alsobought.core.errors import Problem

log = logging.getLogger(__name__)

STACK = Path(__file__).with_name("stack")
JAVA_VERSION = "17"
GET_JAVA = (
    f"Install a JDK {JAVA_VERSION} (on Debian and Ubuntu: apt install openjdk-{JAVA_VERSION}-jdk-headless), "
    "or point JAVA_HOME at one."
)


def find_jdk() -> Path:
    """The folder of the JDK that JAVA_HOME names, else of the one on the PATH."""
    given = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{given}/bin/java" if given else "java")
    if not java:
        where = f"in JAVA_HOME ({given})" if given else "on the PATH"
        raise Problem(f"The cluster needs Java, and there is none {where}. {GET_JAVA}")
    said = _run([java, "-XshowSettings:properties", "-version"]).stdout
    properties = dict(re.findall(r"^ +(java\.\S+) = (.*)$", said, re.MULTILINE))
    version = properties.get("java.specification.version")
    if version != JAVA_VERSION:
        found = f"is Java {version}" if version else f"does not run ({said.strip()[-200:]})"
        raise Problem(f"The cluster needs Java {JAVA_VERSION}, but {java} {found}. {GET_JAVA}")
    jdk = Path(properties["java.home"])
    if not (jdk / "bin/javac").exists():
        raise Problem(f"{jdk} is a Java runtime without the compiler. {GET_JAVA}")
    return jdk


def cache() -> Path:
    return user_cache_path("alsobought").resolve()


def install(bundle: str, jdk: Path, recipes: Path = STACK) -> Path:
    """The cached folder of a bundle, named after its recipe. It appears whole or not at all."""
    recipe = sorted(path for path in (recipes / bundle).iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()
    folder = cache() / f"{bundle}-{digest[:12]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            aside = folder.with_suffix(".partial")
            shutil.rmtree(aside, ignore_errors=True)
            aside.mkdir()
            for path in recipe:
                shutil.copyfile(path, aside / path.name)
            _build(bundle, aside, jdk)
            aside.rename(folder)
    return folder


def jars(folder: Path) -> list[Path]:
    """In a fixed order, because some classes are in more than one jar."""
    return sorted((folder / "lib").glob("*.jar"))


def _build(bundle: str, folder: Path, jdk: Path) -> None:
    maven = shutil.which("mvn")
    if not maven:
        raise Problem(
            "The first `cluster up` fetches its jars with Maven, and there is no mvn on the PATH. "
            "Install it (on Debian and Ubuntu: apt install maven)."
        )

    def step(*command: str | Path, remedy: str = "") -> None:
        done = _run([*map(str, command)], cwd=folder, env=os.environ | {"JAVA_HOME": str(jdk)})
        if done.returncode:
            raise Problem(f"Could not install the {bundle} jars:\n{done.stdout.strip()[:1500]}\n{remedy}")

    log.info("Fetching the %s jars into %s; this happens once.", bundle, folder.parent)
    fetch = "-B -q dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=lib"
    step(maven, *fetch.split(), remedy="Check the network, and any proxy or mirror in ~/.m2/settings.xml.")
    if sources := list(folder.glob("*.java")):
        classpath = os.pathsep.join(map(str, jars(folder)))
        step(jdk / "bin/javac", "-proc:none", "-nowarn", "-d", "classes", "-cp", classpath, *sources)
    if bundle == "loopback":
        step(jdk / "bin/jar", "cfm", "loopback.jar", "manifest.txt", "-C", "classes", ".")
    # The query server bundles its own Jetty and Guava, which HBase must not see.
    for jar in folder.glob("lib/phoenix-queryserver-*.jar"):
        jar.rename(folder / "queryserver.jar")


def _run(
    command: list[str], cwd: Path | None = None, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
