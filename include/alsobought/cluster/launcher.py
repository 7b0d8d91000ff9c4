"""Writing the configuration and starting the daemons' JVMs."""

import logging
import os
import platform
import pwd
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import jinja2
import psutil

from alsobought.cluster import processes
from alsobought.cluster.daemons import DAEMONS, Daemon, ports_of
from alsobought.cluster.install import STACK, jars
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replace_text
from alsobought.settings import Settings
from alsobought.settings.operation import Hadoop
from alsobought.settings.serving import Phoenix
from alsobought.stores.hbase import phoenix

log = logging.getLogger(__name__)

START_SECONDS = 600

# Hive and HBase reach into these packages of the JDK, which Java 17 closes by default.
OPENED = (
    "java.io java.lang java.lang.reflect java.net java.nio java.time java.util java.util.concurrent "
    "java.util.concurrent.atomic java.util.regex jdk.internal.ref sun.nio.ch"
)
FLAGS = (
    "-XX:+ExitOnOutOfMemoryError",
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED.split()),
)


@dataclass(frozen=True)
class Launcher:
    folder: Path
    offset: int
    jdk: Path
    bundles: dict[str, Path]
    """Where each bundle that is needed was installed."""

    def configure(self) -> None:
        values = {
            "folder": self.folder,
            "jdk": self.jdk,
            "bundles": self.bundles,
            "port": ports_of(DAEMONS, self.offset),
            "has_leveldb": platform.machine() == "x86_64",
        }
        for bundle in self.bundles:
            templates = list((STACK / bundle).glob("conf/*"))
            if bundle == "hive":
                templates.append(STACK / "hadoop/conf/core-site.xml")
            for path in templates:
                template = jinja2.Template(path.read_text(encoding="utf-8"), undefined=jinja2.StrictUndefined)
                replace_text(self.folder / "conf" / bundle / path.name, template.render(values))
        for name in ("logs", "tmp", "bin"):
            (self.folder / name).mkdir(exist_ok=True)
        if "hadoop" in self.bundles:
            self._lay_out_as_installation()

    def _lay_out_as_installation(self) -> None:
        """Give the folder the bin/ and etc/ that `hadoop.home` looks for."""
        (self.folder / "conf/hadoop/client.sh").chmod(0o700)
        links = {"bin/hadoop": "../conf/hadoop/client.sh", "bin/mapred": "hadoop", "etc": "conf"}
        for name, target in links.items():
            if not (self.folder / name).is_symlink():
                (self.folder / name).symlink_to(target)

    def start(self, daemons: Sequence[Daemon]) -> None:
        """Start each as soon as the one it needs is ready. If any fails, stop those started here."""
        began = time.monotonic()
        unready = {daemon.name: daemon for daemon in daemons}
        started: dict[str, psutil.Popen] = {}
        try:
            while unready:
                for name, daemon in list(unready.items()):
                    if name not in started:
                        if daemon.after not in unready:
                            started[name] = self._start(daemon)
                    elif started[name].poll() is not None:
                        raise self._failure(daemon, "stopped while starting")
                    elif self._is_ready(daemon, started[name]):
                        if name == "namenode":
                            self._make_hdfs_private()
                        elif name == "phoenix":
                            self._connect_to_phoenix(daemon)
                        log.info("%s is up after %.0f s", name, time.monotonic() - began)
                        del unready[name]
                    elif time.monotonic() - began > START_SECONDS:
                        raise self._failure(daemon, f"was not ready after {START_SECONDS} s")
                time.sleep(0.3)
        except BaseException:
            processes.stop(started.values(), patience=10)
            raise

    def _start(self, daemon: Daemon) -> psutil.Popen:
        names = self.folder / "data/hadoop/dfs/name/current"
        if daemon.name == "namenode" and not (names / "VERSION").exists():
            if any(names.glob("*")):
                raise Refusal(
                    f"HDFS is damaged: {names} has no VERSION file. Restore it, or start an empty cluster "
                    f"with `alsobought cluster down` and by deleting {self.folder}."
                )
            self._format(daemon)
        return self._spawn(daemon)

    def _format(self, namenode: Daemon) -> None:
        formatting = self._spawn(namenode, "-format", "-nonInteractive")
        try:
            if formatting.wait():
                raise self._failure(namenode, "could not format HDFS")
        finally:
            processes.stop([formatting])

    def _spawn(self, daemon: Daemon, *arguments: str) -> psutil.Popen:
        bundle = self.bundles[daemon.bundle]
        first = [bundle / "queryserver.jar"] if daemon.name == "phoenix" else []
        classpath = [self.folder / "conf" / daemon.bundle, *first, bundle / "classes", *jars(bundle)]
        command = [
            str(self.jdk / "bin/java"),
            processes.label(self.folder, daemon.name),
            f"-Xmx{daemon.heap}",
            f"-javaagent:{self.bundles['loopback']}/loopback.jar",
            f"-Djava.io.tmpdir={self.folder}/tmp",
            *FLAGS,
            *daemon.flags,
            *daemon.main.split(),
            *arguments,
        ]
        # Nothing else is inherited: no secrets, and no variables meant for another Hadoop.
        environment = {
            "CLASSPATH": os.pathsep.join(map(str, classpath)),
            "JAVA_HOME": str(self.jdk),
            "LANG": "C.UTF-8",
            # Tasks look for an interpreter of this Python's version on the NodeManager's PATH.
            "PATH": os.pathsep.join([str(Path(sys.executable).resolve().parent), *os.get_exec_path()]),
        }
        path = self._log(daemon)
        if path.exists():
            path.replace(path.with_suffix(".previous.log"))
        with path.open("wb") as output:
            return psutil.Popen(
                command,
                cwd=self.folder / "logs",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _is_ready(self, daemon: Daemon, process: psutil.Process) -> bool:
        listens = processes.listening(process) >= set(ports_of([daemon], self.offset).values())
        return listens and daemon.ready_line.encode() in self._log(daemon).read_bytes()

    def _make_hdfs_private(self) -> None:
        """WebHDFS ignores the umask, so close the root folder to everyone else."""
        user = pwd.getpwuid(os.getuid()).pw_name
        connection = HTTPConnection("127.0.0.1", ports_of(DAEMONS, self.offset)["webhdfs"], timeout=60)
        connection.request("PUT", f"/webhdfs/v1/?op=SETPERMISSION&permission=700&user.name={user}")
        with connection.getresponse() as answer:
            if answer.status != 200:
                raise Problem(f"Could not make HDFS private: {answer.read(500).decode(errors='replace')}")

    def _connect_to_phoenix(self, daemon: Daemon) -> None:
        """Its first connection makes its own tables, which is better done while Hive starts than in a run."""
        url = f"http://127.0.0.1:{ports_of([daemon], self.offset)['phoenix']}"
        settings = Settings(home=self.folder, hadoop=Hadoop(kerberos=False), phoenix=Phoenix(url=url))
        with suppress(ImportError):  # Without the hadoop extra, no run can use it.
            try:
                phoenix.execute(settings, "SELECT 1")
            except Problem as problem:
                log.warning("%s", problem)

    def _log(self, daemon: Daemon) -> Path:
        return self.folder / "logs" / f"{daemon.name}.log"

    def _failure(self, daemon: Daemon, what: str) -> Problem:
        text = self._log(daemon).read_text(encoding="utf-8", errors="replace")
        errors = re.findall(r"^(?:Caused by: |[\w.]+(?:Exception|Error)\b|.* (?:ERROR|FATAL) ).*", text, re.M)
        cause = (errors or text.splitlines() or ["It logged nothing."])[-1]
        return Problem(f"The {daemon.name} daemon {what}: {cause[:500]}\nIts log is {self._log(daemon)}.")
