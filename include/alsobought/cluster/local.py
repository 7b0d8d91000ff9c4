"""The cluster of one home: where its services are, and starting and stopping them."""

import logging
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from alsobought.cluster import install, preflight, processes
from alsobought.cluster.class_archive import archive_classes
from alsobought.cluster.daemons import DAEMONS, PARTS, daemons_of, ports_of
from alsobought.cluster.launcher import Launcher
from alsobought.core.errors import Problem, Refusal
from alsobought.core.files import replace_text
from alsobought.core.home import Home
from alsobought.settings import Settings, defaults

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
# These stop last, so that the others can finish their writes.
FOUNDATIONS = {"namenode", "datanode", "resourcemanager", "hbase"}


class ClusterRecord(BaseModel):
    """What `up` chose, so that later commands need no settings to find the cluster."""

    format: Literal[1] = 1
    port_offset: int
    parts: list[str]
    jdk: Path
    bundles: dict[str, Path]


@dataclass(frozen=True)
class Status:
    daemon: str
    state: Literal["running", "unready", "stopped"]
    pid: int | None
    address: str


class LocalCluster:
    def __init__(self, settings: Settings) -> None:
        self.home = (settings.cluster.home or settings.home).expanduser().resolve()
        self.folder = Home(self.home).cluster
        self.settings_file = self.folder / "alsobought-cluster.toml"
        self._asked_offset = settings.cluster.port_offset

    def status(self) -> list[Status]:
        """One entry for each daemon that should be running."""
        record = self._record()
        if not record:
            return []
        running = processes.daemons(self.folder)
        entries = []
        for daemon in daemons_of(record.parts):
            ports = list(ports_of([daemon], record.port_offset).values())
            address = f"{HOST}:{ports[0]}"
            if process := running.get(daemon.name):
                ready = processes.listening(process) >= set(ports)
                entries.append(Status(daemon.name, "running" if ready else "unready", process.pid, address))
            else:
                entries.append(Status(daemon.name, "stopped", None, address))
        return entries

    def up(self, parts: Iterable[str] = PARTS) -> None:
        """Start whichever daemons of these parts are not running, and wait until they can work."""
        parts = {daemon.part for daemon in daemons_of(parts)}
        preflight.check_path(self.folder, "Set cluster.home to")
        preflight.check_path(install.cache(), "Set XDG_CACHE_HOME to")
        jdk = install.find_jdk()
        with self._lock():
            record, running = self._record(), processes.daemons(self.folder)
            offset = self._choose_offset(record, bool(running))
            if record and running:
                parts |= set(record.parts)
            # With the lock held nothing is starting, so a daemon without its ports is stuck or dying.
            stuck = [entry.daemon for entry in self.status() if entry.state == "unready"]
            processes.stop(running.pop(name) for name in stuck)
            wanted = daemons_of(parts)
            missing = [daemon for daemon in wanted if daemon.name not in running]
            # A cluster that 0.3.0 started has no client in its folder.
            if not missing and ("hadoop" not in parts or (self.folder / "bin/hadoop").exists()):
                return
            preflight.check_ports(missing, offset)
            preflight.check_disk(self.folder)
            names = sorted({"loopback", *(daemon.bundle for daemon in wanted)})
            bundles = {name: install.install(name, jdk) for name in names}
            launcher = Launcher(self.folder, offset, jdk, bundles)
            launcher.configure()
            record = ClusterRecord(port_offset=offset, parts=sorted(parts), jdk=jdk, bundles=bundles)
            replace_text(self.folder / "cluster.json", record.model_dump_json(indent=2))
            self.write_settings()
            log.info("Starting %s", ", ".join(daemon.name for daemon in missing) or "nothing")
            launcher.start(missing)
            if "hadoop" in parts:
                archive_classes(self.folder, jdk=jdk, bundle=bundles["hadoop"])

    def down(self) -> None:
        """Stop every daemon and container, and wait until they are gone. The data stays."""
        if not self.folder.exists() and not processes.daemons(self.folder):
            return
        with self._lock():
            running = processes.daemons(self.folder)
            if running:
                log.info("Stopping %s", ", ".join(running))
            processes.stop(running[name] for name in running.keys() - FOUNDATIONS)
            processes.stop(processes.containers(self.folder), patience=2)
            processes.stop(running[name] for name in running.keys() & FOUNDATIONS)
            shutil.rmtree(self.folder / "tmp", ignore_errors=True)

    def watch(self) -> None:
        """For a supervisor such as Docker or systemd: last as long as every daemon does, and no longer."""
        try:
            while not (stopped := [entry.daemon for entry in self.status() if entry.state == "stopped"]):
                time.sleep(5)
        except KeyboardInterrupt:
            return
        finally:
            self.down()
        raise Problem(f"Stopped: {', '.join(stopped)}. The logs are in {self.folder / 'logs'}.")

    def write_settings(self) -> None:
        """Give the home the settings that lead to the parts that were started."""
        if not (record := self._record()):
            return
        port = ports_of(DAEMONS, record.port_offset)
        sections = {
            "hadoop": f'home = "{self.folder}"',
            "hive": f'host = "{HOST}"\nport = {port["hive"]}',
            "hbase": f'host = "{HOST}"\nport = {port["thrift"]}',
            "phoenix": f'url = "http://{HOST}:{port["phoenix"]}"',
        }
        head = "# Written by `alsobought cluster up`. Your own settings go in alsobought.toml.\n"
        replace_text(
            self.settings_file, head + "".join(f"\n[{part}]\n{sections[part]}\n" for part in record.parts)
        )
        defaults.link(self.settings_file, home=self.home)

    def _lock(self) -> FileLock:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self.folder / "lock")

    def _record(self) -> ClusterRecord | None:
        path = self.folder / "cluster.json"
        try:
            return ClusterRecord.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise Refusal(
                f"{path} is damaged or from another version of alsobought. "
                "Delete that file, then run `alsobought cluster down` and `alsobought cluster up`."
            ) from None

    def _choose_offset(self, record: ClusterRecord | None, running: bool) -> int:
        if not record:
            if running:
                raise Refusal(
                    f"Daemons of a deleted cluster still run in {self.folder}. "
                    "Run `alsobought cluster down` first."
                )
            return self._asked_offset or 0
        if self._asked_offset is None or self._asked_offset == record.port_offset:
            return record.port_offset
        if running:
            raise Refusal(
                f"The cluster is running with cluster.port_offset={record.port_offset}. "
                "Run `alsobought cluster down` before changing it."
            )
        if (metastore := self.folder / "data/metastore").exists():
            raise Refusal(
                f"Hive's table definitions hold the HDFS port of cluster.port_offset={record.port_offset}. "
                f"Keep that offset, or delete {metastore}, which holds the definitions but none of the rows."
            )
        return self._asked_offset
